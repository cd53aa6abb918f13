# Bazel, its formatter, and what //:dist and //:wheel need. They live apart from the libraries because Bazel
# needs another protobuf version than they do.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - buildifier=8.5.1
  - patchelf=0.19
