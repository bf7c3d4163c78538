import sys

import pytest

from hybridcap_tools.cli import main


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
