"""A captioner that takes the nearest caption in a space shared by photos and words. Chapter 13."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.data.text import Vocabulary
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.plumbing.limits import Count
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems.base import EncoderName, Photos, System
from hybridcap_utils.systems.learning import WEIGHTS, encode, learn, read_sizes, save_model


@dataclass(frozen=True)
class RetrievalPlan:
    """The shared space of chapter 13. The systems of chapter 14 see through its encoder too."""

    encoder: EncoderName = "siglip"  #: any other has no text encoder, so one is trained for it
    captions: Count = 1000  #: how many training captions there are to choose from
    width: Count = 64  #: of the embeddings, if they are trained; a multiple of 4
    training: TrainingSettings = field(default=TrainingSettings(4))  #: how they are trained


class SharedSpace(Protocol):
    """Embeddings of length 1, whose dot product says how well a text fits a photo."""

    def photos(self, vectors: np.ndarray) -> np.ndarray:
        """From an encoder's vectors."""

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """From sentences."""


class Retriever(NamedTuple):
    """A shared space, and the captions that it can choose from."""

    space: SharedSpace
    captions: list[str]
    embeddings: np.ndarray

    def caption(self, vectors: np.ndarray) -> list[Candidate]:
        """Each photo's nearest caption. Its confidence is their cosine."""
        cosines = self.space.photos(vectors) @ self.embeddings.T
        return [Candidate(tuple(self.captions[c.argmax()].split()), c.max()) for c in cosines]


@dataclass
class Retrieval(System):
    """Gives a photo the training caption whose embedding is nearest to its own."""

    settings: RetrievalPlan = field(default_factory=RetrievalPlan)
    uses_siglip: bool = True  #: False trains a `DualEncoder` on the encoder's vectors
    seed: int = 0  #: for that training

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Train the space unless it is SigLIP's, and embed captions of as many photos as can be."""
        if not self.uses_siglip:
            self._train(train, validation, folder)
        turns = range(max(map(len, train.split.words)))
        texts = [" ".join(own[n]) for n in turns for own in train.split.words if n < len(own)]
        captions = list(dict.fromkeys(texts))[: self.settings.captions]
        write_json(folder / "captions.json", captions)
        np.save(folder / "embeddings.npy", self._space(folder).texts(captions))

    def _train(self, train: Photos, validation: Photos, folder: Path) -> None:
        from hybridcap_utils.captioners.dual_encoder import DualEncoder

        vectors = train.features(self)
        vocabulary = Vocabulary.from_captions((c for own in train.split.words for c in own), 2)

        def batches(photos: Photos) -> Batches:
            encoded = encode(photos.split.words, vocabulary)
            return Batches(photos.features(self), encoded, self.training.batch_size)

        with seeded(self.seed):
            model = DualEncoder(vocabulary, vectors.shape[1], self.settings.width)
            model.adapt(vectors)
            learn(self, model, batches(train), batches(validation), folder, self.seed)
        save_model(folder, model, vocabulary, vectors.shape[1:])

    @property
    def training(self) -> TrainingSettings:
        """How the space is trained, if it is."""
        return self.settings.training

    def _space(self, folder: Path) -> SharedSpace:
        from hybridcap_utils.captioners.dual_encoder import DualEncoder
        from hybridcap_utils.features.siglip import Siglip

        if self.uses_siglip:
            return Siglip()
        vocabulary, [channels] = read_sizes(folder)
        model = DualEncoder(vocabulary, channels, self.settings.width)
        model.load_weights(folder / WEIGHTS)
        return model

    def load(self, folder: Path, *parts: Any) -> Retriever:
        """Something that has the `space`, the `captions` and their `embeddings`."""
        captions, embeddings = read_json(folder / "captions.json"), folder / "embeddings.npy"
        return Retriever(self._space(folder), captions, np.load(embeddings))

    @property
    def plan(self) -> RetrievalPlan:
        """Its settings, in the form that a profile holds them."""
        return self.settings
