"""How the paper's system is trained."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hybridcap_utils.captioners.settings import AttentionSettings, TrainingSettings
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.systems import Neural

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
    """The decoder. It is imported only when called, so that naming it does not load Keras."""
    from hybridcap_utils.experiments.stated.model import StatedModel

    return StatedModel(words, channels, settings)


@dataclass
class PlainAdam(Neural):
    """A neural system whose gradients are not clipped."""

    def optimizer(self) -> "keras.Optimizer":
        """Adam as Kingma and Ba published it."""
        import keras

        return keras.optimizers.Adam(self.training.learning_rate, epsilon=1e-8)


def stated_system(run: Run, weight: float, seed: int) -> PlainAdam:
    """The paper's system, with the encoder, the words and the beam of the profile's `attention`."""
    model = replace(SIZES, relevance_weight=weight)
    plan = replace(run.profile.attention, model=model, training=TRAINING)
    return PlainAdam("stated", stated_model, features="grids", seed=seed, **vars(plan))
