# What tools/lint needs beyond buildifier. clang-22 supplies clang-tidy's stddef.h, and mypy reads
# the types of NumPy.
channels:
  - conda-forge
dependencies:
  - clang-tools=22
  - clang-22
  - ruff=0.16
  - mypy=2.3
  - numpy=2
