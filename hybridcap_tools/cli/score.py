"""What `hybridcap score` reports."""

from collections.abc import Container
from pathlib import Path
from typing import Any

from hybridcap_utils import metrics
from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.corpus import FEWEST_PHOTOS, SEEDED_SPLIT_NOTE, Corpus, Split
from hybridcap_utils.data.results import match_results, read_for_scoring
from hybridcap_utils.data.splits import SPLITS
from hybridcap_utils.metrics.protocols import PROTOCOLS
from hybridcap_utils.metrics.scores import (
    NGRAM_METRICS,
    UNLIKE_PUBLISHED,
    metric_names,
    why_no_meteor,
)
from hybridcap_utils.plumbing.errors import HybridcapError, some, unknown
from hybridcap_utils.plumbing.progress import announce

FEW_PHOTOS_NOTE = (
    "CIDEr weighs a phrase by how rare it is among the scored photos, so it is 0 for one photo and "
    "means little for a few."
)


def score_files(
    files: list[Path],
    data: Path,
    split: str | None,
    protocol: str,
    partial: bool,
    intervals: bool,
    asked: list[str] | None,
    columns: Columns,
) -> dict[str, Any]:
    """The first file's scores and, given a second file, its scores and the differences."""
    names = metric_names(asked or NGRAM_METRICS)
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if "meteor" in names and (reason := why_no_meteor(protocol)):
        raise HybridcapError(reason)
    results, corpus = read_for_scoring(files, data, columns, need_photos="clipscore" in names)
    scope = name = (split or "test").lower()
    if corpus.seeded and name != "all":
        scope += "-seeded"
        announce(SEEDED_SPLIT_NOTE)
    matched = [match_results(rows, corpus, name, partial, select=bool(split)) for rows in results]
    if unpaired := sorted(matched[0].keys() ^ matched[-1].keys()):
        raise HybridcapError(f"Both files need the same photos, but one lacks {some(unpaired)}.")
    photos = _in_the_datas_order(corpus, matched[0])
    references = photos.captions
    if len(references) == 1 and (intervals or len(files) > 1):
        raise HybridcapError("An interval needs at least two photos.")
    if "cider" in names and len(references) < FEWEST_PHOTOS["test"]:
        announce(FEW_PHOTOS_NOTE)
    for metric, note in UNLIKE_PUBLISHED.items():
        if metric in names:
            announce(note)
    embed = None
    if "clipscore" in names:
        from hybridcap_tools.cli.embedding import siglip_embedder  # it loads TensorFlow

        embed = siglip_embedder(photos)

    written = [[captions[photo] for photo in photos.names] for captions in matched]
    ours, *others = (metrics.measure(own, references, names, protocol, embed) for own in written)
    report: dict[str, Any] = {metric: tally.score for metric, tally in ours.items()}
    if intervals:
        report["intervals"] = {metric: metrics.interval(ours[metric])._asdict() for metric in ours}
    for theirs in others:
        report["against"] = {metric: tally.score for metric, tally in theirs.items()}
        report["differences"] = {m: metrics.interval(ours[m], theirs[m])._asdict() for m in ours}
    return report | {"signature": f"split:{scope}|{metrics.signature(references, protocol)}"}


def _in_the_datas_order(corpus: Corpus, names: Container[str]) -> Split:
    """These photos, as the COCO tool would meet them: its tokens can depend on the next caption."""
    named: dict[Path, str] = {}
    for split in map(corpus.__getitem__, SPLITS):
        named |= dict(zip(split.paths, split.names, strict=True))
    paths = [path for path in corpus.ids if path in named and named[path] in names]
    captions = corpus.captions()
    return Split([named[path] for path in paths], paths, [captions[named[path]] for path in paths])


def describe(report: dict[str, Any]) -> str:
    """The same report for a person: a line for each metric, then the signature."""
    names = [name for name in report if name in metrics.METRICS]
    lines, width = [], max(map(len, names))
    for metric in names:
        line = f"{metric:{width}}  {report[metric]:6.2f}"
        if "intervals" in report:
            line = f"{metric:{width}}  {metrics.Interval(**report['intervals'][metric]):6.2f}"
        if "against" in report:
            difference = metrics.Interval(**report["differences"][metric])
            line += f"  against {report['against'][metric]:6.2f}  difference {difference:+.2f}"
        lines.append(line)
    return "\n".join([*lines, report["signature"]])
