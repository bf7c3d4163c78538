"""The two models that travel with the package. `make model` makes them again."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.guidance import GuidedCaptioner, WordEmbeddings
from hybridcap_utils.captioners.settings import (
    AttentionSettings,
    SearchSettings,
    TransformerSettings,
)
from hybridcap_utils.course.workspace import read_versioned
from hybridcap_utils.data.text import Vocabulary
from hybridcap_utils.features.encoders import DESIGNS, Encoder
from hybridcap_utils.features.familiarity import Familiarity
from hybridcap_utils.features.litert import has_litert
from hybridcap_utils.plumbing.checkpoints import read_checkpoint
from hybridcap_utils.plumbing.files import file_digest
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.plumbing.versions import versions_of
from hybridcap_utils.pretrained.lite import LiteCaptioner, ready
from hybridcap_utils.systems import neural

FOLDER = Path(__file__).parents[1] / "model"
MODELS = {"small": FOLDER, "large": FOLDER / "large"}
DECODERS: dict[str, tuple[Callable, type]] = {
    "attention": (neural.attention, AttentionSettings),
    "transformer": (neural.transformer, TransformerSettings),
}


def description(folder: Path = FOLDER) -> dict[str, Any]:
    """A model's encoder, decoder, settings, words and scores."""
    return {"decoder": "attention"} | read_versioned(folder / "model.json")


def load(folder: Path = FOLDER) -> NeuralCaptioner:
    """The decoder in Keras. It takes the grids of the encoder that its description names."""
    saved = description(folder)
    vocabulary = Vocabulary(saved["words"].split())
    decoder, settings = DECODERS[saved["decoder"]]
    with seeded(0):
        model = decoder(len(vocabulary), saved["channels"], settings(**saved["model"]))
    model.set_weights(read_checkpoint(folder / "weights.npz"))
    return NeuralCaptioner(model, vocabulary, SearchSettings(**saved["search"]))


def familiarity(folder: Path = FOLDER) -> Familiarity:
    """What its training photos were like."""
    centres, threshold = read_checkpoint(folder / "familiarity.npz")
    return Familiarity(centres, float(threshold))


def encoder(folder: Path = FOLDER) -> Encoder:
    """Its encoder, in 8 bits if that can be, loaded now so that a failed download shows at once."""
    return ready(Encoder(description(folder)["encoder"], quantised=True))


def lite_captioner(folder: Path = FOLDER, rows: int | None = None) -> LiteCaptioner:
    """The decoder in LiteRT."""
    saved = description(folder)
    _, settings = DECODERS[saved["decoder"]]
    key = [versions_of([settings.__name__]), saved["model"], file_digest(folder / "weights.npz")]
    shape = (DESIGNS[saved["encoder"]].side ** 2, saved["channels"])
    vocabulary = Vocabulary(saved["words"].split())
    search = SearchSettings(**saved["search"])
    return LiteCaptioner(partial(load, folder), key, shape, vocabulary, search, rows)


def for_a_browser() -> LiteCaptioner:
    """The small decoder for one row at a time, since LiteRT.js needs every shape to be fixed."""
    return lite_captioner(rows=1)


def captioner(folder: Path = FOLDER) -> NeuralCaptioner:
    """What writes a model's captions."""
    if description(folder)["encoder"] == "siglip":
        words = WordEmbeddings(*read_checkpoint(folder / "words.npz"))
        return GuidedCaptioner(load(folder), words, familiarity(folder))
    return lite_captioner(folder) if has_litert() else load(folder)
