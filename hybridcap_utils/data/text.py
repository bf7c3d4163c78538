"""From captions to words, and from words to numbers. Taught in chapter 1."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from hybridcap_utils.plumbing.limits import Count

Words = Sequence[str]

MARKERS = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(MARKERS))

# Like the COCO tool, keep "t-shirt" and "3.5" whole, and split "dog's" and "isn't" in two.
_LETTERS = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
_CLITIC = rf"(?i:n't|'(?:s|re|ve|ll|d|m))(?!{_LETTERS})"
_JOINER = r"(?:[-/&']|(?<=\d)[.,:](?=\d))"
_WORD = rf"{_CLITIC}|(?:(?!{_CLITIC}){_LETTERS})+(?:(?!{_CLITIC}){_JOINER}{_LETTERS}+)*"
_WORDS = regex.compile(_WORD)
_WORDS_AND_PUNCTUATION = regex.compile(rf'{_WORD}|[^\s"]')


def tokenize(caption: str, verbatim: bool = False) -> list[str]:
    """Split a caption into lower-case words, without punctuation.

    With `verbatim`, keep letter case and all punctuation except double quotes, as the relevance
    and coherence paper does.
    """
    caption = unicodedata.normalize("NFC", caption).replace("\u2019", "'")
    return _WORDS_AND_PUNCTUATION.findall(caption) if verbatim else _WORDS.findall(caption.lower())


@dataclass(frozen=True)
class TextSettings:
    """Which words a model knows. The default is the hybrid paper's: seen more than 5 times."""

    min_count: Count = 6  #: a word seen fewer times in training is unknown
    max_words: Count = 10_000  #: the commonest words are kept
    verbatim: bool = False  #: keep letter case and punctuation


class Vocabulary:
    """Numbers the words. The four markers come first, so padding is always 0."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = [*MARKERS, *words]
        self.ids = {word: number for number, word in enumerate(self.words)}

    @classmethod
    def from_captions(
        cls, captions: Iterable[Words], min_count: int = 6, max_words: int = 10_000
    ) -> "Vocabulary":
        """Keep the frequent words, commonest first and alphabetically within a tie."""
        counts = Counter(word for caption in captions for word in caption)
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        return cls(word for word in ranked[:max_words] if counts[word] >= min_count)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, words: Words) -> list[int]:
        """Number a caption's words and close it with the end marker."""
        return [*(self.ids.get(word, UNKNOWN) for word in words), END]

    def decode(self, ids: Iterable[int]) -> tuple[str, ...]:
        """Turn numbers back into words, leaving out every marker."""
        return tuple(self.words[number] for number in ids if number >= len(MARKERS))
