"""What `hybridcap data check` reports."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.corpus import SEEDED_SPLIT_NOTE, Corpus, Split
from hybridcap_utils.data.photos import open_photo
from hybridcap_utils.data.reading import inspect_corpus
from hybridcap_utils.data.rows import Problem, spacing_notes
from hybridcap_utils.data.splits import SPLITS
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.progress import announce


def check_data(data: Path, caption_column: str = "", photo_column: str = "") -> dict[str, Any]:
    """Count what is usable, opening every photo, and list the problems, the fatal ones last."""
    try:
        corpus = inspect_corpus(data, Columns([caption_column], [photo_column]))
    except HybridcapError as error:
        nothing = Split([], [], [])
        corpus = Corpus(nothing, nothing, nothing, problems=[Problem.from_error(data, error)])
    problems = list(corpus.problems)
    try:
        corpus.require_enough()
    except HybridcapError as error:
        # Held-out photos alone serve for scoring, and a fatal problem says why there are none.
        if corpus.train or not (corpus.captions() or any(problem.fatal for problem in problems)):
            problems.append(Problem.from_error(data, error))
    for split in SPLITS:
        faults = _open_all(corpus[split].paths)
        problems += filter(None, faults)
        sound = corpus[split].select(at for at, fault in enumerate(faults) if not fault)
        corpus = replace(corpus, **{split: sound})  # type: ignore[arg-type]
    for note in spacing_notes(chain.from_iterable(corpus.captions().values())):
        announce(note)
    problems.sort(key=lambda problem: problem.fatal)
    return {
        "photos": len(corpus.captions()),
        "captions": sum(map(len, corpus.captions().values())),
        "splits": {split: len(corpus[split]) for split in SPLITS},
        "seeded_split": corpus.seeded,
        "caption_files": [str(file) for file in corpus.files],
        "problems": [{**problem._asdict(), "file": str(problem.file)} for problem in problems],
    }


def _open_all(paths: list[Path]) -> list[Problem | None]:
    """Each photo's problem, if it has one. Only JPEGs decode small enough to go side by side."""

    def problem(path: Path) -> Problem | None:
        try:
            open_photo(path, at_least=1)
        except HybridcapError as error:
            return Problem.from_error(path, error)
        return None

    with ThreadPoolExecutor(
        4 if all(path.suffix.lower() == ".jpg" for path in paths) else 1
    ) as pool:
        return list(pool.map(problem, paths))


def describe(report: dict[str, Any]) -> str:
    """The same report for a person, with the summary last, where a terminal leaves it in view."""
    fatal = sum(problem["fatal"] for problem in report["problems"])
    splits = ", ".join(f"{count:,} {split}" for split, count in report["splits"].items())
    lines = [
        f"{'error' if problem['fatal'] else 'left out'}: {Problem(**problem)}"
        for problem in report["problems"]
    ]
    lines += [f"Captions were read from {file}" for file in report["caption_files"]]
    lines.append(
        f"Usable: {report['photos']:,} photos ({splits}), {report['captions']:,} captions."
    )
    if report["seeded_split"]:
        lines.append(SEEDED_SPLIT_NOTE)
    lines.append(f"Problems: {len(report['problems']):,}, of which {fatal:,} would stop a build.")
    if report["photos"] and not report["splits"]["train"]:
        lines.append("No photo is for training, so this data serves `score`, but not a build.")
    return "\n".join(lines)
