"""Batches of photos and captions, with little padding. Taught in chapters 1 and 3."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hybridcap_utils.data.text import PAD

__all__ = ["Batches", "pad"]


def pad(captions: Sequence[Sequence[int]]) -> np.ndarray:
    """Stack encoded captions into one array, padded on the right: [captions, longest]."""
    padded = np.full((len(captions), max(map(len, captions))), PAD, np.int32)
    for row, caption in zip(padded, captions, strict=True):
        row[: len(caption)] = caption
    return padded


class Batches:
    """Serves (features, targets) pairs, reading from `features` only what each batch needs.

    `captions` holds each photo's encoded captions. With `group_size` 1, features and targets have
    a row per caption. With 5, a row of features serves five consecutive rows of targets, so the
    model prepares each photo once; a photo with fewer captions gets rows of pure padding.
    With `most`, an epoch is a random part of the batches, with about that many captions.
    """

    def __init__(
        self,
        features: np.ndarray,
        captions: Sequence[Sequence[Sequence[int]]],
        batch_size: int = 128,
        group_size: int = 1,
        most: int = 0,
    ) -> None:
        if len(features) != len(captions):
            raise ValueError(f"Features of {len(features)} photos, captions of {len(captions)}.")
        self.features = features
        self.group_size = size = min(group_size, max(map(len, captions)))
        self.groups_per_batch = max(1, batch_size // size)
        self.most = most
        self.groups = [
            (photo, references[first : first + size])
            for photo, references in enumerate(captions)
            for first in range(0, len(references), size)
        ]
        self.longest = np.array([max(map(len, group)) for _, group in self.groups])

    def __len__(self) -> int:
        groups = min(len(self.groups), math.ceil(self.most / self.group_size) or math.inf)
        return math.ceil(groups / self.groups_per_batch)

    def order(self, seed: int | Sequence[int] = 0) -> list[np.ndarray]:
        """The groups that make up each batch of an epoch. They depend only on the seed."""
        random = np.random.default_rng(seed)
        # Captions of about the same length go together, and the batches are then shuffled.
        by_length = np.argsort(self.longest + random.uniform(0, 2, len(self.groups)))
        firsts = np.arange(0, len(self.groups), self.groups_per_batch)
        chosen = firsts[random.permutation(len(firsts))][: len(self)]
        return [by_length[first : first + self.groups_per_batch] for first in chosen]

    def batch(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features and the padded captions of these groups."""
        photos = []
        rows: list[Sequence[int]] = []
        for number in groups:
            photo, captions = self.groups[number]
            photos.append(photo)
            rows += captions
            rows += [[]] * (self.group_size - len(captions))
        return self.features[photos], pad(rows)

    def epoch(self, seed: int | Sequence[int] = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every caption once, in an order that depends only on the seed."""
        return map(self.batch, self.order(seed))
