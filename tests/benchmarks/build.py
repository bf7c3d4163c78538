"""`make bench-build`: build the book from nothing, here and under the release, at once."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated

import psutil
import typer

from hybridcap_tools.notebooks.book import find_chapters, number_of

from .release import ROOT, checkout

ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
CHAPTERS = [f"{number:02}" for number in range(12)]  # those that the release has
THE_REST = [number for number in map(number_of, find_chapters(ROOT)) if number not in CHAPTERS]


def build(root: Path, chapters: list[str], data: Path, profile: str, folder: Path) -> float:
    """The processor minutes of a build and all that it starts. Prints its peak anonymous memory."""
    command = [sys.executable, "-m", "hybridcap_tools", "build", *chapters, "--profile", profile]
    command += ["--data", str(data), "--work", str(folder / "work")]
    places = {"PYTHONPATH": str(root), "HYBRIDCAP_HOME": str(folder / "home")}
    seconds, peak = {}, 0
    with (folder / "log").open("a") as log:
        environment = os.environ | ONE_THREAD | places
        main = psutil.Popen(
            command, cwd=root, env=environment, stdout=log, stderr=subprocess.STDOUT
        )
        while main.poll() is None:
            memory = 0
            for process in [main, *main.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    used, held = process.cpu_times(), process.memory_info()
                    seconds[process.pid, process.create_time()] = used.user + used.system
                    memory += held.rss - held.shared
            peak = max(peak, memory)
            time.sleep(0.5)
    if main.returncode:
        raise SystemExit(f"The build failed: see {folder / 'log'}")
    minutes, what = sum(seconds.values()) / 60, f"{folder.name}, {chapters[0]} to {chapters[-1]}"
    print(f"{what}: {minutes:.1f} processor minutes, {peak / 1e9:.2f} GB", flush=True)
    return minutes


def main(
    data: Annotated[Path, typer.Option()], work: Path | None = None, profile: str = "flickr8k"
) -> None:
    """Linux only. Both builds are kept under --work, which must not hold them already."""
    folder = (work or Path(mkdtemp(prefix="hybridcap-build-"))).resolve()
    print(f"Building in {folder}", flush=True)
    for name in ("ours", "release"):
        (folder / name).mkdir(parents=True)
    data = data.resolve()
    with ThreadPoolExecutor() as pool:
        release = pool.submit(build, checkout(), CHAPTERS, data, profile, folder / "release")
        shared = build(ROOT, CHAPTERS, data, profile, folder / "ours")
        whole = shared + build(ROOT, THE_REST, data, profile, folder / "ours")
    print(f"ratio, for the chapters that both have: {release.result() / shared:.2f}")
    print(f"our whole book takes {whole / release.result():.2f} times as long as the release's")


typer.run(main)
