# The compiler and every library that the project links.
channels:
  - conda-forge
dependencies:
  - gxx=16.2
  - pkg-config
  - libgrpc=1.82.1
  - libprotobuf=7.35.1
  - libabseil=20260526.0
  - spdlog=1.17
  - gtest=1.17
  - gmock=1.17
  - onednn=3.13.4=omp*
  - libhwy=1.4
  - eigen=5.0
  - openssl=3.6
  - libarrow=25
  - libparquet=25
  - libarchive=3.8=lgpl*
  - libonnx=1.22
  - libiconv=1.18
  - libutf8proc=2.11
  - expat=2.8
  - readstat=1.1.9
  - cli11=2.7
  - tomlplusplus=3.3
  - nlohmann_json=3.12
  - indicators=2.3
  - libsqlite=3.54
  - prometheus-cpp=1.3
