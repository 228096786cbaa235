# Decodes the sample, tunes, and repeats: hftune tune configs/sample-decoder.yaml --jobs 2 -o tuned.weights
# Paths are relative to this file, and the command runs in its folder. docs/decoders.md explains the loop.
decoder:
  command: python3 ../scripts/sample_decoder --weights {weights} --input {input} --output {output} -k {k}
  input: ../sample_data/tune.src
  k: 50
ref:
  - ../sample_data/tune.ref
  - ../sample_data/tune.ref2
init: ../sample_data/start.weights
tokenize: none
iterations: 4
