import sys

import pytest
from PIL import Image
from tools.cli.boats import NAMES, REFERENCES, SPLITS

from hybridcap_tools.cli import main


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    rows = ["file,caption,split"]
    for name, split in zip(NAMES, SPLITS, strict=True):
        Image.new("L", (2, 2)).save(folder / name)
        rows += [f"{name},{caption},{split}" for caption in REFERENCES[name]]
    (folder / "captions.csv").write_text("\n".join(rows) + "\n", "utf-8")
    return folder


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command as the shell would: its exit status, its output and its errors."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["hybridcap", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        status, (out, err) = stop.value.code, capsys.readouterr()
        return (1, out, err + status) if isinstance(status, str) else (status, out, err)

    return run
