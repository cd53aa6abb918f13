# Installed without its dependencies, only for the table of digits that it ships.
channels:
  - conda-forge
dependencies:
  - scikit-learn=1.9=*py313*
