"""A loss that raises the CIDEr of a model's own captions (Rennie et al., 2017). Chapter 9."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from hybridcap_utils.captioners.fitting import LossModel
from hybridcap_utils.captioners.sampling import log_probabilities, sample
from hybridcap_utils.captioners.settings import RewardSettings
from hybridcap_utils.data.text import PAD
from hybridcap_utils.metrics.bleu import bleu_per_caption
from hybridcap_utils.metrics.cider import Cider
from hybridcap_utils.metrics.ngrams import Comparison
from hybridcap_utils.plumbing.backend import Tensor, Terms, call_numpy
from hybridcap_utils.plumbing.limits import check_limits

__all__ = ["SelfCritical", "advantages"]


def advantages(rewards: Tensor) -> Tensor:
    """By how much each sample beat the mean of its photo's other samples: [photos, samples]."""
    others = ops.sum(rewards, axis=1, keepdims=True) - rewards
    return rewards - others / ops.cast(ops.shape(rewards)[1] - 1, "float32")


class SelfCritical(LossModel):
    """Wraps a trained decoder, so that `Trainer` can teach it from rewards.

    `captions` are the encoded training captions. Batches must keep a photo's captions together.
    Their end markers count as words, or a caption could gain by stopping at "with a".
    """

    def __init__(
        self,
        model: keras.Model,
        captions: Sequence[Sequence[Sequence[int]]],
        settings: RewardSettings,
    ) -> None:
        super().__init__()
        check_limits(settings)
        self.model = model
        self.settings = settings
        self.cider = Cider(captions)
        self.seeds = keras.random.SeedGenerator()
        self.built = model.built

    def rewards(self, written: np.ndarray, targets: np.ndarray, photos: int) -> np.ndarray:
        """Each written caption's reward against its own photo's targets: [photos, captions]."""
        photos = int(photos)  # compiled code passes an array
        hypotheses = [row[row != PAD].tolist() for row in written]
        references = [
            [row[row != PAD].tolist() for row in rows if row.any()]
            for rows in np.split(targets, photos)
        ]
        comparison = Comparison(hypotheses, references, len(written) // photos)
        bleu = self.settings.bleu_weight * bleu_per_caption(comparison)
        return (self.cider.scores(comparison) + bleu).reshape(photos, -1).astype(np.float32)

    def call(self, grids: Tensor, targets: Tensor, training: bool = False) -> Terms:
        """In training, the policy gradient's loss. Otherwise, minus the greedy captions' reward."""
        photos = ops.shape(grids)[0]
        each = self.settings.samples if training else 1
        if hasattr(self.model, "feature_dropout"):  # once, for both the drawing and the gradient
            grids = self.model.feature_dropout(grids, training=training)
        noise = keras.random.uniform((photos * each, self.settings.max_length), seed=self.seeds)
        written = sample(self.model, grids, noise, greedy=not training)
        rewards = call_numpy(self.rewards, ops.zeros((photos, each)), written, targets, photos)
        words = ops.sum(ops.cast(written != PAD, "float32"), axis=1)
        terms = {"reward": ops.mean(rewards), "length": ops.mean(words)}
        if not training:
            return {"loss": -terms["reward"], **terms}
        # The markers are barred as they were in sampling, or the gradient is for another model.
        likelihood = log_probabilities(self.model, grids, written, barred=True)
        credit = ops.ravel(advantages(rewards))
        return {"loss": -ops.sum(credit * likelihood) / ops.sum(words), **terms}

    def __call__(self, *inputs: Tensor, **options: bool) -> Terms | None:
        # Keras's own would pass `training` on, and switch on the decoder's dropout.
        return self.call(*inputs, **options) if len(inputs) > 1 else None
