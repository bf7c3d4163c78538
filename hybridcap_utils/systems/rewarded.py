"""A trained decoder that goes on to learn from rewards: self-critical training. Chapter 9."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.settings import RewardSettings, TrainingSettings
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems.base import Photos, System
from hybridcap_utils.systems.learning import learn, save_model
from hybridcap_utils.systems.neural import Neural

GENTLY = TrainingSettings(epochs=3, learning_rate=3e-4, batch_size=100)


@dataclass
class Rewarded(System):
    """A copy of a `Neural` system, trained further to raise the CIDEr of its own captions."""

    base: Neural  #: it also lends its features, its seed and its way of searching
    reward: RewardSettings = field(default_factory=RewardSettings)
    training: TrainingSettings = GENTLY  #: its `batch_size` counts drawn captions

    after_fitting = ("load", "search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.base, Neural):
            raise HybridcapError(f"{self.name!r} must start from a Neural system, not a name.")

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Train it, and keep the epoch whose greedy validation captions earn the most."""
        from hybridcap_utils.captioners.self_critical import SelfCritical

        start, shape = train.captioner(self.base), train.features(self).shape[1:]
        vocabulary, seed = start.vocabulary, self.base.seed

        def batches(photos: Photos) -> Batches:
            encoded = self.base.encoded(photos.split, vocabulary)
            together = max(map(len, encoded))  # a reward needs all of a photo's captions
            count = max(1, self.training.batch_size // self.reward.samples)
            return Batches(photos.features(self), encoded, count * together, together)

        with seeded(seed):
            model = self.base.build(vocabulary, shape)
            model.set_weights(start.model.get_weights())
            learner = SelfCritical(model, self.base.encoded(train.split, vocabulary), self.reward)
            learn(self, learner, batches(train), batches(validation), folder, seed)
        save_model(folder, model, vocabulary, shape)

    def load(self, folder: Path, *parts: Any) -> NeuralCaptioner:
        """The base's decoder, with the new weights."""
        return self.base.load(folder)
