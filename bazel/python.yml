# The CPython that the tests compare programs with.
channels:
  - conda-forge
dependencies:
  - python=3.11
