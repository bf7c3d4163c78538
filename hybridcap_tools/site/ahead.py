"""Making a chapter's systems before it runs, in other processes, to save time or memory.

If such a process fails, the chapter that needs its work meets the same fault, and reports it.
"""

import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from threading import Thread

from hybridcap_tools.notebooks.kernel import using_threads
from hybridcap_utils.plumbing.devices import cores, gpu_names
from hybridcap_utils.plumbing.progress import RELAY_VARIABLE, announce, relaying

LATER_SYSTEMS = ("better-knn", "better-attention", "self-critical", "best")
NEEDED_BY = ("09", "10")
LARGE_SYSTEMS = {"14": ("vlm", "final")}  # trained in one kernel on Flickr8k, they pass 4 GB
PROGRESS = ".progress"


def working_ahead(chapters: Sequence[Path], parameters: Mapping, log: Path) -> Iterator[dict]:
    """Each chapter's share of the cores, as variables, once any work that it needs is done.

    The systems of chapters 9 and 10 are made while the earlier chapters run. Training is many
    small steps, so two jobs with half the cores each finish sooner than one by one. That is not
    done with one core, with a GPU, or for only part of the book.
    """
    numbers = [chapter.name[:2] for chapter in chapters]
    if {"05", *NEEDED_BY} <= set(numbers) and cores() > 1 and not gpu_names():
        relay = _empty_logs(log)
        job = LATER_SYSTEMS, parameters, cores() // 2, log
        work = Thread(target=_make_each, args=job, daemon=True)
        work.start()
        for _ in range(numbers.index(NEEDED_BY[0])):
            yield using_threads(cores() - cores() // 2)
        if work.is_alive():
            announce("Its models have been training beside the other chapters. Finishing them.")
        with relaying(relay):
            work.join()
    while True:
        yield {}


def make_large_systems(chapter: Path, parameters: Mapping, log: Path) -> None:
    """Make any systems that would together take too much memory in this chapter's kernel."""
    if systems := LARGE_SYSTEMS.get(chapter.name[:2]):
        with relaying(_empty_logs(log)):
            _make_each(systems, parameters, cores(), log)


def _empty_logs(log: Path) -> Path:
    """Returns the file for progress bars, which the terminal shows. `log` gets other messages."""
    for file in (log, relay := log.with_suffix(PROGRESS)):
        file.write_bytes(b"")
    return relay


def _make_each(systems: Sequence[str], parameters: Mapping, threads: int, log: Path) -> None:
    """Each system gets a process of its own, since TensorFlow never gives memory back."""
    spawning = multiprocessing.get_context("spawn")
    for system in systems:
        job = system, parameters, threads, log
        process = spawning.Process(target=_make, args=job, daemon=True)
        process.start()
        process.join()
        if process.exitcode:
            return


def _make(system: str, parameters: Mapping, threads: int, log: Path) -> None:
    Thread(target=_leave_with_the_build, daemon=True).start()
    sys.stdout = sys.stderr = log.open("a", encoding="utf-8", newline="")
    os.dup2(sys.stderr.fileno(), 2)
    os.environ[RELAY_VARIABLE] = str(log.with_suffix(PROGRESS))
    os.environ.update(using_threads(threads))  # NumPy reads these when it is imported
    from hybridcap_utils.course.overrides import choose_profile
    from hybridcap_utils.course.pipeline import Run

    profile = choose_profile(parameters["PROFILE"], parameters["SETTINGS"])
    run = Run(profile, parameters["DATA"], parameters["WORK"])
    for split in ("validation", "test"):
        run.candidates(system, split)


def _leave_with_the_build() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)
