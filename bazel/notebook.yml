# A researcher's environment, in which the Python package is tested.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - grpcio
  - ipykernel
  - jax=0.10
  - mypy
  - nbclient
  - onnx=1.21
  - onnxscript=0.5
  - pandas=3.0
  - peft
  - pip
  - pyarrow
  - pytorch-cpu=2.10
  - scikit-learn
  - tensorboard=2.20
  - torchvision
  - transformers=5
