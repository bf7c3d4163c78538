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
from hybridcap_utils.data.text import TextSettings, Vocabulary, tokenize
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems.base import EncoderName, Photos, System
from hybridcap_utils.systems.learning import WEIGHTS, encode, learn, read_sizes, save_model

if TYPE_CHECKING:
    import keras

CAPTIONS_PER_COUNT = 500  # small data sets get a lower min_count, or few words would be left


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
        vocabulary, features = self.vocabulary(train.split), train.features(self)
        with seeded(self.seed):
            model = self.build(vocabulary, features.shape[1:])
            self.prepare(model, features)
            grouped = getattr(model, "shares_memory", False)
            seen = self.batches(train, vocabulary, grouped)
            unseen = self.batches(validation, vocabulary, grouped)
            learn(self, model, seen, unseen, folder, self.seed, self.optimizer())
        save_model(folder, model, vocabulary, features.shape[1:])

    def optimizer(self) -> "keras.Optimizer | None":
        """Replace this to train with another optimiser than `Trainer`'s own."""
        return None

    def load(self, folder: Path, *parts: Any) -> NeuralCaptioner:
        """The trained decoder with its vocabulary, ready to search."""
        vocabulary, shape = read_sizes(folder)
        model = self.build(vocabulary, shape)
        try:
            model.load_weights(folder / WEIGHTS)
        except ValueError as error:
            raise HybridcapError(
                f"The weights of {self.name!r} do not fit its decoder. Has its code changed?"
            ) from error
        return NeuralCaptioner(model, vocabulary, self.search)

    def build(self, vocabulary: Vocabulary, shape: tuple[int, ...]) -> "keras.Model":
        """An untrained decoder, for photos whose features have this shape."""
        from keras import ops

        settings = [] if self.model is None else [self.model]
        model = self.decoder(len(vocabulary), shape[-1], *settings)
        if not model.built:  # Keras creates the weights when it first sees an input
            model(ops.zeros((1, *shape)), ops.ones((1, 1), "int32"))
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
        return encode(self.words(split), vocabulary)

    def batches(self, photos: Photos, vocabulary: Vocabulary, grouped: bool = True) -> Batches:
        """Its batches. Unless they are `grouped`, each caption has a row of features."""
        encoded, group = self.encoded(photos.split, vocabulary), self.training.group_size
        size = self.training.batch_size
        return Batches(photos.features(self), encoded, size, group if grouped else 1)

    @property
    def plan(self) -> NeuralPlan:
        """Its settings, in the form that a profile holds them."""
        return NeuralPlan(**{name: getattr(self, name) for name in NeuralPlan.__annotations__})


# These import their models only when called, so that naming a system does not load Keras.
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
