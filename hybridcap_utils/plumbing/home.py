"""The one folder in which hybridcap keeps things that belong to no workspace."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """Where downloads and default workspaces go. The variable HYBRIDCAP_HOME moves it."""
    return Path(os.environ.get("HYBRIDCAP_HOME") or user_data_path("hybridcap", appauthor=False))
