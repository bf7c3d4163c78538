"""Tokens as the COCO caption tool makes them, without its Java.

That tool runs Stanford's Penn Treebank tokeniser, version 3.4.1, and then drops most punctuation.
Its oddities are kept, since published scores include them: a bracket counts as the word "-lrb-".
The models learn from the simpler words of `data.text.tokenize`.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain

from hybridcap_utils.metrics.treebank_rules import (
    BY_CHARACTER,
    BY_TOKEN,
    DROPPED,
    QUOTED,
    QUOTES,
    RULES,
)

# Where a rule may look past a space: a tag, "1 1/2", "No. 5" or an initial.
_LOOKS_ACROSS = re.compile(r"[<.\d](?:(?<=<)|\)?\s\d|(?<=(?<![A-Za-z])[A-Za-z]\.)(?!\S))")
# Most words need no rule, and nor do most commas and full stops.
_PLAIN_WORD = re.compile(r"(?!(?i:cannot|gonna|gotta|wanna|lemme|gimme))[A-Za-z]++[0-9]*+(?=,?\s)")
_GAP = re.compile(r"[.,]?\s+")


def treebank_tokens(captions: Sequence[str]) -> list[list[str]]:
    """Each caption's tokens, in lower case.

    The tool reads all captions as one text, so a "B." that ends one depends on how the next begins.
    A few tokens, such as "1 1/2", hold a no-break space.
    """
    tokens = []
    for caption, following in zip(captions, [*captions[1:], ""], strict=False):
        if _LOOKS_ACROSS.search(caption) or following[:1].isdigit():
            tokens.append(_scan(caption, following))
        else:
            tokens.append(list(chain.from_iterable(map(_scan_word, caption.split()))))
    return tokens


@lru_cache(2**17)
def _scan_word(word: str) -> list[str]:
    return _scan(word, "")


def _scan(caption: str, following: str) -> list[str]:
    caption = re.sub(r"[^\S\xa0]", " ", unicodedata.normalize("NFC", caption))
    text, place, tokens = f"{caption}\n{following}\n", 0, []
    while place < len(caption):
        if gap := _GAP.match(text, place):
            place = gap.end()
        elif plain := _PLAIN_WORD.match(text, place):
            tokens.append(plain[0].lower())
            place = plain.end()
        else:
            token = _longest_token(text, place)
            tokens += _respelt(token)
            place += len(token) or 1  # what no rule takes, such as most emoji, is left out
    return tokens


def _longest_token(text: str, place: int) -> str:
    """The rule that reads furthest wins, and the earlier of two that tie."""
    matches = filter(None, (rule.match(text, place) for rule in _rules()))
    longest = max(matches, key=re.Match.end, default=None)
    return longest.groupdict().get("token", longest[0]) if longest else ""


@cache
def _rules() -> list[re.Pattern[str]]:
    return [re.compile(rule) for rule in RULES]


def _respelt(token: str) -> list[str]:
    """The token as the tool spells it, or nothing if it is dropped."""
    if re.fullmatch(QUOTED, token):
        token = token.replace("&apos;", "'").translate(QUOTES)
    token = token.lower().translate(BY_CHARACTER)
    if "/" not in token:  # an address stays as it is
        token = token.replace("&amp;", "&")
    return [] if re.fullmatch(DROPPED, token) else [BY_TOKEN.get(token, token)]
