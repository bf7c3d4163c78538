"""The same system, trained from other seeds."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.systems import System


def has_seed(system: System) -> bool:
    """Whether it, or any system that it builds on, has a setting named `seed`."""
    return bool(_seeds(system))


def with_seeds(system: System, seeds: int | Sequence[int] | None) -> list[System]:
    """A copy for each of these seeds, or for so many seeds from its own upwards."""
    if seeds is None:
        return [system]
    counting = isinstance(seeds, int)
    numbers = np.arange(seeds) if isinstance(seeds, int) else np.array(seeds)
    valid = numbers.ndim == 1 and numbers.size and numbers.dtype.kind == "i" and numbers.min() >= 0
    if not valid or len(set(numbers)) < len(numbers):
        raise HybridcapError(f"Give seeds as a count or a list of different ones, not {seeds!r}.")
    return [_reseeded(system, number, counting) for number in numbers.tolist()]


def _reseeded(system: System, number: int, add: bool) -> System:
    """Whatever changes gets a new name, so that the saved original is left alone."""

    def of_part(value: object) -> object:
        return _reseeded(value, number, add) if isinstance(value, System) else value

    changes: dict[str, Any] = {}
    for field in fields(system):
        value = getattr(system, field.name)
        if field.name == "seed":
            changes["seed"] = value + number if add else number
        elif isinstance(value, System):
            changes[field.name] = of_part(value)
        elif type(value) in (list, tuple):
            changes[field.name] = type(value)(map(of_part, value))
    copy = replace(system, **changes)
    if _seeds(copy) == _seeds(system):
        return system
    return replace(copy, name=f"{system.name[:44]}-seed-{_seeds(copy)[-1]}")


def _seeds(system: System) -> list[int]:
    return [vars(member)["seed"] for member in system.family if "seed" in vars(member)]
