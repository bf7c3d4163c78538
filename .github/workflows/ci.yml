name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      FLICKR8K: /tmp/flickr8k
      KEEP: /tmp/executed
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # PyTorch without 3 GB for GPUs
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/cache@v6
        with:
          path: |
            /tmp/flickr8k
            ~/.cache/huggingface
          key: flickr8k-${{ hashFiles('hybridcap_utils/data/download.py') }}
      - name: Download Flickr8k, unless it was cached
        run: |
          make install
          .venv/bin/python -c "
          import os, pathlib
          from hybridcap_utils.data.download import FLICKR8K, download
          download(FLICKR8K, pathlib.Path(os.environ['FLICKR8K']))"
      - run: bash .ci/run
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: executed-notebooks
          path: /tmp/executed/quick # the others show Flickr8k's photos, which are not ours to share
          retention-days: 7

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install --constraint requirements-extras.lock --editable ".[dev]"
      - run: python -m pytest
      - run: hybridcap build
