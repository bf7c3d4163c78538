"""Timing two ways to do one job."""

import os
import time
from collections.abc import Callable
from statistics import median

ROUNDS = 3
THREADS = int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or os.cpu_count()  # for both sides
CLOCK = time.process_time if THREADS == 1 else time.perf_counter  # other jobs do not count in it
Job = tuple[Callable[[], object], float]  # what to run, and how many units of work that is


def seconds(work: Callable[[], object], clock: Callable[[], float] = CLOCK) -> float:
    started = clock()
    work()
    return clock() - started


def race(name: str, unit: str, ours: Job, peer: Job) -> dict:
    """Median seconds per unit. They take turns, so a busy machine slows both. Warm them first."""
    rounds = [[seconds(work) / units for work, units in (ours, peer)] for _ in range(ROUNDS)]
    return result(name, unit, *map(median, zip(*rounds, strict=True)))


def result(name: str, unit: str, ours: float, peer: float) -> dict:
    return {"name": name, "ours": ours, "peer": peer, "ratio": peer / ours, "unit": unit}
