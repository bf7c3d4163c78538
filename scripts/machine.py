"""The machine that a figure was measured on."""

import os
import platform
import re
from pathlib import Path


def hardware() -> dict[str, object]:
    """Its system and its processors."""
    from hybridcap_utils.features.bfloat16 import bfloat16_is_faster
    from hybridcap_utils.plumbing.devices import gpu_names

    linux = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", linux.read_text()) if linux.exists() else None
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": named[1] if named else platform.processor(),
        "bfloat16": bfloat16_is_faster(),
        "cores": os.cpu_count(),
        "gpus": len(gpu_names()),
    }
