# A loop with Moses. Copy this file beside your data, and run: hftune tune moses.yaml --jobs 4 -o tuned.ini
decoder:
  preset: moses
  command: moses -v 0
  input: tune.src
ref: tune.ref
init: moses.ini
