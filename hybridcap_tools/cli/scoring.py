"""The command that scores captions."""

import gc
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hybridcap_tools.cli.options import AsJson, CaptionColumns, PhotoColumns


def score(
    results: Annotated[Path, Argument(help="A file with one caption for each photo.")],
    data: Annotated[Path, Option(metavar="DIR", help="The data set with the references.")],
    split: Annotated[
        str | None, Option(help="train, validation, test (the default) or all.")
    ] = None,
    protocol: Annotated[str, Option(help="standard or hybrid-paper.")] = "standard",
    partial: Annotated[bool, Option("--partial", help="Let some photos be missing.")] = False,
    intervals: Annotated[bool, Option("--intervals", help="Give 95% intervals.")] = False,
    against: Annotated[Path | None, Option(metavar="FILE", help="Compare with these.")] = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            metavar="NAMES",
            help="Any of bleu1 to bleu4, meteor, rouge_l, cider, clipscore and chair, with commas "
            "between them. The default is bleu1 to bleu4 and cider.",
        ),
    ] = None,
    caption_column: CaptionColumns = None,
    photo_column: PhotoColumns = None,
    as_json: AsJson = False,
) -> None:
    """Score captions with BLEU, CIDEr and other metrics, times 100."""
    from hybridcap_tools.cli.score import describe, score_files
    from hybridcap_utils.data.columns import Columns

    files = [results, against] if against else [results]
    columns = Columns(caption_column or [], photo_column or [], results=True)
    gc.disable()  # it would search a large set's many small lists again and again, for nothing
    try:
        report = score_files(
            files, data, split, protocol.lower(), partial, intervals, metrics, columns
        )
    finally:
        gc.enable()
    print(json.dumps(report) if as_json else describe(report))
