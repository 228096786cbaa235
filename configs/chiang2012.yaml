# The settings of Chiang (2012), on raw features. Give the data as flags, and choose the learner with --algo:
#   hftune tune configs/chiang2012.yaml --algo arow --nbest tune.nbest --ref tune.ref --init weights
algo: mira
scale: false
epochs: 10
sgd: {eta: 0.01, mu: -1, decay: 0.9}
mira: {eta: 0.01, mu: -1, decay: 0.9, epsilon: 0.01}
arow: {eta: 1, lambda: 0.01, mu: -1, decay: 0.9, epsilon: 0.01}
risk: {eta: 0.05, decay: 0.9}
