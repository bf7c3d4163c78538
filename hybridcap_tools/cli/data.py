"""The command that looks at a data set."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from hybridcap_tools.cli.options import AsJson, CaptionColumn, PhotoColumn


def check(
    data: Annotated[Path, Argument(metavar="DIR")],
    caption_column: CaptionColumn = "",
    photo_column: PhotoColumn = "",
    as_json: AsJson = False,
) -> None:
    """Report what is usable in a data set, and every problem.

    The exit status is 1 if a problem would stop a build.
    """
    from hybridcap_utils.data.check import check_data, describe

    report = check_data(data, caption_column, photo_column)
    print(json.dumps(report) if as_json else describe(report))
    raise typer.Exit(int(any(problem["fatal"] for problem in report["problems"])))
