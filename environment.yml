# Run `conda env create --file environment.yml` in this folder, then `conda activate hybridcap`.
# The packages come from PyPI, at the versions that `make` installs. For another backend, add
# `pip install ".[jax]"` or `".[torch]"` afterwards.
name: hybridcap
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --requirement requirements.lock
      - --editable .
