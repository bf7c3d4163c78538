"""A frozen language model that learns to read photos, through a projector and LoRA. Chapter 14."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.settings import LanguageSettings, SearchSettings, TrainingSettings
from hybridcap_utils.data.text import Vocabulary
from hybridcap_utils.plumbing.checkpoints import read_checkpoint, write_checkpoint
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems.base import Photos, System
from hybridcap_utils.systems.learning import encode, learn, read_sizes, write_sizes

if TYPE_CHECKING:
    import keras

    from hybridcap_utils.captioners.language_model import LanguageModel, VisionLanguageModel

TINY_SHAPE = (64, 2, 4)  # its width, blocks and heads
TINY_EPOCHS = 2  # over the captions without their photos, from which it learns the language
VALIDATION_SHARE = 20  # validation reads one caption for this many that training reads
TRAINING = TrainingSettings(1, learning_rate=1e-3, averaging=0.95, batch_size=16)
GREEDY = SearchSettings(beam_size=1)


@dataclass(frozen=True)
class LanguagePlan:
    """Everything about a language model that sees, but for its encoder."""

    model: LanguageSettings = field(default_factory=LanguageSettings)  #: what it is made of
    training: TrainingSettings = TRAINING  #: how the projector and LoRA learn
    search: SearchSettings = GREEDY  #: how it writes


@dataclass
class VisionLanguage(System):
    """A `VisionLanguageModel`. Only the weights that were trained here are saved."""

    model: LanguageSettings = field(default_factory=LanguageSettings)
    training: TrainingSettings = TRAINING
    search: SearchSettings = GREEDY
    seed: int = 0  #: starts the random weights and the order of the batches

    after_fitting = ("load", "search")

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Train the projector and LoRA, and keep the epoch with the lowest validation loss."""
        vectors, count = train.features(self), self.model.captions
        words = Vocabulary.from_captions((c for own in train.split.words for c in own), 2)

        def batches(photos: Photos, most: int) -> Batches:
            encoded = encode(photos.split.words, vocabulary)
            return Batches(photos.features(self), encoded, self.training.batch_size, most=most)

        with seeded(self.seed):
            language, vocabulary = self._language(words)
            if self.model.language_model == "tiny":
                self._pretrain(language, vocabulary, train)
            model = self._around(language, vectors.shape[1])
            model.adapt(vectors)
            held_out = batches(validation, 1 + count // VALIDATION_SHARE)
            learn(self, model, batches(train, count), held_out, folder, self.seed)
        write_sizes(folder, words, vectors.shape[1:])
        write_checkpoint(folder / "weights.npz", [w.numpy() for w in self._learned(model)])

    def load(self, folder: Path, *parts: Any) -> NeuralCaptioner:
        """The trained model with its vocabulary, ready to search."""
        words, [channels] = read_sizes(folder)
        language, vocabulary = self._language(words)
        model = self._around(language, channels)
        arrays = read_checkpoint(folder / "weights.npz")
        for weight, values in zip(self._learned(model), arrays, strict=True):
            weight.assign(values)
        return NeuralCaptioner(model, vocabulary, self.search)

    def _language(self, words: Vocabulary) -> tuple["LanguageModel", Vocabulary]:
        from hybridcap_utils.captioners.gpt2 import distilgpt2
        from hybridcap_utils.captioners.language_model import LanguageModel, Shape

        if self.model.language_model != "tiny":
            return distilgpt2()
        return LanguageModel(len(words), Shape(*TINY_SHAPE)), words

    def _pretrain(self, language: "LanguageModel", vocabulary: Vocabulary, train: Photos) -> None:
        """Teach the tiny model the language. Zeros keep the places that the photo will take."""
        from hybridcap_utils.captioners.training import Trainer

        encoded = encode(train.split.words, vocabulary)
        blank = np.zeros((len(encoded), self.model.photo_tokens, language.width), np.float32)
        batches = Batches(blank, encoded, 32)
        Trainer(language, batches, seed=self.seed).steps(TINY_EPOCHS * len(batches))

    def _around(self, language: "LanguageModel", channels: int) -> "VisionLanguageModel":
        from hybridcap_utils.captioners.language_model import VisionLanguageModel, with_lora

        frozen = language.frozen_copy(with_lora(self.model.rank))
        return VisionLanguageModel(frozen, channels, self.model.photo_tokens)

    def _learned(self, model: "VisionLanguageModel") -> list["keras.Variable"]:
        from_hub = [] if self.model.language_model == "tiny" else model.language.base_weights
        return [weight for weight in model.weights if not any(weight is w for w in from_hub)]

    @property
    def plan(self) -> LanguagePlan:
        """Its settings, in the form that a profile holds them."""
        return LanguagePlan(self.model, self.training, self.search)
