import os
import subprocess
import sys
from types import SimpleNamespace

import keras
import pytest

from hybridcap_utils.plumbing import devices

BACKEND = keras.backend.backend()


def printed(code, **variables):
    """What some code prints in a new process, which has no limit on threads but those given."""
    environment = {n: v for n, v in os.environ.items() if n not in devices.THREAD_VARIABLES}
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, capture_output=True, text=True, env=environment | variables)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.skipif(sys.platform == "darwin", reason="PyTorch needs no driver there")
def test_without_a_driver_keras_is_not_loaded_and_memory_is_taken_as_needed(tmp_path):
    code = (
        "import os, sys; from hybridcap_utils.plumbing.devices import gpu_names\n"
        "print(gpu_names(), 'keras' in sys.modules, os.environ['TF_FORCE_GPU_ALLOW_GROWTH'],\n"
        "      os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'])"
    )
    assert printed(code, PATH=str(tmp_path)) == "[] False true false"


@pytest.mark.parametrize("names", [[], ["Tesla T4"]])
def test_the_backend_has_the_last_word(monkeypatch, names):
    if BACKEND == "tensorflow":
        from tensorflow import config

        gpus = [SimpleNamespace(name="/physical_device:GPU:0", device_name=n) for n in names]
        monkeypatch.setattr(config, "get_visible_devices", lambda kind: gpus)
        monkeypatch.setattr(config.experimental, "get_device_details", vars)
    elif BACKEND == "jax":
        found = [SimpleNamespace(platform="gpu", device_kind=name) for name in names]
        monkeypatch.setattr("jax.devices", lambda: found or [SimpleNamespace(platform="cpu")])
    else:
        tensor = SimpleNamespace(device=SimpleNamespace(type="cuda" if names else "cpu"))
        monkeypatch.setattr(keras.ops, "zeros", lambda shape: tensor)
        monkeypatch.setattr("torch.cuda.get_device_name", lambda device: names[0])
    assert devices.gpu_names() == names


@pytest.mark.parametrize("variable", ["TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"])
def test_one_limit_on_threads_reaches_every_library(variable):
    code = (
        "import os; from hybridcap_utils.plumbing.devices import THREAD_VARIABLES, cores\n"
        "print(cores(), *(os.environ[name] for name in THREAD_VARIABLES))"
    )
    assert printed(code, **{variable: "3"}) == "3 3 3 3 3"


@pytest.mark.parametrize("value", ["", "0", "4,2", "many"])
def test_a_limit_that_is_no_count_is_no_limit(monkeypatch, value):
    monkeypatch.delenv("TF_NUM_INTRAOP_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert devices.thread_limit() is None
