# The settings of Moses' kbmira, on raw features. Give the data as flags:
#   hftune tune configs/kbmira.yaml --nbest run*.best100.out.gz --ref tune.ref --init moses.ini
algo: batch-mira
tokenize: none
scale: false
epochs: 60
batch-mira: {c: 0.01, decay: 0.999, background: hope}
