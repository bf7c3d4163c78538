"""What a caption says, whatever its phrasing: content words and details. Chapters 5 and 8."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from hybridcap_utils.data.text import tokenize
from hybridcap_utils.metrics.ngrams import Ngrams
from hybridcap_utils.metrics.significance import Tally, share

#: For each kind of detail, its values. Words joined by a slash state the same one.
DETAILS = {
    "colour": "black white red blue green yellow brown/tan orange pink purple grey/gray",
    "count": "two/2/couple/pair/both three/3 four/4 five/5 six/6",
    "gender": "man/men/boy/boys/guy/guys/male/he/his "
    "woman/women/girl/girls/lady/ladies/female/she/her",
}


@cache
def _stem(word: str) -> str | None:
    """None for a stop word. These two libraries take a second to import, so they wait till now."""
    from nltk.stem import PorterStemmer
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return None if word in ENGLISH_STOP_WORDS else PorterStemmer().stem(word)


def content_words(caption: str) -> set[str]:
    """The stems of the words that are not stop words: mostly nouns, verbs and adjectives."""
    stems = [_stem(word) for word in tokenize(caption) if word[0].isalpha()]
    return {stem for stem in stems if stem}


def agreed_words(references: Sequence[str]) -> set[str]:
    """The content words that at least two references use, or all those of a single one."""
    users = Counter(word for reference in references for word in content_words(reference))
    return {word for word, count in users.items() if count >= min(2, len(references))}


def content_tallies(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> dict[str, Tally]:
    """Precision: content words that any reference has. Recall: agreed words that were said."""
    rows = []
    for caption, texts in zip(captions, references, strict=True):
        said, agreed = content_words(caption), agreed_words(texts)
        backed = said & content_words(" ".join(texts))
        rows.append([len(backed), len(said), len(said & agreed), len(agreed)])
    counts = np.transpose(rows)
    return {"precision": share(*counts[:2]), "recall": share(*counts[2:])}


def details(caption: str, kind: str) -> set[str]:
    """The colours, counts or genders that a caption states, each by its first name."""
    words = set(tokenize(caption.replace("-", " ")))
    return {v.split("/")[0] for v in DETAILS[kind].split() if words & set(v.split("/"))}


def unsupported(captions: Sequence[str], references: Sequence[Sequence[str]], kind: str) -> Tally:
    """Of the captions that state such a detail, the share with one that no reference states."""
    stated = [details(caption, kind) for caption in captions]
    backed = [details(" ".join(texts), kind) for texts in references]
    doubtful = [bool(ours - theirs) for ours, theirs in zip(stated, backed, strict=True)]
    return share(doubtful, [bool(ours) for ours in stated])


def repeated(captions: Sequence[str]) -> Tally:
    """The share of photos whose caption was also given to another of these photos."""
    uses = Counter(captions)
    return share([uses[caption] > 1 for caption in captions])


LOOSE_ENDS = frozenset("a an the of and with in on at to is are his her their while".split())


def caption_statistics(captions: Sequence[str]) -> dict[str, float]:
    """What no score shows: variety, length, and two signs of a broken sentence."""
    words = [tuple(tokenize(caption)) for caption in captions]
    repeats = (Ngrams(words).counts[2] > 1).sum(axis=1)  # of any three words in a row
    return {
        "distinct (%)": 100 * len(set(words)) / len(words),
        "words used": len({word for caption in words for word in caption}),
        "mean length": float(np.mean([len(caption) for caption in words])),
        "loose end (%)": 100 * float(np.mean([not w or w[-1] in LOOSE_ENDS for w in words])),
        "repeats itself (%)": 100 * float(np.mean(repeats > 0)),
    }
