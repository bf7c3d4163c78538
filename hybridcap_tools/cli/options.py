"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Data = Annotated[Path | None, Option(metavar="DIR", help="Photos and their captions.")]
Work = Annotated[Path | None, Option(metavar="DIR", help="Where all results are kept.")]
PROFILES = "quick (the default), flickr8k-small, flickr8k, paper, flickr30k or coco."
Profile = Annotated[str | None, Option(metavar="NAME", help=PROFILES)]
