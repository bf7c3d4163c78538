"""Self-critical training against the release's, from the model that ships."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hybridcap_utils.plumbing.files import write_json

from .release import race_release

PHOTOS = 160
CODE = """
import json, keras, numpy as np
from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.self_critical import SelfCritical
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.course import PROFILES
from hybridcap_utils.pretrained import shipped

keras.utils.set_random_seed(0)
captioner, plan = shipped.load(), PROFILES["flickr8k"].reward
training, sample = (
    [[captioner.vocabulary.encode(caption) for caption in photo] for photo in captions]
    for captions in json.load(open({words!r}, encoding="utf-8"))
)
batches = Batches(np.load({grids!r}), sample, plan.training.batch_size, plan.samples)
trainer = Trainer(SelfCritical(captioner.model, training, plan), batches, plan.training)

def work():
    return [[terms["reward"], terms["length"]] for terms in trainer.steps(len(batches))]
"""


def same_rewards(ours, theirs):
    """Each side draws its own random numbers, so only the mean reward and length must agree."""
    np.testing.assert_allclose(np.mean(ours, axis=0), np.mean(theirs, axis=0), rtol=0.1)


def self_critical_epoch(inputs):
    with TemporaryDirectory() as folder:
        grids, words = Path(folder, "grids.npy"), Path(folder, "words.json")
        np.save(grids, inputs.better_grids[:PHOTOS])
        write_json(words, [inputs.words, inputs.references[:PHOTOS]])
        code, share = CODE.format(grids=str(grids), words=str(words)), PHOTOS / len(inputs.words)
        return [race_release("self-critical-epoch", "an epoch", code, share, same_rewards)]
