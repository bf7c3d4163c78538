"""Loading Keras, on whichever backend the reader chose, or saying why that cannot be done."""

import gc
import json
import os
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from hybridcap_utils.plumbing.errors import HybridcapError, unknown
from hybridcap_utils.plumbing.progress import silenced

BACKENDS = ("tensorflow", "jax", "torch")
VARIABLE = "KERAS_BACKEND"


class BackendError(HybridcapError):
    """The backend that Keras is set to use is misspelt, or is not installed."""

    def _render_traceback_(self) -> list[str]:  # IPython shows this in place of a traceback
        return [str(self)]


def installed_backends() -> list[str]:
    """Those that could be imported, the default first."""
    return [name for name in BACKENDS if find_spec(name)]


def check_backend() -> str:
    """The name of the backend that Keras will use, found without the seconds that loading takes."""
    name, source = _chosen_backend()
    if name not in BACKENDS:
        raise BackendError(f"{unknown('backend', name, BACKENDS)} It is set by {source}.")
    installed = installed_backends()
    if name not in installed:
        advice = f"Run `make install {VARIABLE}={name}` or `pip install {name}`"
        if installed:
            advice += f", or set {VARIABLE}={installed[0]}"
        raise BackendError(f"Keras is set to use {name}, which is not installed. {advice}.")
    return name


def _chosen_backend() -> tuple[str, str]:
    """The backend's name and what set it, by the rules of Keras."""
    if "keras" in sys.modules:  # it is too late to choose another
        name = sys.modules["keras"].backend.backend()
        if isinstance(name, str):  # and not the stand-in that the site's reference is built with
            return name, VARIABLE
    if os.environ.get(VARIABLE):
        return os.environ[VARIABLE], VARIABLE
    settings = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser()
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(settings.read_bytes())["backend"]), str(settings)
    return BACKENDS[0], "default"


@cache
def load_keras() -> None:
    """Import Keras and its backend without their start-up logs, and turn TF32 off."""
    check_backend()
    was_collecting = gc.isenabled()
    gc.disable()  # modules last, and searching them for garbage is a third of the time
    try:
        with silenced():
            from hybridcap_utils.plumbing.precision import allow_tf32
    finally:
        if was_collecting:
            gc.enable()
    allow_tf32(False)
