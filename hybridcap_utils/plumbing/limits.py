"""The values that a setting may take. Each field of a settings class says so in its type."""

import math
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from hybridcap_utils.plumbing.errors import HybridcapError, unknown


class Limits(NamedTuple):
    """The range of a number."""

    at_least: float
    below: float = math.inf


class OneOf(NamedTuple):
    """The choices for a word."""

    choices: list[str]


Count = Annotated[int, Limits(1)]
CountOrZero = Annotated[int, Limits(0)]
NonNegative = Annotated[float, Limits(0)]
Share = Annotated[float, Limits(0, below=1)]


def parse_value(name: str, text: str, kind: Any) -> object:
    """Read text as a value of one of those types, or of a plain one, which has no limits."""
    kind, limits = get_args(kind)[:2] if get_origin(kind) is Annotated else (kind, None)
    if kind is bool or isinstance(limits, OneOf):
        choices, choice = limits.choices if limits else ["true", "false"], text.strip().lower()
        if choice not in choices:
            raise unknown(f"value of {name}", text, choices)
        return choice == "true" if kind is bool else choice
    if kind not in (int, float):
        return text
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    at_least, below = limits or Limits(-math.inf)
    if not at_least <= number < below:
        wanted = "a whole number" if kind is int else "a number"
        wanted += f" of at least {at_least}" if limits else ""
        wanted += f" and below {below:,}" if below < math.inf else ""
        raise HybridcapError(f"{name} must be {wanted}, not {text!r}.")
    return number


def check_limits(settings: Any) -> None:
    """Refuse settings with a value outside its limits, at any depth."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value) and not isinstance(value, type):
            check_limits(value)
        elif get_origin(field.type) is Annotated:
            parse_value(field.name, str(value), field.type)
