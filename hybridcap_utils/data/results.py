"""Reading a file of results, and telling which photo each caption is for."""

import filecmp
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from hybridcap_utils.data.columns import ID_NAMES, Columns
from hybridcap_utils.data.corpus import Corpus
from hybridcap_utils.data.finder import PhotoFinder
from hybridcap_utils.data.formats import read_captions
from hybridcap_utils.data.reading import inspect_corpus, usable
from hybridcap_utils.data.rows import MARKER, Problem, Row, clean_caption, spacing_notes
from hybridcap_utils.data.splits import SPLIT_NAMES, SPLITS
from hybridcap_utils.plumbing.errors import HybridcapError, some, unknown
from hybridcap_utils.plumbing.progress import announce


def read_for_scoring(
    files: list[Path], data: Path, columns: Columns, need_photos: bool = False
) -> tuple[list[list[Row]], Corpus]:
    """Files of results, and their references. Of the columns named, the last may be the data's."""
    results = [read_results(file, columns) for file in files]
    theirs = replace(columns, caption=columns.caption[-1:], photo=columns.photo[-1:], results=False)
    corpus = usable(data, inspect_corpus(data, theirs, need_photos))
    is_same = filecmp.cmp if columns.caption else Path.samefile
    own = any(is_same(file, source) for file in files for source in corpus.files)
    if own and len(columns.caption) < 2 and (columns.caption or data.is_dir()):
        advice = "give --caption-column twice: for the results, and then for the references"
        raise HybridcapError(
            f"The results would be their own references. Move them out of {data}, or {advice}."
        )
    samples = [chain.from_iterable(corpus.captions().values()), (row.caption for row in results[0])]
    for note in {note for sample in samples for note in spacing_notes(sample)}:
        announce(note)
    return results, corpus


def read_results(path: Path, columns: Columns) -> list[Row]:
    """A file of one caption per photo, in any format that references may have."""
    rows = read_captions(path, columns)
    if isinstance(rows, Problem):
        raise HybridcapError(str(rows))
    for number, row in enumerate(rows, 1):
        try:
            rows[number - 1] = _cleaned(row)
        except ValueError as error:
            problem = Problem(path, row.line, str(error))
            raise HybridcapError(f"{problem} (result {number}).") from None
    if empty := [row.photo for row in rows if not any(map(str.isalnum, row.caption))]:
        announce(f"{path}: {len(empty):,} captions are empty, and score 0: {some(empty)}.")
    return rows


def _cleaned(row: Row) -> Row:
    if row.fault:
        raise ValueError(row.fault)
    caption = clean_caption(row.caption)
    if caption != row.caption and (marker := MARKER.search(row.caption)):
        raise ValueError(f"{marker[0]} would be scored as a word. Take the markers out")
    return row._replace(caption=caption)


def match_results(
    results: list[Row], corpus: Corpus, split: str, partial: bool = False, select: bool = False
) -> dict[str, str]:
    """The split's photos by name, in order, each with its one caption. "all" is every split.

    With `partial`, photos may be missing. With `select`, those of other splits are passed over.
    """
    if split not in (*SPLIT_NAMES, "all"):
        raise unknown("split", split, [*SPLITS, "all"])
    splits = [corpus[name] for name in SPLITS if split == "all" or name == SPLIT_NAMES[split]]
    wanted = {path: name for s in splits for path, name in zip(s.paths, s.names, strict=True)}
    names = {p: n for s in SPLITS for p, n in zip(corpus[s].paths, corpus[s].names, strict=True)}

    def misfit(photos: list[Path | str]) -> tuple[int, int]:
        return sum(isinstance(photo, str) for photo in photos), len(wanted.keys() - photos)

    photos, *others = sorted(_readings(results, corpus, names, list(wanted)), key=misfit)
    counts, captions = Counter(photos), dict(zip(photos, results, strict=True))
    scored = {n: captions[p].caption for p, n in wanted.items() if p in captions}
    elsewhere = (counts.keys() & names.keys()) - wanted.keys()
    faults: dict[str, Collection] = {
        "missing (--partial scores the rest)": [] if partial else wanted.keys() - counts.keys(),
        "repeated": [photo for photo, count in counts.items() if count > 1],
        "unknown": [photo for photo in counts if isinstance(photo, str)],
        "in another split (see --split)": [] if select and scored else elsewhere,
    }
    if any(faults.values()) or not scored:
        lines = [
            f"{len(group):,} {kind}: {some(sorted(str(names.get(p, p)) for p in group))}"
            for kind, group in faults.items()
            if group
        ]
        opening = f"The results do not match the {len(wanted):,} photos of the split {split!r}."
        raise HybridcapError("\n  ".join([opening, *lines]))
    if len(scored) < len(results):
        announce(
            f"Left out {len(results) - len(scored):,} results: their photos are in another split "
            "(--split all scores those too), or have no usable references."
        )
    if any(other != photos and misfit(other) == misfit(photos) for other in others):
        announce(
            f"The results' ids fit the data in two ways. {results[0].photo} was taken to mean "
            f"{photos[0]}. If that is wrong, give the photos' file names."
        )
    return scored


def _readings(
    results: list[Row], corpus: Corpus, names: dict[Path, str], wanted: list[Path]
) -> Iterator[list[Path | str]]:
    """The results' photos under each meaning of their ids, the likeliest first.

    An id may be COCO's, a file's name, Karpathy's `imgid` and so on. An unknown one stays text.
    """
    by_name = {name: path for path, name in names.items()}
    captioned = PhotoFinder(names)
    every = PhotoFinder(corpus.ids) if len(corpus.ids) > len(names) else captioned

    @cache
    def find(name: str) -> Path | str:
        finder = captioned if name.lower() in captioned.by_name else every
        try:
            return by_name.get(name) or finder.find(name, Path())
        except (LookupError, OSError):
            return name

    # Where splits reuse an id, the wanted split wins.
    known = [*corpus.ids.items(), *((path, corpus.ids[path]) for path in wanted)]

    def by_id(kind: str) -> dict[str, Path]:
        return {ids[kind].lstrip("0"): path for path, ids in known if ids.get(kind)}

    for kind in ("cocoid", "imgid"):  # the results may say which id they mean
        says_so = all(kind in row.ids and "imageid" not in row.ids for row in results)
        if says_so and (paths := by_id(kind)):
            yield [paths.get(row.ids[kind].lstrip("0"), row.ids[kind]) for row in results]
            return
    given = [row.ids.get("imageid") or row.photo for row in results]
    for kind in ID_NAMES:
        if (paths := by_id(kind)) or kind == "cocoid":
            yield [paths.get(number.lstrip("0")) or find(number) for number in given]
    yield [find(row.photo) for row in results]
