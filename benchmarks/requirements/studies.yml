# The peers of benchmarks/studies.py. R's package also has the public tables.
channels:
  - conda-forge
dependencies:
  - python=3.13
  - lifelines
  - py-xgboost=*=cpu*
  - pyarrow
  - r-survival
  - scikit-learn
