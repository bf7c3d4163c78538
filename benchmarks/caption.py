"""`make bench-caption`: `hybridcap caption` as a whole process, on its second and later uses."""

import os
import subprocess
import sys
from statistics import median

from hybridcap_utils.course import EXAMPLES

from .timing import ROUNDS


def processor_seconds(options: list[str]) -> float:
    command = [sys.executable, "-m", "hybridcap_tools", "caption", EXAMPLES / "golden-dog.jpg"]
    before = os.times()
    subprocess.check_output([*command, *options])
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


first, *later = (processor_seconds(sys.argv[1:]) for _ in range(1 + ROUNDS))
print(f"One photo: {median(later):.2f} processor seconds, after a first use of {first:.1f}")
