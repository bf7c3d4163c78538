"""What every caption format is read into: rows, and problems that say where they are."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hybridcap_utils.plumbing.errors import HybridcapError

MAX_CAPTION_LENGTH = 2_000  # characters
LIMITS = {
    "rows": 2_000_000,  # COCO has 617,000 captions
    "bytes of text": 500_000_000,
    "bytes of text in a row": 1_000_000,
}
#: What other people's code puts around a caption, for training or for a chat model.
MARKER = re.compile(
    r"(?i)</?(start|end|pad|[sbe]os|s|(start|end)_of_\w+)>|<[|\uff5c][^<>\s]+[|\uff5c]>"
    r"|\[(start|end|pad|[sbe]os|cls|sep)\]|\b(start|end)_?seq\b"
)
#: What shows that a chat's prompt was saved with the model's answer.
PROMPT = re.compile(
    r"(?s)(ASSISTANT|Assistant):|\[/INST\]|<image>|</think>|Question:.*Answer:"
    r"|user\b.*(assistant[\n|<]|[\n>]model\n)"
)
#: Letters of Thai, Lao, Burmese, Khmer, Japanese or Chinese, too many for one word.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{5,}")
NOT_TEXT = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")  # control codes, and halves of an emoji


class Row(NamedTuple):
    """One caption, as a file gives it."""

    photo: str = ""
    caption: str = ""
    line: int | None = None  #: None in a JSON document, whose entries have no lines of their own
    split: str = ""
    ids: Mapping[str, str] = {}  #: what else the photo goes by, such as its `cocoid`
    fault: str = ""  #: why the row cannot be used


class Problem(NamedTuple):
    """Something wrong with the data. Unless it is fatal, that row or photo is just left out."""

    file: Path
    line: int | None
    message: str
    fatal: bool = False

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"

    @classmethod
    def from_error(cls, file: Path, error: Exception) -> "Problem":
        """The fatal problem behind an error, which may open with the file's name and a line."""
        if parts := re.match(rf"(?s){re.escape(str(file))}(?:, line (\d+))?:? (.*)", str(error)):
            return cls(file, int(parts[1]) if parts[1] else None, parts[2], fatal=True)
        return cls(file, None, str(error), fatal=True)


def check_limit(path: Path, count: int, unit: str) -> None:
    """Refuse a file that is past one of the `LIMITS`."""
    if count > LIMITS[unit]:
        raise HybridcapError(f"{path} has over {LIMITS[unit]:,} {unit}. Use a part of it.")


def clean_caption(caption: str) -> str:
    """The same words on one line, with no markers. A ValueError says why it is no caption."""
    if len(caption) > MAX_CAPTION_LENGTH:
        raise ValueError(f"the caption is longer than {MAX_CAPTION_LENGTH:,} characters")
    lower = caption.lower()  # these quick tests spare most captions the slow ones
    if "<" in lower or "[" in lower or "seq" in lower or ":" in lower or not lower.isprintable():
        if re.fullmatch(r"""(?s)[\[{]++['"].*[\]}]""", caption):
            raise ValueError("the caption is a list or object, but not a plain list of captions")
        if PROMPT.search(caption):
            raise ValueError("the caption holds a chat's prompt: keep only the model's answer")
        caption = MARKER.sub(" ", NOT_TEXT.sub(" ", caption))
    return " ".join(unicodedata.normalize("NFC", caption).split())


def spacing_notes(captions: Iterable[str]) -> list[str]:
    """A note, if many of the first captions have no spaces between their words."""
    first = list(islice(captions, 300))
    unspaced = [text for text in first if UNSPACED.search(text) and len(text) > 8 * text.count(" ")]
    note = (
        "Many captions have no spaces between their words, so a phrase counts as one word, and "
        "scores will be near 0. Put spaces between the words of Chinese, Japanese or Thai."
    )
    return [note] if len(unspaced) > len(first) / 4 else []
