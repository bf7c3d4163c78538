"""The command that adds up the marks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def gradebook(
    marks: Annotated[Path, Argument(help="The folder that `grade` wrote, with your marks in it.")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file for the totals.")],
    roster: Annotated[
        Path | None, Option(metavar="FILE", help="Canvas's gradebook or Moodle's worksheet.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="TITLE", help="The assignment to fill, in Canvas's gradebook.")
    ] = None,
    groups: Annotated[
        Path | None, Option(metavar="FILE", help="Canvas's group set, for work done in teams.")
    ] = None,
    notebook: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Add up only this notebook. It may be repeated."),
    ] = None,
    zero_missing: Annotated[
        bool, Option("--zero-missing", help="Give 0 to students who handed nothing in.")
    ] = False,
) -> None:
    """Add up the checks, the written marks and any penalties, ready to upload."""
    from hybridcap_tools.marks.gradebook import gradebook as add_up

    print(add_up(marks, out, roster, column, groups, notebook or [], zero_missing))
