"""The paper's equations, with the sizes and the dropout of Xu et al.'s code, which it refers to."""

from functools import partial

import keras
from keras import layers, ops

from hybridcap_utils.blocks import dense, embedding
from hybridcap_utils.captioners.attention import AttentionModel, output_inputs, relevance_terms
from hybridcap_utils.captioners.decoder import repeated
from hybridcap_utils.captioners.losses import previous_words, word_loss
from hybridcap_utils.captioners.padding import without_padding
from hybridcap_utils.captioners.saving import SizedDecoder
from hybridcap_utils.captioners.settings import AttentionSettings
from hybridcap_utils.data.text import PAD
from hybridcap_utils.plumbing.backend import Tensor, Tensors, Terms
from hybridcap_utils.plumbing.loops import scan


@keras.saving.register_keras_serializable("hybridcap")
class StatedModel(SizedDecoder):
    """Chapter 5's model without our additions, and with an MLP for the first state."""

    settings_class = AttentionSettings
    attend = AttentionModel.attend  # Eqs. 6 to 9
    deep_output = AttentionModel.deep_output  # Eq. 10

    def __init__(self, vocabulary_size: int, channels: int, settings: AttentionSettings) -> None:
        super().__init__(vocabulary_size, channels, settings)
        units, width = settings.hidden_size, settings.embedding_size
        self.embed = embedding(vocabulary_size, width)  # E
        self.first_layer = dense(channels, channels, "relu")
        self.first_hidden = dense(channels, units, "tanh")
        self.first_cell = dense(channels, units, "tanh")
        self.to_key = dense(channels, settings.attention_size)  # V_aI and b_a
        self.to_query = dense(units, settings.attention_size, use_bias=False)  # W_ah
        self.activation = ops.sigmoid
        self.to_score = dense(settings.attention_size, 1, use_bias=False)  # U_az
        self.to_gate = dense(units, 1, "sigmoid", use_bias=False)  # W_beta
        self.word_to_gates = dense(width, 4 * units)  # Eq. 4's W and b
        self.rest_to_gates = dense(channels + units, 4 * units, use_bias=False)  # its V and U
        self.from_hidden = dense(units, width, use_bias=False)  # W_h
        self.from_context = dense(channels, width, use_bias=False)  # V_v
        self.to_logits = dense(width, vocabulary_size, use_bias=False)  # W_o
        self.to_word_space = dense(channels, width, use_bias=False)  # V_r
        self.dropout = layers.Dropout(settings.dropout)
        self.built = True

    def start(self, grids: Tensor, training: bool = False) -> tuple[Tensors, Tensors]:
        """Do once per photo what no word changes. Returns (regions, keys), (hidden, cell)."""
        summary = self.dropout(self.first_layer(ops.mean(grids, axis=1)), training=training)
        state = self.first_hidden(summary), self.first_cell(summary)  # Eq. 5
        return (grids, self.to_key(grids)), state

    def read(self, memory: Tensors, state: Tensors, word_terms: Tensor) -> tuple[Tensors, Terms]:
        """Eq. 4, given its terms in the previous word. Returns the new state, and what it saw."""
        hidden, cell = state
        context, _, gate = self.attend(memory, hidden)
        sums = word_terms + self.rest_to_gates(ops.concatenate([context, hidden], axis=1))
        i, f, g, o = ops.split(sums, 4, axis=1)
        cell = ops.sigmoid(f) * cell + ops.sigmoid(i) * ops.tanh(g)
        hidden = ops.sigmoid(o) * ops.tanh(cell)
        return (hidden, cell), {"hidden": hidden, "context": context, "gate": gate}

    def step(self, memory: Tensors, state: Tensors, words: Tensor) -> tuple[Tensor, Tensors]:
        """Read one word per row, and return the next word's logits and the new state."""
        word = self.embed(words)  # Eq. 2
        state, seen = self.read(memory, state, self.word_to_gates(word))
        return self.deep_output(seen["hidden"], seen["context"], word), state

    def call(self, grids: Tensor, targets: Tensor, training: bool = False) -> Terms:
        """The terms of the loss per word, and three sizes to watch.

        In training, "loss" is Eq. 13 per caption. Otherwise it is the words' term alone, so that
        models stop by the same quantity whatever their lambda.
        """
        memory, state = self.start(grids, training)
        previous = self.embed(previous_words(targets))
        read = partial(self.read, memory)
        steps = scan(read, repeated(state, targets), self.word_to_gates(previous), self.weights)

        parts = output_inputs(steps | {"word": previous}, targets)
        logits = self.deep_output(**parts, training=training)
        coherence = word_loss(logits, without_padding(targets, targets))  # Eq. 12
        terms = relevance_terms(self, steps, targets)  # Eq. 11

        words_per_caption = ops.mean(ops.sum(ops.cast(targets != PAD, "float32"), axis=1))
        joint = coherence + self.settings.relevance_weight * terms["relevance"]
        loss = joint * words_per_caption if training else coherence
        return {"loss": loss, "coherence": coherence, **terms}
