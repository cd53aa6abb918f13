# The CPython that the tests compare programs with, and gRPC for those that play a client.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - grpcio
  - grpcio-tools
