# The CPython that the tests compare programs with, the packages with which they play a user, and
# those whose statistics they compare ours with.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - grpcio
  - numpy
  - onnx=1.21
  - openpyxl
  - pyarrow
  - pyreadstat
  - py-xgboost=*=cpu*
  - statsmodels
