"""The attention model against the same model in plain PyTorch, with one caption to a row."""

import keras
import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from hybridcap_utils.captioners.attention import AttentionModel
from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.training import Trainer
from hybridcap_utils.course import PROFILES
from hybridcap_utils.data import START

from .inputs import count_words
from .timing import race, seconds

PLAN = PROFILES["flickr8k"].attention
DENSE = (
    "first_hidden first_cell to_key to_query to_score to_gate from_hidden from_context to_logits"
)


def filled(module, *arrays):
    for parameter, array in zip(module.parameters(), arrays, strict=True):
        parameter.data = torch.tensor(array).contiguous()
    return module


def linear(layer):
    kernel, *bias = layer.get_weights()
    return filled(nn.Linear(*kernel.shape, bias=bool(bias)), kernel.T, *bias)


class TorchAttention(nn.Module):
    """Starts from a Keras model's weights. Like the best tutorials, it skips finished captions."""

    def __init__(self, model):
        super().__init__()
        (dense, norm), settings = model.shrink.layers, model.settings
        normalise = filled(nn.LayerNorm(dense.units, norm.epsilon), *norm.get_weights())
        self.shrink = nn.Sequential(linear(dense), normalise)
        for name in DENSE.split():
            self.add_module(name, linear(getattr(model, name)))
        [table], (kernel, recurrent, bias) = model.embed.get_weights(), model.cell.get_weights()
        self.embed = filled(nn.Embedding(*table.shape), table)
        cell = nn.LSTMCell(len(kernel), len(recurrent))
        self.cell = filled(cell, kernel.T, recurrent.T, bias, 0 * bias)
        self.dropout, self.hide = nn.Dropout(settings.dropout), nn.Dropout(settings.feature_dropout)

    def forward(self, grids, targets):
        """The loss per word of captions that are sorted, the longest first."""
        regions = self.shrink(grids * self.hide(torch.ones_like(grids[:, :1])))
        keys, mean = self.to_key(regions), regions.mean(1)
        hidden, cell = self.first_hidden(mean).tanh(), self.first_cell(mean).tanh()
        words = self.dropout(self.embed(nn.functional.pad(targets[:, :-1], (1, 0), value=START)))
        logits = []
        for word, rows in zip(words.unbind(1), targets.count_nonzero(0), strict=True):
            word, hidden, cell = word[:rows], hidden[:rows], cell[:rows]
            z = (self.to_query(hidden)[:, None] + keys[:rows]).sigmoid()
            seen = (self.to_score(z).softmax(1).mT @ regions[:rows])[:, 0]
            context = self.to_gate(hidden).sigmoid() * seen
            hidden, cell = self.cell(torch.cat([word, context], 1), (hidden, cell))
            mixed = self.from_hidden(self.dropout(hidden)) + self.from_context(context) + word
            logits.append(self.to_logits(self.dropout(mixed)))
        return nn.functional.cross_entropy(torch.cat(logits), targets.T[targets.T > 0])


def useful_operations(model, inputs):
    """The floating-point operations in an epoch's matrix products, forwards and backwards."""

    def size(*weights):
        return sum(np.prod(weight.shape) for weight in weights)

    each_word = [model.cell, model.to_query, model.from_hidden, model.from_context, model.to_logits]
    regions, shrink = inputs.grids.shape[1], model.shrink.layers[0]
    word = size(*(layer.kernel for layer in each_word), model.cell.recurrent_kernel)
    word += regions * (shrink.units + model.to_key.units)
    # A product costs 2 operations a weight, and so does each gradient. The grid needs none.
    photo = regions * (4 * size(shrink.kernel) + 6 * size(model.to_key.kernel))
    return 6 * word * count_words(inputs.encoded) + photo * len(inputs.encoded)


def attention_epoch(inputs, peer_batches=8):
    keras.utils.set_random_seed(0)
    model = AttentionModel(len(inputs.vocabulary), inputs.grids.shape[2], PLAN.model)
    size = PLAN.training.batch_size
    batches = Batches(inputs.grids, inputs.sample, size, PLAN.training.group_size)
    trainer = Trainer(model, batches, PLAN.training)
    trainer.steps(len(batches))

    rows = [(photo, caption) for photo, own in enumerate(inputs.sample) for caption in own]
    np.random.default_rng(0).shuffle(rows)
    rows = rows[: peer_batches * size]

    def batch(first):
        chosen = sorted(rows[first : first + size], key=lambda row: -len(row[1]))
        grids = torch.from_numpy(inputs.grids[[photo for photo, _ in chosen]]).float()
        return grids, pad_sequence([torch.tensor(ids) for _, ids in chosen], batch_first=True)

    peer, (grids, targets) = TorchAttention(model), batch(0)
    ours = model(grids.numpy(), targets.int().numpy())["loss"]
    np.testing.assert_allclose(ours, peer.eval()(grids, targets).item(), rtol=1e-3)
    optimizer = torch.optim.AdamW(peer.train().parameters(), PLAN.training.learning_rate)

    def in_torch():
        for first in range(0, len(rows), size):
            optimizer.zero_grad()
            peer(*batch(first)).backward()
            nn.utils.clip_grad_norm_(peer.parameters(), 5.0)
            optimizer.step()

    in_torch()
    ours = lambda: trainer.steps(len(batches)), inputs.share
    share = sum(len(ids) for _, ids in rows) / count_words(inputs.encoded)
    row = race("attention-epoch", "an epoch", ours, (in_torch, share))

    square = keras.random.normal((2048, 2048))
    peak = 2 * 2048**3 / min(seconds(lambda: float((square @ square)[0, 0])) for _ in range(10))
    rate = useful_operations(model, inputs) / row["ours"]
    return [row | {"note": f"{rate / peak:.0%} of the machine's {peak / 1e9:.0f} GFLOP/s"}]
