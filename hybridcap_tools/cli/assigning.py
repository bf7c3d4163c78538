"""The command that hands work out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hybridcap_tools.cli.options import (
    CaptionColumn,
    Data,
    PhotoColumn,
    Profile,
    Work,
    column_settings,
)


def assign(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to hand to the students.")],
    chapters: Annotated[list[str] | None, Argument(metavar="[CHAPTER_OR_NOTEBOOK]...")] = None,
    profile: Profile = None,
    data: Data = None,
    work: Work = None,
    no_sandbox: Annotated[
        bool,
        Option("--no-sandbox", help="Accept a notebook that only `grade --no-sandbox` can run."),
    ] = False,
    caption_column: CaptionColumn = "",
    photo_column: PhotoColumn = "",
) -> None:
    """Write student notebooks, without solutions, hidden tests or outputs.

    Give chapters or labs, such as 04 or lab1, or paths of your own notebooks. The default is all.
    With the profile flickr8k-small, photos, features and models go along.
    """
    from hybridcap_tools.assigning.assign import assign as write_assignment

    columns = column_settings(caption_column, photo_column)
    print(write_assignment(chapters or [], out, profile, data, work, not no_sandbox, columns))
