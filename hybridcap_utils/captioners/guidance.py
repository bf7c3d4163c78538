"""Guided decoding: the search favours the words that lie near the photo in SigLIP's space.

A decoder trained on dogs and children calls a kitchen a man, though it knows the word "kitchen".
SigLIP has seen kitchens, so its opinion of each word is added to the decoder's logits.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.stepping import as_array
from hybridcap_utils.features.familiarity import Familiarity

# The model card says how these were chosen.
FAMILIAR_WEIGHT, UNFAMILIAR_WEIGHT, LENGTH_PENALTY = 1.0, 2.0, 1.5


class WordEmbeddings(NamedTuple):
    """The words that may get a bonus, and where they lie in the shared space."""

    ids: np.ndarray  #: [words], in the decoder's vocabulary
    embeddings: np.ndarray  #: [words, size], at any one scale

    def positive_z_scores(self, photos: np.ndarray) -> np.ndarray:
        """By how many standard deviations each word is nearer than the mean word, or else 0."""
        products = photos @ self.embeddings.T.astype(np.float32)  # [photos, words]
        centred = products - products.mean(axis=1, keepdims=True)
        return np.maximum(centred, 0) / np.maximum(centred.std(axis=1, keepdims=True), 1e-12)


class GuidedCaptioner(NeuralCaptioner):
    """A decoder of SigLIP's grids, whose last channels hold the photo's embedding."""

    def __init__(
        self, plain: NeuralCaptioner, words: WordEmbeddings, familiarity: Familiarity
    ) -> None:
        search = replace(plain.search, length_penalty=LENGTH_PENALTY)
        super().__init__(plain.model, plain.vocabulary, search)
        self.words, self.familiarity = words, familiarity
        self.plain = self.stepper
        self.stepper = self.plain._replace(start=self._guided_start, step=self._guided_step)

    def bonuses(self, grids: np.ndarray) -> np.ndarray:
        """What each word's logit gains: [photos, vocabulary]. Unfamiliar photos get more help."""
        vectors = grids.mean(axis=1, dtype=np.float32)
        is_familiar = self.familiarity.similarity(vectors) >= self.familiarity.threshold
        weights = np.where(is_familiar, FAMILIAR_WEIGHT, UNFAMILIAR_WEIGHT)
        z_scores = self.words.positive_z_scores(vectors[:, -self.words.embeddings.shape[1] :])
        bonuses = np.zeros((len(grids), len(self.vocabulary)), np.float32)
        bonuses[:, self.words.ids] = weights[:, None] * z_scores
        return bonuses

    def _guided_start(self, grids: np.ndarray) -> tuple[Any, Any]:
        memory, decoder_state = self.plain.start(grids)
        return memory, (decoder_state, self.bonuses(grids))

    def _guided_step(self, memory: Any, state: Any, words: np.ndarray) -> tuple[np.ndarray, Any]:
        decoder_state, bonuses = state
        unused = bonuses.copy()
        unused[np.arange(len(words)), words] = 0  # or the nearest word would be said over and over
        logits, decoder_state = self.plain.step(memory, decoder_state, words)
        return as_array(logits) + unused, (decoder_state, unused)
