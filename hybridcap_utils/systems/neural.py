"""A decoder that learns from captions, and writes by beam search. Chapters 3, 5 and 12."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.settings import (
    AttentionSettings,
    NICSettings,
    SearchSettings,
    TrainingSettings,
    TransformerSettings,
)
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.data.text import MARKERS, TextSettings, Vocabulary, tokenize
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems.base import CHECKPOINT, EncoderName, Photos, System

if TYPE_CHECKING:
    import keras

CAPTIONS_PER_COUNT = 500  # small data sets get a lower min_count, or few words would be left
WEIGHTS = "model.weights.h5"  # numbers only: loading it runs no code
HISTORY = "history.json"


@dataclass(frozen=True)
class NeuralPlan:
    """Everything about one neural captioner, from the CNN to the search."""

    encoder: EncoderName  #: the network that turns a photo into features
    model: NICSettings | AttentionSettings  #: the decoder's shape
    training: TrainingSettings  #: how it learns
    search: SearchSettings = field(default_factory=SearchSettings)  #: how it writes
    text: TextSettings = field(default_factory=TextSettings)  #: which words it knows


@dataclass
class Neural(System):
    """A `Decoder`, trained with teacher forcing and saved with its vocabulary."""

    #: The decoder's class. It is given the vocabulary's size, the channels, and `model` if set.
    decoder: Callable[..., "keras.Model"]
    _: KW_ONLY
    model: Any = None  #: the decoder's own settings: a dataclass or a dictionary
    training: TrainingSettings = field(default_factory=TrainingSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    text: TextSettings = field(default_factory=TextSettings)
    seed: int = 0  #: starts the random weights, the dropout and the order of the batches

    after_fitting = ("load", "search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if hasattr(self.decoder, "built"):
            raise HybridcapError(
                f"Give {self.name!r} the decoder's class, not a model made from it."
            )

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Train it, and keep the epoch with the lowest validation loss."""
        from hybridcap_utils.captioners.training import Trainer

        vocabulary, features = self.vocabulary(train.split), train.features(self)
        with seeded(self.seed):
            model = self.build(vocabulary, features.shape[1:])
            self.prepare(model, features)
            grouped = getattr(model, "shares_memory", False)
            seen, unseen = (self.batches(p, vocabulary, grouped) for p in (train, validation))
            trainer = Trainer(model, seen, self.training, seed=self.seed)
            write_json(folder / HISTORY, trainer.fit(unseen, folder / CHECKPOINT, self.name))
        save_decoder(folder, model, vocabulary, features.shape[1:])

    def load(self, folder: Path, *parts: Any) -> NeuralCaptioner:
        """The trained decoder with its vocabulary, ready to search."""
        saved = read_json(folder / "model.json")
        vocabulary = Vocabulary(saved["words"])
        model = self.build(vocabulary, (*saved.get("regions", ()), saved["channels"]))
        try:
            model.load_weights(folder / WEIGHTS)
        except ValueError as error:
            raise HybridcapError(
                f"The weights of {self.name!r} do not fit its decoder. Has its code changed?"
            ) from error
        return NeuralCaptioner(model, vocabulary, self.search)

    def build(self, vocabulary: Vocabulary, shape: tuple[int, ...]) -> "keras.Model":
        """An untrained decoder, for photos whose features have this shape."""
        import tensorflow as tf

        settings = [] if self.model is None else [self.model]
        model = self.decoder(len(vocabulary), shape[-1], *settings)
        if not model.built:  # Keras creates the weights when it first sees an input
            model(tf.zeros((1, *shape)), tf.ones((1, 1), tf.int32))
        return model

    def prepare(self, model: "keras.Model", features: Any) -> None:
        """Before training, let a new decoder note what it needs of the training features."""
        if hasattr(model, "adapt"):
            model.adapt(features)

    def words(self, split: Split) -> list[list[list[str]]]:
        """`words[photo][caption]`, tokenised as this system reads them."""
        if not self.text.verbatim:
            return split.words
        return [[tokenize(text, verbatim=True) for text in texts] for texts in split.captions]

    def vocabulary(self, train: Split) -> Vocabulary:
        """The words that it will know."""
        captions = [caption for photo in self.words(train) for caption in photo]
        min_count = min(self.text.min_count, 1 + len(captions) // CAPTIONS_PER_COUNT)
        return Vocabulary.from_captions(captions, min_count, self.text.max_words)

    def encoded(self, split: Split, vocabulary: Vocabulary) -> list[list[list[int]]]:
        """`encoded[photo][caption]` is a list of word ids that closes with the end marker."""
        return [list(map(vocabulary.encode, photo)) for photo in self.words(split)]

    def batches(self, photos: Photos, vocabulary: Vocabulary, grouped: bool = True) -> Batches:
        """Its batches. Unless they are `grouped`, each caption has a row of features."""
        encoded, group = self.encoded(photos.split, vocabulary), self.training.group_size
        size = self.training.batch_size
        return Batches(photos.features(self), encoded, size, group if grouped else 1)

    @property
    def plan(self) -> NeuralPlan:
        """Its settings, in the form that a profile holds them."""
        return NeuralPlan(**{name: getattr(self, name) for name in NeuralPlan.__annotations__})


def save_decoder(
    folder: Path, model: "keras.Model", vocabulary: Vocabulary, shape: tuple[int, ...]
) -> None:
    """Save the weights with their vocabulary, without which they would write nonsense."""
    model.save_weights(folder / WEIGHTS)
    sizes = {"regions": shape[:-1], "channels": shape[-1]}
    write_json(folder / "model.json", sizes | {"words": vocabulary.words[len(MARKERS) :]})


# These import their models only when called, so that naming a system loads no TensorFlow.
def nic(words: int, channels: int, settings: NICSettings) -> "keras.Model":
    """Chapter 3's decoder."""
    from hybridcap_utils.captioners.nic import NIC

    return NIC(words, channels, settings)


def attention(words: int, channels: int, settings: AttentionSettings) -> "keras.Model":
    """Chapter 5's decoder."""
    from hybridcap_utils.captioners.attention import AttentionModel

    return AttentionModel(words, channels, settings)


def transformer(words: int, channels: int, settings: TransformerSettings) -> "keras.Model":
    """Chapter 12's decoder."""
    from hybridcap_utils.captioners.transformer import Transformer

    return Transformer(words, channels, settings)
