# A loop with cdec. Copy this file beside your data, and run: hftune tune cdec.yaml --jobs 4 -o tuned.weights
# For online training, add: --set decoder.online=true --algo mira --workers 4
decoder:
  preset: cdec
  command: cdec -c cdec.ini
  input: tune.src
ref: tune.ref
init: start.weights
