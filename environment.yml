# Both back ends with no compiler. In a checkout: conda env create --file environment.yml
name: peakflow
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11
  - pip
  - pycuda
  - cuda-version=12.9
  - cuda-bindings=12.9
  - cuda-nvrtc
  - libcublas
  - pip: ["."]
