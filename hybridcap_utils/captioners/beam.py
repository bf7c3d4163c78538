"""Beam search over many photos at once, for any model with `start` and `step`. Chapter 3."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import optree

from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.captioners.settings import SearchSettings
from hybridcap_utils.data.text import END, PAD, START, UNKNOWN, Vocabulary

__all__ = ["Hypothesis", "NeuralCaptioner", "beam_search", "best_hypothesis"]

PHOTOS_AT_ONCE = 128


class Hypothesis(NamedTuple):
    """One of the captions that a search ends with."""

    ids: tuple[int, ...]  #: its words, then the end marker if it got that far
    log_probability: float  #: the sum over those ids


def beam_search(
    step: Callable[..., Any], memory: Any, state: Any, beam_size: int = 3, max_length: int = 30
) -> list[list[Hypothesis]]:
    """Find each photo's `beam_size` likeliest captions, the likeliest first.

    `memory` and `state` hold tensors or arrays, nested in any way, with a row per photo.
    `step(memory, state, words)` returns the next logits and the new state, whose shapes may change;
    its state and words have `beam_size` rows per photo.
    A finished caption keeps its place in the beam until likelier ones push it out. No caption is
    empty or holds the padding, start or unknown marker.
    """
    parts = [*optree.tree_leaves(state), *optree.tree_leaves(memory)]
    photos = next(len(part) for part in parts if np.ndim(part))
    ids = np.full((photos, beam_size, 1 + max_length), PAD, np.int32)
    ids[:, :, 0] = START
    totals = np.full((photos, beam_size), -np.inf)
    totals[:, 0] = 0  # at first there is only one caption: the empty one
    active = np.arange(photos)
    rows = np.repeat(active, beam_size)

    for position in range(max_length):
        last = ids[active, :, position].ravel()
        logits, state = step(memory, _take(state, rows), last)
        barred = [PAD, START, UNKNOWN] if position else [PAD, START, UNKNOWN, END]
        gains, words = _best_words(np.asarray(logits), barred, beam_size)  # [rows, choices]
        finished = np.isin(last, (END, PAD))
        gains[finished], words[finished] = -np.inf, PAD
        gains[finished, 0] = 0  # its one continuation is padding, for free

        options = (totals[active].reshape(-1, 1) + gains).reshape(len(active), -1)
        best = np.argsort(-options, axis=1, kind="stable")[:, :beam_size]
        parents = best // gains.shape[1]
        totals[active] = np.take_along_axis(options, best, axis=1)
        ids[active] = ids[active[:, None], parents]
        chosen = np.take_along_axis(words.reshape(len(active), -1), best, axis=1)
        ids[active, :, position + 1] = chosen

        going = np.flatnonzero(~np.isin(chosen, (END, PAD)).all(axis=1))
        if len(going) == 0:
            break
        if len(going) < len(active):  # stop paying for photos that are done
            memory = _take(memory, going)
        rows = (going[:, None] * beam_size + parents[going]).ravel()
        active = active[going]

    return [
        [
            Hypothesis(tuple(row[row != PAD][1:].tolist()), float(total))
            for row, total in zip(ids[photo], totals[photo], strict=True)
            if total > -np.inf
        ]
        for photo in range(photos)
    ]


def _take(nest: Any, rows: np.ndarray) -> Any:
    """These rows of each tensor or array. A single number, such as a position, serves all rows."""

    def take(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            return part[rows]
        import tensorflow as tf  # a search over arrays does without it

        return tf.gather(part, rows)

    return optree.tree_map(lambda part: take(part) if np.ndim(part) else part, nest)


def _best_words(logits: np.ndarray, barred: list[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest words that are not barred: their log probabilities and their ids."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_total = np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    shifted[:, barred] = -np.inf
    count = min(count, logits.shape[1])
    words = np.sort(np.argpartition(shifted, -count)[:, -count:])
    return np.take_along_axis(shifted, words, axis=1) - log_total, words


def best_hypothesis(beam: list[Hypothesis], length_penalty: float = 0.0) -> Hypothesis:
    """The best finished caption of a beam or, if none finished, the best unfinished one."""
    finished = [hypothesis for hypothesis in beam if hypothesis.ids[-1] == END]
    return max(finished or beam, key=lambda h: h.log_probability / len(h.ids) ** length_penalty)


class NeuralCaptioner:
    """A trained model, its vocabulary and a way to search.

    The model needs a `start` and a `step`, as a `Decoder` has.
    """

    def __init__(
        self, model: Any, vocabulary: Vocabulary, search: SearchSettings | None = None
    ) -> None:
        from hybridcap_utils.captioners.decoder import compiled

        self.model, self.vocabulary, self.search = model, vocabulary, search or SearchSettings()
        self._start, self._step = compiled(model)

    def beams(self, features: np.ndarray) -> list[list[Hypothesis]]:
        """Every caption that the search ends with, for each photo."""
        beams, size, longest = [], self.search.beam_size, self.search.max_length
        for first in range(0, len(features), PHOTOS_AT_ONCE):
            memory, state = self._start(features[first : first + PHOTOS_AT_ONCE])
            beams += beam_search(self._step, memory, state, size, longest)
        return beams

    def caption(self, features: np.ndarray) -> list[Candidate]:
        """Caption each photo. The confidence is p*: log probability per step, the end included."""
        best = [best_hypothesis(beam, self.search.length_penalty) for beam in self.beams(features)]
        return [Candidate(self.vocabulary.decode(ids), total / len(ids)) for ids, total in best]
