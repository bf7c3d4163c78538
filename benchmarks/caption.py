"""`make bench-caption`: `hybridcap caption` as a whole process, on its second and later uses."""

import os
import subprocess
import sys
from statistics import median

from hybridcap_utils.course import EXAMPLES

from .timing import ROUNDS


def cost(options: list[str]) -> tuple[float, float]:
    """Processor seconds, and the most gigabytes that one of its processes held, on Linux."""
    command = [sys.executable, "-m", "hybridcap_tools", "caption", EXAMPLES / "golden-dog.jpg"]
    process = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    first, *later = (cost(sys.argv[1:]) for _ in range(1 + ROUNDS))
    for name, costs in {"First use": [first], "Later uses": later}.items():
        seconds, gigabytes = map(median, zip(*costs, strict=True))
        print(f"{name}: {seconds:.2f} processor seconds, {gigabytes:.2f} GB")
