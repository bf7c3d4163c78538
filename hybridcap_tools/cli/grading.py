"""The command that runs students' work."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def grade(
    submissions: Annotated[
        Path, Argument(help="A folder or zip of students' work, or a notebook.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where grades and feedback go.")],
    source: Annotated[
        list[Path] | None,
        Option(metavar="NOTEBOOK", help="The source, if it was assigned on another machine."),
    ] = None,
    timeout: Annotated[
        int, Option(min=1, metavar="SECONDS", help="How long one cell may run.")
    ] = 30,
    update: Annotated[
        bool, Option("--update", help="Regrade these students in DIR, and keep your marks.")
    ] = False,
    no_sandbox: Annotated[
        bool, Option("--no-sandbox", help="Run their code with your rights, files and network.")
    ] = False,
) -> None:
    """Grade students' notebooks. Their code runs in a sandbox."""
    from hybridcap_tools.grading.grade import grade as grade_class

    print(grade_class(submissions, out, source or [], timeout, update, not no_sandbox))
