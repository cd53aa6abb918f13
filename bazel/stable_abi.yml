# Installed without its dependencies, only for the headers of the oldest stable ABI that we use.
channels:
  - conda-forge
dependencies:
  - python=3.12
