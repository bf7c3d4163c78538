"""Flickr8k's expert judgments: how well a caption fits a photo, from 1 to 4. Chapter 8."""

import re
from pathlib import Path

from hybridcap_utils.data.corpus import Corpus
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_text

FILE_NAME = "ExpertAnnotations.txt"
_ROW = re.compile(r"(\S+) (\S+)#(\d{1,9})((?: [1-4](?:\.0)?){3})")


def read_judgments(path: Path) -> list[tuple[str, str, int, tuple[int, ...]]]:
    """Each row's photo, the photo that its caption was written for, which of that photo's captions
    it is, and three experts' grades. Names come back in lower case."""
    judgments = []
    for number, line in enumerate(read_text(path).lower().split("\n"), 1):
        cells = " ".join(re.findall(r'[^\s,;|"]+', line))
        if row := _ROW.fullmatch(cells):
            grades = tuple(int(grade[0]) for grade in row[4].split())
            judgments.append((row[1], row[2], int(row[3]), grades))
        elif ".jpg" in cells or (cells and judgments):  # above the first row there may be a title
            raise HybridcapError(
                f"{path}, line {number}: expected a photo, name#number and three grades of 1 to 4."
            )
    if not judgments:
        raise HybridcapError(f"{path} holds no judgments.")
    return judgments


def judgments_file(corpus: Corpus) -> Path | None:
    """The file of judgments that lies beside the captions' file, if there is one."""
    beside = sorted({path for file in corpus.files for path in file.parent.iterdir()})
    return next((path for path in beside if path.name.lower() == FILE_NAME.lower()), None)


def judged_pairs(corpus: Corpus) -> list[tuple[int, str, tuple[int, ...]]]:
    """A test photo's place, a caption and the grades, for each judged pair of test photos.

    A caption that is judged on its own photo is one of the references, so it is left out. The list
    is empty unless the judgments lie beside the captions' file.
    """
    file, captions = judgments_file(corpus), corpus.test.captions
    place = {path.name.lower(): number for number, path in enumerate(corpus.test.paths)}
    return [
        (place[photo], captions[place[source]][number], grades)
        for photo, source, number, grades in (read_judgments(file) if file else [])
        if photo != source and photo in place and source in place
        if number < len(captions[place[source]])
    ]


def judged_captions(corpus: Corpus) -> list[tuple[str, list[str], tuple[int, ...]]]:
    """Each caption that Flickr8k's experts judged, its photo's references, and their grades."""
    references = corpus.test.captions
    return [(text, references[photo], grades) for photo, text, grades in judged_pairs(corpus)]
