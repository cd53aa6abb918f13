# The CPython that the tests compare programs with, and the packages with which they play a user.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - grpcio
  - numpy
  - onnx=1.21
  - pyarrow
