# What tools/lint needs beyond buildifier. clang-21 supplies clang-tidy's stddef.h.
channels:
  - conda-forge
dependencies:
  - clang-tools=21
  - clang-21
  - ruff=0.16
  - mypy=2.3
