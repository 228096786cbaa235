# MIRA with one constraint a visit, whose step is min(eta, violation / squared norm). Give the data as flags:
#   hftune tune configs/single-best-mira.yaml --nbest tune.nbest --ref tune.ref
algo: mira
mira: {constraints: 1}
