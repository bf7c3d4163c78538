"""Who a student is, and whether two ways of writing a name are the same name."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import regex


class Student(NamedTuple):
    """A name, and the number that a platform put beside it. Either may be a team's."""

    name: str
    id: str = ""


def words_of(name: str) -> list[str]:
    """A name's words, without capitals, accents or punctuation."""
    apart = unicodedata.normalize("NFKD", name).casefold()
    bare = regex.sub(r"\p{Block=Combining_Diacritical_Marks}", "", apart)
    return regex.findall(r"[\p{Letter}\p{Mark}\p{Number}]+", bare)


def letters_of(name: str) -> str:
    """Those words run together, as Canvas writes them in a file's name."""
    return "".join(words_of(name))


def same_name(first: str, second: str) -> bool:
    """Whether they have the same words in any order, as "Roe, Ána" and "anaroe" do."""
    if sorted(letters_of(first)) != sorted(letters_of(second)):
        return False
    return _spells(letters_of(first), words_of(second)) or _spells(
        letters_of(second), words_of(first)
    )


def _spells(letters: str, words: Sequence[str]) -> bool:
    if not words:
        return not letters
    for word in set(words):
        others = list(words)
        others.remove(word)
        if letters.startswith(word) and _spells(letters.removeprefix(word), others):
            return True
    return False
