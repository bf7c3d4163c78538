"""What every system that trains a network does: encode, batch, train and save."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.data.text import MARKERS, Vocabulary, Words
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.systems.base import CHECKPOINT

if TYPE_CHECKING:
    import keras

WEIGHTS = "model.weights.h5"  # numbers only: loading it runs no code
HISTORY = "history.json"
SIZES = "model.json"


class Learner(Protocol):
    """A system that trains a network."""

    name: str

    @property
    def training(self) -> TrainingSettings:
        """How it does so."""


def encode(words: Sequence[Sequence[Words]], vocabulary: Vocabulary) -> list[list[list[int]]]:
    """`encoded[photo][caption]` is a list of word ids that closes with the end marker."""
    return [[vocabulary.encode(caption) for caption in photo] for photo in words]


def learn(
    system: Learner,
    model: "keras.Model",
    train: Batches,
    validation: Batches,
    folder: Path,
    seed: int,
    optimizer: "keras.Optimizer | None" = None,
) -> None:
    """Train, from the folder's checkpoint if it has one, and leave the curves there."""
    from hybridcap_utils.captioners.training import Trainer

    trainer = Trainer(model, train, system.training, seed=seed, optimizer=optimizer)
    write_json(folder / HISTORY, trainer.fit(validation, folder / CHECKPOINT, system.name))


def write_sizes(folder: Path, vocabulary: Vocabulary, shape: tuple[int, ...]) -> None:
    """Save a model's words, without which it would write nonsense, and its features' shape."""
    words = vocabulary.words[len(MARKERS) :]
    write_json(folder / SIZES, {"regions": shape[:-1], "channels": shape[-1], "words": words})


def read_sizes(folder: Path) -> tuple[Vocabulary, tuple[int, ...]]:
    """The vocabulary and the shape that `write_sizes` saved."""
    saved = read_json(folder / SIZES)
    return Vocabulary(saved["words"]), (*saved.get("regions", ()), saved["channels"])


def save_model(
    folder: Path, model: "keras.Model", vocabulary: Vocabulary, shape: tuple[int, ...]
) -> None:
    """Save the weights, with what it takes to make their model again."""
    model.save_weights(folder / WEIGHTS)
    write_sizes(folder, vocabulary, shape)
