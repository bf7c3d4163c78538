"""No other test runs the benchmarks or the scripts, so a moved module could break one unseen."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PEERS = {"torch", "timm", "transformers"}  # which only some installations have
MODULES = [
    f"{folder}.{path.stem}"
    for folder in ("benchmarks", "scripts")
    for path in sorted((ROOT / folder).glob("[a-z]*.py"))
]


@pytest.mark.slow
@pytest.mark.parametrize("name", MODULES)
def test_it_can_be_imported_and_then_does_nothing(name, capfd):
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as missing:
        if missing.name not in PEERS:
            raise
        pytest.skip(f"it needs {missing.name}")
    assert not capfd.readouterr().out
