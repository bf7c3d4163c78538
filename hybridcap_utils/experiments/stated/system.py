"""How the paper's system is trained."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hybridcap_utils.captioners.settings import AttentionSettings, TrainingSettings
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.plumbing.files import write_json
from hybridcap_utils.plumbing.seeding import seeded
from hybridcap_utils.systems import Neural, Photos
from hybridcap_utils.systems.base import CHECKPOINT
from hybridcap_utils.systems.neural import HISTORY, save_decoder

if TYPE_CHECKING:
    import keras

# The sizes, the dropout and the batches are those of Xu et al.'s `evaluate_coco.py`.
SIZES = AttentionSettings(
    embedding_size=512,
    hidden_size=1800,
    region_size=0,
    attention_size=512,
    dropout=0.5,
    feature_dropout=0.0,
)
TRAINING = TrainingSettings(
    epochs=60,
    tolerance=0.005,
    learning_rate=2e-4,
    weight_decay=0.0,
    averaging=0.0,
    batch_size=64,
)


def stated_model(words: int, channels: int, settings: AttentionSettings) -> "keras.Model":
    """The decoder. It is imported only when called, so that naming it loads no TensorFlow."""
    from hybridcap_utils.experiments.stated.model import StatedModel

    return StatedModel(words, channels, settings)


@dataclass
class PlainAdam(Neural):
    """A neural system whose gradients are not clipped."""

    def fit(self, train: Photos, validation: Photos, folder: Path) -> None:
        """Train it, and keep the epoch with the lowest validation loss."""
        import keras

        from hybridcap_utils.captioners.training import Trainer

        vocabulary, shape = self.vocabulary(train.split), train.features(self).shape[1:]
        with seeded(self.seed):
            model = self.build(vocabulary, shape)
            trainer = Trainer(model, self.batches(train, vocabulary), self.training, seed=self.seed)
            trainer.optimizer = keras.optimizers.Adam(self.training.learning_rate, epsilon=1e-8)
            trainer.optimizer.build(trainer.weights)
            history = trainer.fit(self.batches(validation, vocabulary), folder / CHECKPOINT)
        write_json(folder / HISTORY, history)
        save_decoder(folder, model, vocabulary, shape)


def stated_system(run: Run, weight: float, seed: int) -> PlainAdam:
    """The paper's system, with the encoder, the words and the beam of the profile's `attention`."""
    model = replace(SIZES, relevance_weight=weight)
    plan = replace(run.profile.attention, model=model, training=TRAINING)
    return PlainAdam("stated", stated_model, features="grids", seed=seed, **vars(plan))
