"""The two models that travel with the package. `make model` makes them again.

The small one is converted for LiteRT when it is first used, and then runs without TensorFlow.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hybridcap_utils.captioners.beam import NeuralCaptioner, beam_search, best_hypothesis
from hybridcap_utils.captioners.candidate import Candidate
from hybridcap_utils.captioners.guidance import GuidedCaptioner, WordEmbeddings
from hybridcap_utils.captioners.settings import (
    AttentionSettings,
    SearchSettings,
    TransformerSettings,
)
from hybridcap_utils.course.workspace import read_versioned
from hybridcap_utils.data.text import START, Vocabulary, Words
from hybridcap_utils.features.encoders import Encoder
from hybridcap_utils.features.familiarity import Familiarity
from hybridcap_utils.features.litert import LiteModel, convert
from hybridcap_utils.plumbing.files import file_digest, read_checkpoint
from hybridcap_utils.plumbing.loading import load_keras
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.plumbing.versions import versions_of
from hybridcap_utils.systems import neural

PACKAGE = Path(__file__).parents[1]
FOLDER = PACKAGE / "model"
MODELS = {"small": FOLDER, "large": FOLDER / "large"}
DECODERS: dict[str, tuple[Any, type]] = {
    "attention": (neural.attention, AttentionSettings),
    "transformer": (neural.transformer, TransformerSettings),
}

Arrays = dict[str, np.ndarray]


def description(folder: Path = FOLDER) -> dict[str, Any]:
    """A model's encoder, decoder, settings, words and scores."""
    return {"decoder": "attention"} | read_versioned(folder / "model.json")


def load(folder: Path = FOLDER) -> NeuralCaptioner:
    """The decoder in Keras. It takes the grids of the encoder that its description names."""
    load_keras()
    saved = description(folder)
    vocabulary, (decoder, settings) = Vocabulary(saved["words"].split()), DECODERS[saved["decoder"]]
    with seeded(0):
        model = decoder(len(vocabulary), saved["channels"], settings(**saved["model"]))
    model.set_weights(read_checkpoint(folder / "weights.npz"))
    return NeuralCaptioner(model, vocabulary, SearchSettings(**saved["search"]))


def familiarity(folder: Path = FOLDER) -> Familiarity:
    """What its training photos were like."""
    centres, threshold = read_checkpoint(folder / "familiarity.npz")
    return Familiarity(centres, float(threshold))


def encoder(folder: Path = FOLDER) -> Encoder:
    """Its encoder in 8 bits, loaded now, so that a failed download is reported at once."""
    loaded = Encoder(description(folder)["encoder"], quantised=True)
    _ = loaded.litert
    return loaded


class LiteCaptioner:
    """A saved attention decoder as two LiteRT files, `start` and `step`, for one photo's beam."""

    def __init__(self, folder: Path) -> None:
        saved = description(folder)
        self.vocabulary = Vocabulary(saved["words"].split())
        self.search = SearchSettings(**saved["search"])
        key = [versions_of(["AttentionSettings"]), saved, file_digest(folder / "weights.npz")]
        files = cache(lambda: _convert_decoder(folder))
        # A step is too small to share among threads.
        self.start = LiteModel("shipped-start", key, lambda: files()[0], threads=1)
        self.step = LiteModel("shipped-step", key, lambda: files()[1], threads=1)

    def _start(self, grid: np.ndarray) -> tuple[Arrays, Arrays]:
        first = self.start.functions["serving_default"](grid=np.asarray(grid, np.float32)[None])
        return {"regions": first.pop("regions"), "keys": first.pop("keys")}, first

    def _step(self, memory: Arrays, state: Arrays, words: np.ndarray) -> tuple[np.ndarray, Arrays]:
        after = self.step.functions["serving_default"](
            **memory, hidden=state["hidden"], cell=state["cell"], words=words
        )
        return after.pop("logits"), after

    def caption(self, grids: np.ndarray) -> list[Candidate]:
        """Caption each photo, as `NeuralCaptioner` does."""
        size, longest = self.search.beam_size, self.search.max_length
        beams = [beam_search(self._step, *self._start(grid), size, longest)[0] for grid in grids]
        best = [best_hypothesis(beam, self.search.length_penalty) for beam in beams]
        return [Candidate(self.vocabulary.decode(ids), total / len(ids)) for ids, total in best]

    def attention(self, grids: np.ndarray, words: Words) -> np.ndarray:
        """Where it looks before each word, in one photo's [1, regions, .]: [words, regions]."""
        [grid], rows, maps = grids, self.search.beam_size, []
        memory, state = self._start(grid)
        state = {name: part.repeat(rows, axis=0) for name, part in state.items()}
        for previous in [START, *self.vocabulary.encode(words)][: len(words)]:
            _, state = self._step(memory, state, np.full(rows, previous, np.int32))
            maps.append(state["attention"][0])
        return np.array(maps)


def captioner(folder: Path = FOLDER) -> LiteCaptioner | NeuralCaptioner:
    """What writes a model's captions: an attention LSTM in LiteRT, or a transformer in Keras."""
    saved = description(folder)
    if saved["decoder"] == "attention":
        return LiteCaptioner(folder)
    if saved["encoder"] != "siglip":
        return load(folder)
    words = WordEmbeddings(*read_checkpoint(folder / "words.npz"))
    return GuidedCaptioner(load(folder), words, familiarity(folder))


def _convert_decoder(folder: Path) -> list[bytes]:
    """The files of `start` and `step`, with fixed shapes and a name for each input and output."""
    decoder = load(folder)
    import tensorflow as tf

    model, rows = decoder.model, decoder.search.beam_size

    @tf.function(autograph=False)
    def start(grid: tf.Tensor) -> dict[str, tf.Tensor]:
        (regions, keys), (hidden, cell) = model.start(grid)
        return {"regions": regions, "keys": keys, "hidden": hidden, "cell": cell}

    @tf.function(autograph=False)
    def step(regions: Any, keys: Any, hidden: Any, cell: Any, words: Any) -> dict[str, tf.Tensor]:
        _, attention, _ = model.attend((regions, keys), hidden)
        logits, (hidden, cell) = model.step((regions, keys), (hidden, cell), words)
        return {"logits": logits, "hidden": hidden, "cell": cell, "attention": attention}

    design = Encoder(description(folder)["encoder"]).design
    grid = tf.zeros((1, design.side**2, design.channels))
    memory, state = model.start(grid)
    beam = [tf.repeat(part, rows, axis=0) for part in (*state, [START])]
    traced = start.get_concrete_function(grid), step.get_concrete_function(*memory, *beam)
    return [convert({"serving_default": function}) for function in traced]
