"""Which column holds the photo, and which the caption. A JSON key is a column too."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from hybridcap_utils.plumbing.errors import HybridcapError, some

# As `column_name` spells them. Hugging Face allows any `*_file_name`.
PHOTO_NAME = re.compile(r"(file|image|img|photo|picture)(file|path|name)?|path|.*filename")
ID_NAMES = ("cocoid", "imgid", "imageid", "id")
RESULT_NAMES = {"caption", "prediction", "pred", "generatedcaption", "generatedtext"}
CAPTION_NAMES = RESULT_NAMES | {
    *("comment", "text", "description", "sentence", "alttext", "alt", "raw", "paragraph"),
    *("captionstr", "annotationscaption", "referencestr", "reference"),
}
_REFERENCES = re.compile(r"(?i)captions|sentences|(.*[ _])?(ref|reference|gt|truth)s?([ _].*)?")


class NoCaptionsError(HybridcapError):
    """A file is of something else, so the captions may yet be in another one."""


@dataclass(frozen=True)
class Columns:
    """The names that the user gave with --caption-column and --photo-column."""

    caption: Sequence[str] = ()
    photo: Sequence[str] = ()
    results: bool = False  #: whether the file has a model's captions, rather than references
    used: set[str] = field(default_factory=set)  #: those that have been found

    def given(self, kind: str, headings: Collection[str]) -> list[str]:
        """The "caption" or "photo" column that the user named, if it is among these."""
        for name in filter(None, getattr(self, kind)):
            for heading in [name] if name in headings else headings:
                if heading.strip().lower() == name.strip().lower():
                    self.used.add(name)
                    return [heading]
        return []

    def one_caption(self, candidates: list[str]) -> list[str]:
        """The candidates, if they are one column, or numbered like `caption_1` and `caption_2`."""
        others = [name for name in candidates if not _REFERENCES.fullmatch(name)]
        if self.results and len(others) == 1 and column_name(others[0]) in RESULT_NAMES:
            return others  # with the references kept beside them
        if len(set(candidates if self.results else map(column_name, candidates))) > 1:
            raise ambiguous("caption", candidates)
        return candidates


def ambiguous(kind: str, candidates: Collection[str]) -> HybridcapError:
    """Make the error for several columns that could be the "caption" or the "photo"."""
    names = some(map(repr, candidates), 20)
    return HybridcapError(f"the {kind} could be in any of {names}. Say which with --{kind}-column.")


@lru_cache(1000)
def column_name(heading: str) -> str:
    """Reduce "File Name" to "filename", and both "caption_2" and "Captions" to "caption"."""
    return "".join(filter(str.isalpha, heading.lower())).removesuffix("s")


def names_caption(heading: str) -> bool:
    """Whether captions go by this name."""
    return column_name(heading) in CAPTION_NAMES


@lru_cache(1000)
def names_photo(heading: str) -> bool:
    """Whether photos, or their ids, go by this name."""
    name = column_name(heading)
    return name in (*ID_NAMES, "name") or bool(PHOTO_NAME.fullmatch(name))
