"""NIC against the same layers used as Keras tutorials use them: one caption prefix at a time."""

import keras
import numpy as np

from hybridcap_utils.captioners.batches import Batches, pad
from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.nic import NIC
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.course import PROFILES
from hybridcap_utils.data import END, PAD, START, UNKNOWN

from .inputs import count_words
from .timing import race

PLAN = PROFILES["flickr8k"].nic


class NextWord(keras.Model):
    """From a photo and a padded prefix to the logits of the one word that comes next."""

    def __init__(self, nic):
        super().__init__()
        self.nic = nic

    def call(self, inputs, training=False):
        (vectors, prefixes), nic, ops = inputs, self.nic, keras.ops
        words = nic.dropout(nic.embed(prefixes), training=training)
        hidden = nic.lstm(ops.concatenate([nic.embed_photos(vectors, training)[:, None], words], 1))
        last = ops.count_nonzero(prefixes, axis=1)[:, None, None]
        hidden = ops.take_along_axis(hidden, last, axis=1)[:, 0]
        return nic.to_logits(nic.dropout(hidden, training=training))


def new_trainer(inputs, encoded):
    keras.utils.set_random_seed(0)
    nic = NIC(len(inputs.vocabulary), inputs.vectors.shape[1], PLAN.model)
    nic.adapt(inputs.vectors)
    sizes = PLAN.training.batch_size, PLAN.training.group_size
    return Trainer(nic, Batches(inputs.vectors[: len(encoded)], encoded, *sizes), PLAN.training)


def nic_epoch(inputs, photos=30, rows_at_once=256):
    trainer, few = new_trainer(inputs, inputs.sample), inputs.encoded[:photos]
    trainer.steps(len(trainer.batches))
    rows = [
        (photo, [START, *caption[:cut]], caption[cut])
        for photo, own in enumerate(few)
        for caption in own
        for cut in range(len(caption))
    ]
    np.random.default_rng(0).shuffle(rows)
    batches = []
    for first in range(0, len(rows), rows_at_once):
        photo, prefixes, words = zip(*rows[first : first + rows_at_once], strict=True)
        batches.append(((inputs.vectors[list(photo)], pad(prefixes)), np.array(words)))
    peer = NextWord(trainer.model)
    peer.compile("adamw", keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    logits = np.concatenate([peer(batch) for batch, _ in batches])
    theirs = peer.loss(np.array([word for *_, word in rows]), logits)
    ours = trainer.evaluate(Batches(inputs.vectors[:photos], few))["loss"]
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)

    def by_prefix():
        for batch in batches:
            peer.train_on_batch(*batch)

    by_prefix()
    ours = lambda: trainer.steps(len(trainer.batches)), inputs.share
    share = len(rows) / count_words(inputs.encoded)
    return [race("nic-epoch", "an epoch", ours, (by_prefix, share))]


def beam(inputs):
    trainer = new_trainer(inputs, inputs.encoded)
    trainer.steps(200)  # so that its captions end
    captioner, peer = NeuralCaptioner(trainer.model, inputs.vocabulary), NextWord(trainer.model)
    size, longest = captioner.search.beam_size, captioner.search.max_length

    def extend(vector, total, ids):
        if END in ids:
            return [(total, ids)]
        prefix = np.array([[START, *ids, *[PAD] * (longest - len(ids))]])
        logits = peer.predict((vector[None], prefix), verbose=0)[0]
        log_p = logits - np.logaddexp.reduce(logits)
        log_p[[PAD, START, UNKNOWN] if ids else [PAD, START, UNKNOWN, END]] = -np.inf
        return [(total + log_p[word], (*ids, word)) for word in np.argsort(log_p)[-size:]]

    def with_predict(vector):
        kept = [(0.0, ())]
        while not all(END in ids or len(ids) == longest for _, ids in kept):
            kept = sorted(longer for one in kept for longer in extend(vector, *one))[-size:]
        return kept[-1][1]

    def two_photos():
        return [with_predict(vector) for vector in inputs.queries[:2]]

    assert two_photos() == [found[0].ids for found in captioner.beams(inputs.queries)[:2]]
    ours = lambda: captioner.caption(inputs.queries), len(inputs.queries)
    return [race("beam", "a photo", ours, (two_photos, 2))]
