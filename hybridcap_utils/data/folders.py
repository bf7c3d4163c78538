"""Finding the files in a folder that hold its captions and its photos."""

import filecmp
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.corpus import FEWEST_PHOTOS
from hybridcap_utils.data.formats import read_captions
from hybridcap_utils.data.formats.packed import relative, unpack
from hybridcap_utils.data.photos import is_photo_name, list_files
from hybridcap_utils.data.rows import Problem, Row, check_limit
from hybridcap_utils.data.splits import SPLIT_LIST, SPLIT_NAMES, split_of_file
from hybridcap_utils.plumbing.errors import HybridcapError, some
from hybridcap_utils.plumbing.files import read_text

Contents = dict[Path, list[Row] | Problem]  # each file's rows, or why it has none
# The names that caption files go by. The first pattern that matches anything wins.
CAPTION_FILES = (
    r"dataset_(flickr8k|flickr30k|coco)\.json",
    r"flickr8k\.token\.txt|.*\.token",
    rf"captions_({'|'.join(SPLIT_NAMES)})\d*\.json",
    r"metadata\.(jsonl|csv)",
    r"(captions?|results)\.(csv|tsv|txt|jsonl?)",
)
# Failing those, any such file may do, if it proves to hold captions.
OTHER_FILES = (
    r"(.*-\d+-of-.*|\d+)\.parquet",  # as Hugging Face and img2dataset number them
    r".*\.(csv|tsv|jsonl)",
    r".*\.json",
    r"(?!readme|licen[cs]e).*\.txt",
    r".*\.(parquet|xlsx|xlsm)",
)
_PART = re.compile(rf"(metadata|({'|'.join(SPLIT_NAMES)})_\d\d?)\.\w+|\d+\.parquet")


class Survey(NamedTuple):
    """What a folder holds."""

    contents: Contents
    photos: list[Path]
    others: list[Path]
    by_split: bool  #: whether a caption file's name gives the split of its photos


def survey(data: Path, columns: Columns, need_photos: bool) -> Survey:
    """Sort the files of a folder, or of a caption file's folder, and of its archives of photos."""
    if not data.exists():
        raise HybridcapError(f"{data} does not exist.")
    folder = data if data.is_dir() else data.parent
    files = list_files(folder)
    if sum(is_photo_name(file.name) for file in files) < sum(FEWEST_PHOTOS.values()):
        archives = [f for f in files if need_photos and f.suffix.lower() in (".zip", ".tar")]
        shards = [f for f in files if data.is_dir() and re.search(r"\d\.tar$", f.name)]
        files += [file for archive in archives or shards for file in unpack(archive, folder)]
    photos = [file for file in files if is_photo_name(file.name)]
    sidecars = _sidecars(files, photos)
    others = [file for file in files if file not in sidecars and not is_photo_name(file.name)]
    if data.is_dir():
        contents = _find(folder, others, sidecars, columns)
    else:
        contents = {data: read_captions(data, columns)}
    inside = []
    for table in (file for file in others if file.suffix.lower() == ".parquet"):
        is_read = isinstance(contents.get(table), list)
        if is_read or (need_photos and not photos and table not in contents):
            inside += unpack(table, folder)
    # A table that could not be read may have the photos inside, and then its own problem is told.
    if need_photos and not photos + inside and list in map(type, contents.values()):
        raise HybridcapError(f"{folder} has no photos. They belong beside or below the captions.")
    others = [file for file in others if file not in contents]
    captioned = {file: rows for file, rows in contents.items() if has_captions(rows)}
    if inside and len({split_of_file(relative(file, folder)) for file in captioned}) == 1:
        return Survey(captioned, photos + inside, others, False)  # one split is a whole data set
    by_split = len(contents) > 1 and not contents.keys() & sidecars.keys()
    return Survey(contents, photos + inside, others, by_split)


def _sidecars(files: list[Path], photos: list[Path]) -> dict[Path, str]:
    """The files that are named after a photo, such as `a.txt` or `a.jpg.txt`, with that name."""
    names = {name.lower() for photo in photos for name in (photo.stem, photo.name)}
    texts = [file for file in files if file.name.lower().endswith((".txt", ".caption", ".json"))]
    stems = {file: file.with_suffix("") for file in texts if file.stem.lower() in names}
    if len(stems) < 2:  # one alone is a coincidence
        return {}
    beside = {photo.with_suffix(""): photo.name for photo in photos}
    return {file: beside.get(stem, str(stem)) for file, stem in stems.items()}


def _find(folder: Path, files: list[Path], sidecars: dict[Path, str], columns: Columns) -> Contents:
    """The caption files, each with its rows."""
    unusable: Contents = {}
    for pattern in (*CAPTION_FILES, *OTHER_FILES):
        contents: Contents = {}
        for file in (file for file in files if re.fullmatch(pattern, file.name.lower())):
            if not any(filecmp.cmp(file, other, shallow=False) for other in islice(contents, 20)):
                contents[file] = read_captions(file, columns)
            check_limit(folder, sum(len(c) for c in contents.values() if type(c) is list), "rows")
        if any(map(has_captions, contents.values())) or (contents and pattern in CAPTION_FILES):
            return {file: contents[file] for file in _parts(folder, contents)}
        unusable = unusable or dict(islice(contents.items(), 1))
    texts = {f: _read_sidecar(f, sidecars[f]) for f in sidecars if f.suffix.lower() != ".json"}
    if any(texts.values()) or unusable:  # whose fault is then the likeliest cause
        return texts if any(texts.values()) else unusable
    advice = "Add captions.csv, with the columns `file` and `caption`, or unpack its archive."
    raise HybridcapError(f"{folder} has no caption file. {advice}")


def has_captions(content: list[Row] | Problem) -> bool:
    """Whether a file holds captions, or may hold them behind a fatal fault."""
    return content.fatal if isinstance(content, Problem) else any(row.caption for row in content)


def _read_sidecar(path: Path, photo: str) -> list[Row] | Problem:
    """A caption on each line. Lines of numbers alone are an object detector's labels."""
    try:
        check_limit(path, path.stat().st_size, "bytes of text")
        lines = enumerate(read_text(path).split("\n"), 1)
        return [Row(photo, line, number) for number, line in lines if any(map(str.isalpha, line))]
    except HybridcapError as error:
        return Problem.from_error(path, error)


def _parts(folder: Path, contents: Contents) -> list[Path]:
    """Several files count only if each has a split, a folder or a number of its own."""
    splits = {file: split_of_file(relative(file, folder)) for file in contents}
    captioned = [file for file in contents if has_captions(contents[file])] or list(contents)
    parts = {_part(file, splits[file]) for file in captioned}
    if len(captioned) > max(1, len(parts - {""})):
        names = some(relative(file, folder) for file in captioned)
        advice = "Give the right one in place of the folder."
        raise HybridcapError(
            f"{folder} has several files that could hold the captions: {names}. {advice}"
        )
    # A split that comes without captions is a part too, so that the others keep their splits.
    taken = {splits[file] for file in captioned}
    bare = [
        f for f in contents if splits[f] not in {"", *taken} and not SPLIT_LIST.fullmatch(f.name)
    ]
    return captioned if "" in taken else captioned + bare


def _part(file: Path, split: str) -> str:
    if shard := re.match(r".*-\d+-of-", file.name):  # in another folder, it is another version
        return split + shard[0]
    return str(file.with_suffix("")) if _PART.fullmatch(file.name.lower()) else split
