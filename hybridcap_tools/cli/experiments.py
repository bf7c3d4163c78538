"""The command that repeats one of the book's experiments."""

from collections.abc import Mapping
from typing import Annotated

from typer import Argument, Option

from hybridcap_tools.cli.options import Data, Work
from hybridcap_utils.plumbing.errors import HybridcapError, unknown


def experiment(
    name: Annotated[str, Argument(help="One that the results page lists, such as stated-size.")],
    profile: Annotated[
        str | None, Option(metavar="NAME", help="By default, the one that we measured it with.")
    ] = None,
    data: Data = None,
    work: Work = None,
) -> None:
    """Repeat an experiment, and print its figures beside those of our reference run.

    If it is stopped, it goes on from its last epoch.
    """
    import pandas as pd

    from hybridcap_utils.course.overrides import choose_profile
    from hybridcap_utils.course.pipeline import Run
    from hybridcap_utils.experiments.catalogue import EXPERIMENTS, profile_of
    from hybridcap_utils.experiments.results import reference

    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    run = Run(choose_profile(profile) if profile else profile_of(name), data, work)
    figures = EXPERIMENTS[name](run)
    if not figures:
        raise HybridcapError(f"The data lacks what {name!r} needs. Give all Flickr8k's files.")
    table = pd.DataFrame({"this run": pd.Series(_lines(figures))})
    table["our reference run"] = pd.Series(_lines(reference(name)))
    print(table.fillna("").to_string())


def _lines(figures: object, path: tuple[str, ...] = ()) -> dict[str, str]:
    """Each figure as text, under its path. Curves by epoch are left out."""
    from hybridcap_utils.metrics import Interval

    if isinstance(figures, list):
        figures = dict(enumerate(figures))
    if not isinstance(figures, Mapping):
        text = f"{figures:.2f}" if isinstance(figures, float | Interval) else str(figures)
        return {", ".join(path): text}
    lines: dict[str, str] = {}
    for name, part in figures.items():
        if name != "curves":
            lines |= _lines(part, (*path, str(name)))
    return lines
