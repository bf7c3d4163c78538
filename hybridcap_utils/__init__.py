"""The code behind the hybridcap book. Each sub-package lists its public names in `__all__`."""

import logging
import os
import platform
import warnings

from hybridcap_utils.plumbing.devices import THREAD_VARIABLES, thread_limit
from hybridcap_utils.plumbing.errors import HybridcapError

__all__ = ["HybridcapError", "__version__"]
__version__ = "0.2.0"

# The libraries read these when they are first imported. A limit on threads holds for all of them.
if thread_limit():
    for _variable in THREAD_VARIABLES:
        os.environ.setdefault(_variable, str(thread_limit()))
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# One operation at a time, each on all cores: sums then add up in the same order in every run.
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
# Take a GPU's memory as it is needed, not all at once, so that a second notebook can run.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if platform.machine() == "x86_64":  # oneDNN helps older processors too, where it is off by default
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

# Each new captioner has a graph of its own. TensorFlow takes several in a row for a mistake.
logging.getLogger("tensorflow").addFilter(lambda line: "retracing" not in line.getMessage())
# A caption's first word has only itself to attend to. Keras takes that softmax for a mistake too.
warnings.filterwarnings("ignore", "You are using a softmax over axis .* This axis has size 1")
