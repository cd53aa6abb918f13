# NVIDIA's headers, against which the compiler checks our calls, and the real NVRTC for the tests.
# They are installed without their dependencies, and nothing links to them.
channels:
  - conda-forge
dependencies:
  - cuda-cccl_linux-64=13.2
  - cuda-crt-dev_linux-64=13.2
  - cuda-cudart-dev_linux-64=13.2
  - cuda-driver-dev_linux-64=13.2
  - cuda-nvrtc=13.2
  - cuda-nvrtc-dev=13.2
  - libcublas-dev=13.3
