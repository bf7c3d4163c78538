"""`make bench-build`: build the book from nothing on one thread."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import psutil
import typer

ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def main(data: Path | None = None, work: Path | None = None, profile: str = "quick") -> None:
    """Print a build's processor minutes and its peak anonymous memory. Linux only.

    It is kept under --work, which must not exist yet.
    """
    folder = (work or Path(mkdtemp(prefix="hybridcap-"), "build")).resolve()
    folder.mkdir(parents=True)
    print(f"Building in {folder}", flush=True)
    command = [sys.executable, "-m", "hybridcap_tools", "build", "--profile", profile]
    command += ["--work", str(folder / "work"), *(["--data", str(data)] if data else [])]
    places = {"HYBRIDCAP_HOME": str(folder / "home")}
    seconds, peak = {}, 0
    with (folder / "log").open("a") as log:
        environment = os.environ | ONE_THREAD | places
        build = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        while build.poll() is None:
            memory = 0
            for process in [build, *build.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    used, held = process.cpu_times(), process.memory_info()
                    seconds[process.pid, process.create_time()] = used.user + used.system
                    memory += held.rss - held.shared
            peak = max(peak, memory)
            time.sleep(0.5)
    if build.returncode:
        raise SystemExit(f"The build failed: see {folder / 'log'}")
    print(f"{sum(seconds.values()) / 60:.1f} processor minutes, {peak / 1e9:.2f} GB")


typer.run(main)
