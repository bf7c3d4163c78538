"""Teaching the model that ships the reader's own captions, and their new words. Chapter 11."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hybridcap_utils.captioners.settings import AttentionSettings, SearchSettings, TrainingSettings
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.data.text import MARKERS, UNKNOWN, TextSettings, Vocabulary
from hybridcap_utils.plumbing.files import file_digest
from hybridcap_utils.pretrained import shipped
from hybridcap_utils.systems import Neural, neural

if TYPE_CHECKING:
    import keras

TRAINING = TrainingSettings(12, learning_rate=2e-3, averaging=0.9, batch_size=50, group_size=5)


@dataclass
class FineTuned(Neural):
    """A neural system that starts from the weights and the words of the model that ships."""

    start: str = ""  #: the digest of those weights, so that other weights make another system

    def vocabulary(self, train: Split) -> Vocabulary:
        """The old words in their old places, and then the new ones."""
        old = Vocabulary(shipped.description()["words"].split())
        own = super().vocabulary(train)
        new = [word for word in own.words if word not in old.ids]
        return Vocabulary([*old.words[len(MARKERS) :], *new])

    def prepare(self, model: "keras.Model", features: Any) -> None:
        """Copy the trained weights into the new decoder."""
        pairs = zip(shipped.load().model.get_weights(), model.weights, strict=True)
        model.set_weights([grown(old, tuple(new.shape)) for old, new in pairs])


def grown(weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An array with a longer axis of words. Each new word starts as a copy of the unknown word."""
    for axis, (old, new) in enumerate(zip(weights.shape, shape, strict=True)):
        weights = weights.take([*range(old), *[UNKNOWN] * (new - old)], axis)
    return weights


def fine_tuned(name: str = "fine-tuned", training: TrainingSettings = TRAINING) -> Neural:
    """The model that ships, as a system that a `Run` trains further on its own data."""
    saved = shipped.description()
    return FineTuned(
        name,
        neural.attention,
        encoder=saved["encoder"],
        features="grids",
        model=AttentionSettings(**saved["model"]),
        training=training,
        search=SearchSettings(**saved["search"]),
        text=TextSettings(min_count=2),
        start=file_digest(shipped.FOLDER / "weights.npz"),
    )
