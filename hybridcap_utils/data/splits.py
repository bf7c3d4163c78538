"""Which split a name stands for. The words are Hugging Face's, and Karpathy's `restval`."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from hybridcap_utils.data.columns import names_photo
from hybridcap_utils.plumbing.files import read_text

SPLITS = ("train", "validation", "test")
_PLAIN_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SPLIT_NAMES = _PLAIN_NAMES | {"eval": "test", "evaluation": "test"}
#: A file of this name has to list a split. Others, such as `test_ids.txt`, may.
SPLIT_LIST = re.compile(rf"(?i)(flickr_8k\.)?({'|'.join(_PLAIN_NAMES)})(images)?\.txt")
SPLIT_TABLE = re.compile(rf"(?i)({'|'.join(SPLIT_NAMES)}|.*splits?)\.(csv|tsv|jsonl?|xlsx|parquet)")


def split_in(name: str) -> str:
    """The one split that `val2017`, `train_images` or `flickr8ktest` mentions, or ""."""
    words = re.findall("[a-z]+", re.sub(r"\dk|images", " ", name.lower()))
    words = [word for word in words if word in _PLAIN_NAMES] or words  # `train_eval` is train
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else ""


def split_of_folder(path: Path) -> str:
    """The split of the nearest folder that names one, though `train/test_tubes/` is train."""
    names = sorted(reversed(path.parent.parts), key=lambda name: name.lower() not in SPLIT_NAMES)
    return next(filter(None, map(split_in, names)), "")


def split_of_file(path: Path) -> str:
    """The split of `train.csv`, `captions_train2017.json` or `train/metadata.jsonl`, or ""."""
    return split_in(path.stem) or split_of_folder(path)


def splits_of_photos(paths: list[Path]) -> list[str]:
    """Each photo's split, or "", by its folders or else by its name."""
    parents = [path.parts[:-1] for path in paths]
    split_of = {parts: split_of_folder(Path(*parts, "photo")) for parts in set(parents)}
    by_folder = [split_of[parts] for parts in parents]
    # `val2017/` alone is simply a data set, and `train_station/` beside `beach/` is a subject.
    holds_out = len(set(by_folder)) > 1 and not set(by_folder) <= {"train", ""}
    folders = {name.lower() for parts in split_of for name in parts}
    if holds_out or any(SPLIT_NAMES.get(name) == "train" for name in folders):
        return by_folder
    by_name = list(takewhile(bool, (split_in(path.stem) for path in paths)))
    return by_name if len(by_name) == len(paths) and len(set(by_name)) > 1 else [""] * len(paths)


def read_split_list(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number and photo, less any heading and the quotes that a spreadsheet adds."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        name = line.strip().strip('\t",; ')
        if name and not (number == 1 and names_photo(name) and not re.search(r"\d", name)):
            yield number, name
