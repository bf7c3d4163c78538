"""The processors that we can compute on."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from hybridcap_utils.plumbing.progress import import_tensorflow_quietly


def cores() -> int:
    """How many cores we may use. TensorFlow's variable TF_NUM_INTRAOP_THREADS has the last word."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0) or allowed or 1


def gpu_names() -> list[str]:
    """The GPUs that TensorFlow sees. It takes seconds to load, so it is spared without a driver."""
    # NVIDIA's and AMD's drivers come with these commands. Apple's and Intel's GPUs need a plug-in.
    driver = shutil.which("nvidia-smi") or shutil.which("rocm-smi")
    if not (driver or find_spec("tensorflow-plugins")):
        return []
    import_tensorflow_quietly()
    from tensorflow import config

    gpus = config.get_visible_devices("GPU")
    return [config.experimental.get_device_details(g).get("device_name", g.name) for g in gpus]


def has_bfloat16() -> bool:
    """Whether Linux says that the processor multiplies 16-bit floats. Imitating that is slow."""
    processor = Path("/proc/cpuinfo")
    return processor.exists() and b"avx512_bf16" in processor.read_bytes()
