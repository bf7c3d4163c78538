"""The one exception that means "the input is wrong", as opposed to "the code is wrong"."""

from collections.abc import Iterable
from difflib import get_close_matches


class HybridcapError(Exception):
    """A mistake that the reader can mend. The command line prints it without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> HybridcapError:
    """Make the error for a misspelt name, with the likeliest right one."""
    by_lower_case = {option.lower(): option for option in known}
    closest = get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[closest[0]]!r}?" if closest else ""
    choices = ", ".join(by_lower_case.values())
    return HybridcapError(f"Unknown {kind} {name!r}.{hint} The choices are: {choices}.")


def some(names: Iterable[object], shown: int = 5) -> str:
    """List the first few names and count the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest
