"""Sharing a build's work among processes, to save time or memory.

If one that makes a chapter's systems fails, the chapter meets the same fault, and reports it.
"""

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from threading import Event, Thread

from hybridcap_tools.notebooks.book import number_of
from hybridcap_tools.notebooks.kernel import using_threads
from hybridcap_utils.plumbing.devices import cores, gpu_names
from hybridcap_utils.plumbing.progress import RELAY_VARIABLE, announce, relaying

#: What a second process makes while earlier chapters run, by the first chapter that waits for it.
LATER_SYSTEMS = {
    "09": ("better-knn", "better-attention", "self-critical", "best"),
    "12": ("transformer",),
}
LARGE_SYSTEMS = {"14": ("vlm", "final")}  # trained in one kernel on Flickr8k, they pass 4 GB
PROGRESS = ".progress"
#: The book's chapters, each of which runs alone. One that a reader adds might need those before it.
INDEPENDENT = {*(f"{number:02}" for number in range(16)), "lab1", "lab2", "lab3", "lab4"}

RunChapter = Callable[[Path, dict[str, str]], None]  # it is given variables for its kernel


def run_chapters(
    chapters: Sequence[Path], run: RunChapter, parameters: Mapping, logs: Path, are_small: bool
) -> None:
    """Run each chapter. If its data and models `are_small`, two fit in memory at once."""
    is_whole_book = {number_of(chapter) for chapter in chapters} == INDEPENDENT
    if are_small and is_whole_book and cores() > 1 and not gpu_names():
        announce("Two chapters run at a time, one from each end of the book.")
        _run_from_both_ends(chapters, run)
        return
    shares = working_ahead(chapters, parameters, logs / "ahead.log")
    for chapter, variables in zip(chapters, shares, strict=False):
        run(chapter, variables)


def _run_from_both_ends(chapters: Sequence[Path], run: RunChapter) -> None:
    """Neighbours need the same models, so one would wait for the other. Distant chapters seldom do.

    After a failure, the other chapter finishes and no more start.
    """
    waiting = deque(chapters)
    failures: list[Exception] = []

    def work(take: Callable[[], Path], threads: int) -> None:
        while not failures:
            try:
                chapter = take()
            except IndexError:
                return
            try:
                run(chapter, using_threads(threads))
            except Exception as failure:
                failures.append(failure)

    backwards = Thread(target=work, args=(waiting.pop, cores() // 2), daemon=True)
    backwards.start()
    work(waiting.popleft, cores() - cores() // 2)
    backwards.join()
    if failures:
        raise failures[0]


def working_ahead(chapters: Sequence[Path], parameters: Mapping, log: Path) -> Iterator[dict]:
    """Each chapter's share of the cores, as variables, once any work that it needs is done.

    The systems of chapters 9, 10 and 12 are made while the earlier chapters run. Training is many
    small steps, so two jobs with half the cores each finish sooner than one by one. That is not
    done with one core, with a GPU, or for only part of the book.
    """
    numbers = [chapter.name[:2] for chapter in chapters]
    if not {"05", "09", "10"} <= set(numbers) or cores() == 1 or gpu_names():
        yield from ({} for _ in chapters)
        return
    relay = _empty_logs(log)
    made = {number: Event() for number in LATER_SYSTEMS if number in numbers}

    def work() -> None:
        try:
            for number, event in made.items():
                _make_each(LATER_SYSTEMS[number], parameters, cores() // 2, log)
                event.set()
        finally:  # after any failure, no chapter waits, and each makes its own systems
            for event in made.values():
                event.set()

    Thread(target=work, daemon=True).start()
    for number in numbers:
        if number in made and not made[number].is_set():
            announce("This chapter's models have been training meanwhile. Finishing them.")
            with relaying(relay):
                made[number].wait()
        is_alone = all(event.is_set() for event in made.values())
        yield {} if is_alone else using_threads(cores() - cores() // 2)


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
