# Trains online with the sample's decoder: hftune tune configs/sample-online.yaml --workers 2 -o tuned.weights
# Paths are relative to this file, and the command runs in its folder. docs/decoders.md explains the protocol.
decoder:
  command: python3 ../scripts/sample_decoder --weights {weights} --online
  online: true
  input: ../sample_data/tune.src
  k: 50
ref:
  - ../sample_data/tune.ref
  - ../sample_data/tune.ref2
init: ../sample_data/start.weights
tokenize: none
algo: mira
epochs: 2
