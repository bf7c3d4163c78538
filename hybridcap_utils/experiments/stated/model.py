"""The paper's equations, with the sizes and the dropout of Xu et al.'s code, which it refers to."""

import tensorflow as tf
from keras import layers

from hybridcap_utils.captioners.attention import relevance_loss
from hybridcap_utils.captioners.decoder import Decoder
from hybridcap_utils.captioners.fast_layers import Tensors, lstm_update
from hybridcap_utils.captioners.losses import previous_words, word_loss
from hybridcap_utils.captioners.settings import AttentionSettings
from hybridcap_utils.data.text import PAD
from hybridcap_utils.experiments.stated.teacher_forcing import product, unroll


class StatedModel(Decoder):
    """Chapter 5's model without our additions, and with an MLP for the first state."""

    def __init__(self, vocabulary_size: int, channels: int, settings: AttentionSettings) -> None:
        super().__init__()
        self.settings = settings
        units, width = settings.hidden_size, settings.embedding_size

        def dense(inputs: int, outputs: int, **options: object) -> layers.Dense:
            layer = layers.Dense(outputs, **options)
            layer.build((None, inputs))
            return layer

        self.embed = layers.Embedding(vocabulary_size, width)  # E
        self.embed.build()
        self.first_layer = dense(channels, channels, activation="relu")
        self.first_hidden = dense(channels, units, activation="tanh")
        self.first_cell = dense(channels, units, activation="tanh")
        self.to_key = dense(channels, settings.attention_size)  # V_aI and b_a
        self.to_query = dense(units, settings.attention_size, use_bias=False)  # W_ah
        self.to_score = dense(settings.attention_size, 1, use_bias=False)  # U_az
        self.to_gate = dense(units, 1, activation="sigmoid", use_bias=False)  # W_beta
        self.word_to_gates = dense(width, 4 * units)  # Eq. 4's W and b
        self.rest_to_gates = dense(channels + units, 4 * units, use_bias=False)  # its V and U
        self.from_hidden = dense(units, width, use_bias=False)  # W_h
        self.from_context = dense(channels, width, use_bias=False)  # V_v
        self.to_logits = dense(width, vocabulary_size, use_bias=False)  # W_o
        self.to_word_space = dense(channels, width, use_bias=False)  # V_r
        self.dropout = layers.Dropout(settings.dropout)
        self.built = True

    def first_state(self, grids: tf.Tensor, training: bool = False) -> Tensors:
        """Eq. 5: the LSTM's first hidden state and cell."""
        summary = self.dropout(self.first_layer(tf.reduce_mean(grids, axis=1)), training=training)
        return self.first_hidden(summary), self.first_cell(summary)

    def start(self, grids: tf.Tensor) -> tuple[Tensors, Tensors]:
        """Do once per photo what no word changes. Returns (regions, keys), (hidden, cell)."""
        return (grids, self.to_key(grids)), self.first_state(grids)

    def step(self, memory: Tensors, state: Tensors, words: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        """Read one word per row, and return the next word's logits and the new state."""
        regions, keys = memory
        hidden, cell = state
        word = self.embed(words)  # Eq. 2
        z = tf.sigmoid(self.to_query(hidden)[:, None] + keys)  # Eq. 6
        alpha = tf.nn.softmax(self.to_score(z), axis=1)  # Eq. 7
        context = self.to_gate(hidden) * tf.reduce_sum(alpha * regions, axis=1)  # Eqs. 8 and 9
        sums = self.word_to_gates(word) + self.rest_to_gates(tf.concat([context, hidden], axis=1))
        hidden, cell = lstm_update(sums, cell)  # Eq. 4
        mixed = self.from_hidden(hidden) + self.from_context(context) + word
        return self.to_logits(mixed), (hidden, cell)  # Eq. 10

    def call(
        self, grids: tf.Tensor, targets: tf.Tensor, training: bool = False
    ) -> dict[str, tf.Tensor]:
        """The terms of the loss per word, and three sizes to watch.

        In training, "loss" is Eq. 13 per caption. Otherwise it is the words' term alone, so that
        models stop by the same quantity whatever their lambda.
        """
        real = targets != PAD
        previous = self.embed(previous_words(targets))
        steps = unroll(self, grids, self.first_state(grids, training), previous)
        hidden, context, gate = (values[real] for values in steps)

        hidden = self.dropout(hidden, training=training)
        mixed = self.from_hidden(hidden) + self.from_context(context) + previous[real]
        logits = product(self.dropout(mixed, training=training), self.to_logits.kernel)  # Eq. 10
        coherence = word_loss(logits, targets[real])  # Eq. 12
        seen, said = self.to_word_space(context), self.embed(targets[real])
        relevance = relevance_loss(seen, said)  # Eq. 11

        words_per_caption = tf.reduce_mean(tf.reduce_sum(tf.cast(real, tf.float32), axis=1))
        joint = (coherence + self.settings.relevance_weight * relevance) * words_per_caption
        return {
            "loss": joint if training else coherence,
            "coherence": coherence,
            "relevance": relevance,
            "embedding_length": tf.reduce_mean(tf.norm(said, axis=-1)),
            "projection_length": tf.reduce_mean(tf.norm(seen, axis=-1)),
            "gate": tf.reduce_mean(gate),
        }
