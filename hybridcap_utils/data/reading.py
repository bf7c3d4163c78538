"""From a folder to a corpus: match captions with photos, and photos with splits."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from hybridcap_utils.data import folders, splits
from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.corpus import Corpus, Split, complete_splits
from hybridcap_utils.data.finder import PhotoFinder, is_tail
from hybridcap_utils.data.formats import packed
from hybridcap_utils.data.rows import NOT_TEXT, Problem, Row, clean_caption
from hybridcap_utils.plumbing.errors import HybridcapError


@dataclass
class _Photo:
    path: Path
    name: str = ""  # as the first of its rows has it
    captions: list[str] = field(default_factory=list)
    split: str = ""
    ids: dict[str, str] = field(default_factory=dict)


class _Reader:
    """Gathers photos and problems, one file at a time."""

    def __init__(self, folder: Path, photo_files: list[Path]) -> None:
        self.folder = folder
        self.finder = PhotoFinder(photo_files) if photo_files else None  # scoring needs no photos
        self.photos: dict[Path, _Photo] = {}
        self.problems: list[Problem] = []
        self.listed: list[Path] = []  # the photos of the split lists, in their order

    def report(self, file: Path, line: int | None, message: str, fatal: bool = False) -> None:
        self.problems.append(Problem(file, line, message, fatal))

    def relative(self, photo: Path) -> Path:
        return packed.relative(photo, self.folder) if self.finder else photo

    def read(self, contents: folders.Contents, others: list[Path], by_split: bool) -> None:
        for file, rows in contents.items():
            split = splits.split_of_file(packed.relative(file, self.folder)) if by_split else ""
            if isinstance(rows, Problem):  # a held-out split often comes without its captions
                self.problems.append(rows._replace(fatal=rows.fatal or split in ("", "train")))
            elif folders.has_captions(rows) or (len(contents) > 1 and not split):
                self.add_rows(rows, file, split)
            else:
                self.report(file, None, "holds no captions", fatal=split in ("", "train"))
        if self.photos:  # or else the trouble is with the captions, and the rest would only hide it
            self.add_splits(others)
        if self.photos and self.finder:
            unnamed = self.finder.photos.keys() - self.photos.keys() - self.finder.copies
            self.photos |= {path: _Photo(path) for path in sorted(unnamed)}

    def add_rows(self, rows: list[Row], file: Path, split_of_file: str) -> None:
        known: dict[str, _Photo] = {}
        for name, caption, line, split, ids, fault in rows:
            split = split or split_of_file
            try:
                photo = known.get(name) or known.setdefault(name, self.photo_named(name, file))
                photo.ids.update(ids)
                caption = clean_caption(caption)
            except LookupError as error:  # a split that lacks a photo is another split
                self.report(file, line, fault or str(error), bool(name and split and not fault))
                continue
            except ValueError as error:
                fault = f"{name}: {error}"
            if fault or not any(map(str.isalnum, caption)):
                self.report(file, line, fault or f"the caption of {name} has no words")
            else:
                photo.captions.append(caption)
                if split not in ("", photo.split):
                    self.assign(photo, split, file, line)

    def photo_named(self, name: str, file: Path) -> _Photo:
        if not name or NOT_TEXT.search(name) or len(name) > 2_000:
            advice = "repeat the photo's name on each of its rows"
            raise LookupError(
                f"{name[:100]!r} is not a file name"
                if name
                else f"the row names no photo: {advice}"
            )
        path = self.finder.find(name, file.parent) if self.finder else Path(name.replace("\\", "/"))
        if not self.finder and file.stem.lower() == "metadata":  # its names start from its folder
            path = file.parent.relative_to(self.folder) / path
        photo = self.photos.setdefault(path, _Photo(path, name))
        names = {name, photo.name}
        if (
            len(names) > 1
            and self.finder
            and not all(is_tail(n, str(path.absolute())) for n in names)
        ):
            fault = f"{photo.name!r} and {name!r} both lead to {path}: give each its own photo"
            self.report(file, None, fault, fatal=True)
        return photo

    def add_splits(self, files: list[Path]) -> None:
        """From lists such as `test.txt`, then from such as `test_ids.csv`, then from folders."""
        texts = [file for file in files if file.suffix.lower() in (".txt", ".csv")]
        lists = {file: split for file in texts if (split := splits.split_in(file.stem))}
        sure = [file for file in lists if splits.SPLIT_LIST.fullmatch(file.name)]
        given = {photo.split for photo in self.photos.values()} | {lists[file] for file in sure}
        finder = self.finder or PhotoFinder(self.photos if lists else [])
        for file, split in lists.items():
            try:
                if file in sure or (set(lists.values()) != {"train"} and split not in given):
                    self.add_split_list(file, split, finder, file in sure)
            except HybridcapError as error:
                self.problems.append(Problem.from_error(file, error)._replace(fatal=file in sure))
        if not any(photo.split for photo in self.photos.values()):
            by_path = splits.splits_of_photos([self.relative(path) for path in self.photos])
            for photo, split in zip(self.photos.values(), by_path, strict=True):
                photo.split = split

    def add_split_list(self, file: Path, split: str, finder: PhotoFinder, sure: bool) -> None:
        found, problems = {}, []
        for line, name in splits.read_split_list(file):
            try:
                found[line] = finder.find(name, file.parent)
                if found[line] not in self.photos:
                    raise LookupError(f"{name!r} has no caption")
            except (LookupError, OSError) as error:
                problems.append(Problem(file, line, f"{error}, in the {split} split", True))
        captioned = {line: path for line, path in found.items() if path in self.photos}
        if not found and not sure:  # some other file, such as `training_log.txt`
            return
        # Where there are no photos, a name that is not found is one without a caption.
        if (
            problems
            and not captioned
            and split != "train"
            and (len(found) == len(problems) or not self.finder)
        ):
            problems = [Problem(file, None, f"no photo of the {split} split has a caption")]
        self.problems += problems
        self.listed += captioned.values()
        for line, path in captioned.items():
            self.assign(self.photos[path], split, file, line)

    def assign(self, photo: _Photo, name: str, file: Path, line: int | None) -> None:
        split = splits.split_in(name)
        if not split:
            self.report(
                file, line, f"{name!r} is not a split: write train, validation or test", True
            )
        elif photo.split not in ("", split):
            fault = f"{photo.path.name} is in two splits, {photo.split} and {split}"
            self.report(file, line, fault, fatal=True)
        else:
            photo.split = split


def inspect_corpus(data: Path, columns: Columns, need_photos: bool = True) -> Corpus:
    """Read what is usable in a folder, or in one caption file and its folder, and list the rest."""
    folder = data if data.is_dir() else data.parent
    contents, photo_files, others, by_split = folders.survey(data, columns, need_photos)
    for photos in (photo_files, []):  # for scoring, they may be some others, or only a part
        reader = _Reader(folder, photos)
        reader.read(contents, others, by_split)
        if (
            need_photos
            or not photos
            or (reader.photos and not any(p.fatal for p in reader.problems))
        ):
            break
    corpus = _assemble(reader, list(contents))
    if corpus.seeded and not reader.listed:
        advice = "was not read. Give splits in a column `split`, or in train.txt and test.txt"
        unread = [file for file in others if splits.SPLIT_TABLE.fullmatch(file.name)]
        corpus.problems.extend(Problem(file, None, advice) for file in unread)
    return corpus


def _assemble(reader: _Reader, files: list[Path]) -> Corpus:
    photos = {path: photo for path, photo in reader.photos.items() if photo.captions}
    problems = list(dict.fromkeys(reader.problems))
    problems += [Problem(p, None, "has no caption") for p in reader.photos if p not in photos]
    # A photo goes by its file name, or by its path where two folders use the same name.
    uses = Counter(path.name for path in photos)
    train_is_listed = any(photo.split == "train" for photo in photos.values())
    members: dict[str, list[str]] = {split: [] for split in splits.SPLITS}
    named: dict[str, _Photo] = {}
    for path in dict.fromkeys([*filter(photos.get, reader.listed), *photos]):
        name = path.name if uses[path.name] == 1 else reader.relative(path).as_posix()
        name = unicodedata.normalize("NFC", name)
        if photos[path].split or not train_is_listed:
            members[photos[path].split or "train"].append(name)
            named[name] = photos[path]
        else:
            problems.append(Problem(path, None, "is in no split"))
    seeded = complete_splits(members)
    train, validation, test = (
        Split(names, [named[n].path for n in names], [named[n].captions for n in names])
        for names in members.values()
    )
    ids = {path: photo.ids for path, photo in reader.photos.items()}
    numbers = {photo.ids.get("cocoid", ""): name for name, photo in named.items()}
    coco_ids = {int(n): name for n, name in numbers.items() if n.isdecimal() and len(n) < 19}
    return Corpus(train, validation, test, seeded, files, problems, coco_ids, ids)


def read_corpus(
    data: Path | str, need_photos: bool = True, caption_column: str = "", photo_column: str = ""
) -> Corpus:
    """Read a data set in any supported format. Rows that were left out are in its `problems`.

    Where several columns or keys could hold the caption, or the photo, name the right one.
    """
    columns = Columns([caption_column], [photo_column])
    return usable(Path(data), inspect_corpus(Path(data), columns, need_photos))


def usable(data: Path, corpus: Corpus) -> Corpus:
    """The corpus, unless it has a fatal problem or no captions."""
    fatal = [problem for problem in corpus.problems if problem.fatal]
    if fatal or not corpus.captions():
        lines = [str(problem) for problem in (fatal or corpus.problems)[:5]]
        advice = f'To list every problem, run: hybridcap data check "{data}"'
        raise HybridcapError("\n".join([f"{data} cannot be used as it is.", *lines, advice]))
    return corpus
