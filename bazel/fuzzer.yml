# libFuzzer, for tools/fuzz.
channels:
  - conda-forge
dependencies:
  - compiler-rt22_linux-64
