"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Data = Annotated[Path | None, Option(metavar="DIR", help="Photos and their captions.")]
Work = Annotated[Path | None, Option(metavar="DIR", help="Where all results are kept.")]
COLUMN = "The column or key that holds the {}, where several could."
CaptionColumn = Annotated[str, Option(metavar="NAME", help=COLUMN.format("caption"))]
PhotoColumn = Annotated[str, Option(metavar="NAME", help=COLUMN.format("photo"))]
TWICE = " Give it twice if the results and the data need different ones."
CaptionColumns = Annotated[
    list[str] | None, Option(metavar="NAME", help=COLUMN.format("caption") + TWICE)
]
PhotoColumns = Annotated[
    list[str] | None, Option(metavar="NAME", help=COLUMN.format("photo") + TWICE)
]
PROFILES = "quick (the default), flickr8k-small, flickr8k, paper, flickr30k or coco."
Profile = Annotated[str | None, Option(metavar="NAME", help=PROFILES)]


def column_settings(caption_column: str, photo_column: str) -> dict[str, str]:
    """The column options that were given, as settings of a profile."""
    given = {"caption_column": caption_column, "photo_column": photo_column}
    return {name: column for name, column in given.items() if column}
