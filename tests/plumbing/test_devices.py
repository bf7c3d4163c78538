import subprocess
import sys
from types import SimpleNamespace

import pytest
from tensorflow import config

from hybridcap_utils.plumbing import devices


def test_without_a_driver_tensorflow_is_not_loaded_and_memory_growth_is_on(tmp_path):
    code = (
        "import os, sys; from hybridcap_utils.plumbing.devices import gpu_names\n"
        f"os.environ['PATH'] = {str(tmp_path)!r}\n"
        "print(gpu_names(), 'tensorflow' in sys.modules, os.environ['TF_FORCE_GPU_ALLOW_GROWTH'])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "[] False true\n", result.stderr


@pytest.mark.parametrize("names", [[], ["Tesla T4"]])
def test_with_a_driver_tensorflow_has_the_last_word(monkeypatch, names):
    gpus = [SimpleNamespace(name="/physical_device:GPU:0", device_name=name) for name in names]
    monkeypatch.setattr(devices.shutil, "which", lambda command: command == "nvidia-smi")
    monkeypatch.setattr(config, "get_visible_devices", lambda kind: gpus)
    monkeypatch.setattr(config.experimental, "get_device_details", vars)
    assert devices.gpu_names() == names
