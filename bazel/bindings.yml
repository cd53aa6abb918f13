# What the Python package is built with. It has a module for this Python, which lacks the stable ABI
# that nanobind needs, and another for the Python of stable_abi.yml and all later ones.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - nanobind=2.12
  - wheel=0.48
