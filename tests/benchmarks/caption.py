"""`hybridcap caption` on one photo, as a whole process, against the release."""

import os
import subprocess
import sys
from statistics import median

from hybridcap_utils.course import EXAMPLES

from .release import ROOT, checkout
from .timing import ROUNDS, result


def run_command(root):
    """Its processor seconds, and what it printed."""
    command = [sys.executable, "-m", "hybridcap_tools", "caption", EXAMPLES / "golden-dog.jpg"]
    before = os.times()
    output = subprocess.check_output(command, cwd=root, env=os.environ | {"PYTHONPATH": str(root)})
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, output.decode()


def caption(inputs):
    roots = ROOT, checkout()
    for root in roots:  # the first use, which downloads and converts
        _, output = run_command(root)
        assert "dog" in output.split(), output
    rounds = [[run_command(root)[0] for root in roots] for _ in range(ROUNDS)]
    medians = map(median, zip(*rounds, strict=True))
    return [result("caption", "one photo, in processor time", *medians)]
