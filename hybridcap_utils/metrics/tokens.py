"""The tokens that a score counts."""

from collections.abc import Sequence
from itertools import chain, islice

from hybridcap_utils.metrics import protocols
from hybridcap_utils.metrics.treebank import treebank_tokens

Tokens = tuple[list[list[str]], list[list[list[str]]]]  # of the captions, and of their references


def protocol_tokens(
    captions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "standard"
) -> Tokens:
    """Split captions and references into the tokens that a protocol counts."""
    return split_at_spaces(whole_tokens(captions, references, protocol))


def whole_tokens(
    captions: Sequence[str], references: Sequence[Sequence[str]], protocol: str = "standard"
) -> Tokens:
    """As ROUGE-L and METEOR get them from the COCO tool: "1 1/2" is still one token."""
    if protocol != "standard":
        return protocols.fitting_tokens(captions, references, protocol)
    if any(isinstance(group, str) for group in [captions, *references]):
        raise TypeError("Give one string per photo, and a list of reference strings per photo.")
    theirs = iter(treebank_tokens(list(chain(*references))))
    return treebank_tokens(list(captions)), [list(islice(theirs, len(own))) for own in references]


def split_at_spaces(tokens: Tokens) -> Tokens:
    """As the tool's BLEU and CIDEr read those tokens."""

    def split(words: list[str]) -> list[str]:
        text = " ".join(words)
        return text.split() if "\xa0" in text else words

    captions, references = tokens
    return list(map(split, captions)), [list(map(split, own)) for own in references]
