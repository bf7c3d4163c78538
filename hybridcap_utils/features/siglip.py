"""The space that SigLIP (Zhai et al., 2023) shares between photos and texts. Chapter 13."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from hybridcap_utils.features.hub import SIGLIP, TOKENIZER, downloading, hub_file
from hybridcap_utils.features.vectors import unit_vectors
from hybridcap_utils.plumbing.loading import load_keras
from hybridcap_utils.plumbing.progress import progress

WIDTH = 768  # of an embedding
TEXT_LENGTH = 64  # it was trained on texts padded to this many tokens, and reads the padding too
TEXTS_AT_ONCE = 8


class Siglip:
    """SigLIP's shared space. Its text encoder is loaded when it is first needed."""

    def __init__(self) -> None:
        self._known: dict[str, np.ndarray] = {}

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        with downloading("SigLIP"):
            tokenizer = Tokenizer.from_file(str(hub_file(SIGLIP, TOKENIZER)))
        tokenizer.enable_truncation(TEXT_LENGTH)
        tokenizer.enable_padding(length=TEXT_LENGTH, pad_id=tokenizer.token_to_id("</s>"))
        return tokenizer

    @cached_property
    def _encode(self) -> Callable[[np.ndarray], np.ndarray]:
        load_keras()
        from hybridcap_utils.features.running import on_arrays
        from hybridcap_utils.features.siglip_towers import TextEncoder

        with downloading("SigLIP"):
            return on_arrays(TextEncoder())

    def photos(self, vectors: np.ndarray) -> np.ndarray:
        """Embeddings of length 1, from the vectors of the encoder "siglip"."""
        return unit_vectors(vectors[:, WIDTH:])

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """Embeddings of length 1. Each text costs a third as much as a photo, and is remembered."""
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        label = f"embedding {len(new):,} texts, {TEXTS_AT_ONCE} at a time"
        for first in progress(range(0, len(new), TEXTS_AT_ONCE), label):
            batch = new[first : first + TEXTS_AT_ONCE]
            ids = np.array([one.ids for one in self._tokenizer.encode_batch(batch)], np.int32)
            self._known.update(zip(batch, unit_vectors(self._encode(ids)), strict=True))
        return np.array([self._known[text] for text in texts])
