"""The tokens that a score counts."""

from collections.abc import Sequence
from itertools import chain, islice

from hybridcap_utils.metrics.protocols import protocol_tokens
from hybridcap_utils.metrics.treebank import treebank_tokens


def scored_tokens(
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    protocol: str = "standard",
    keep_spaced: bool = False,
) -> tuple[list[list[str]], list[list[list[str]]]]:
    """Split captions and references into the tokens that a protocol counts.

    With `keep_spaced`, the standard protocol leaves "1 1/2" as one token, as ROUGE-L needs.
    """
    if protocol != "standard":
        return protocol_tokens(captions, references, protocol)
    if any(isinstance(group, str) for group in [captions, *references]):
        raise TypeError("Give one string per photo, and a list of reference strings per photo.")
    theirs = iter(treebank_tokens(list(chain(*references)), keep_spaced))
    ours = treebank_tokens(list(captions), keep_spaced)
    return ours, [list(islice(theirs, len(own))) for own in references]
