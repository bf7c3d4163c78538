"""Repeatable random weights, without disturbing the reader's own random numbers."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from hybridcap_utils.plumbing.loading import load_keras


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras layers that are made in this block get the same weights and dropout every time.

    Each layer takes its seed from Python's generator, which is put back afterwards.
    """
    before = random.getstate()
    try:
        load_keras()  # importing it draws random numbers, so it comes first
        random.seed(seed)
        yield
    finally:
        random.setstate(before)
