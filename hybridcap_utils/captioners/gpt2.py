"""DistilGPT2 from the hub, as a `LanguageModel` that writes captions. Chapter 14."""

from collections.abc import Iterable

from tokenizers import Tokenizer

from hybridcap_utils.captioners.language_model import LanguageModel, Shape
from hybridcap_utils.data.text import END, MARKERS, UNKNOWN, Vocabulary, Words
from hybridcap_utils.features.hub import DISTILGPT2, TOKENIZER, downloading, from_hub, hub_file

# The tokens that stand for our four markers. It knows already that a full stop ends a sentence.
AS_MARKERS = ("<|endoftext|>", ":", ".", "<|endoftext|>")


class Subwords(Vocabulary):
    """Those of GPT-2's tokens that a lower-case caption can hold. Together they spell any word."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        numbers = tokenizer.get_vocab()
        markers = [numbers[token] for token in AS_MARKERS]
        texts = tokenizer.decode_batch([[n] for n in range(len(numbers))])
        kept = [
            number
            for number, text in enumerate(texts)
            if text == text.lower()
            and text.isprintable()
            and number not in (markers[0], markers[END])
        ]
        super().__init__(texts[number] for number in kept)
        self.tokenizer, self.rows = tokenizer, markers + kept  # each token's number in GPT-2
        self._ours = {row: number for number, row in enumerate(kept, len(MARKERS))}

    def encode(self, words: Words) -> list[int]:
        """Cut a caption into tokens, and close it with the end marker."""
        rows = self.tokenizer.encode(" " + " ".join(words)).ids
        return [*(self._ours.get(row, UNKNOWN) for row in rows), END]

    def decode(self, ids: Iterable[int]) -> tuple[str, ...]:
        """Join tokens into words, leaving out every marker."""
        rows = [self.rows[number] for number in ids if number >= len(MARKERS)]
        return tuple(self.tokenizer.decode(rows).split())


def distilgpt2() -> tuple[LanguageModel, Subwords]:
    """The pretrained model, and its vocabulary."""
    with downloading("DistilGPT2"):
        vocabulary = Subwords(Tokenizer.from_file(str(hub_file(DISTILGPT2, TOKENIZER))))
        theirs = from_hub(DISTILGPT2, pretrained=True)
    shape = Shape(theirs.hidden_dim, theirs.num_layers, theirs.num_heads)
    model = LanguageModel(len(vocabulary), shape)
    model.embeddings.assign(theirs.token_embedding.embeddings.numpy()[vocabulary.rows])
    model.positions.assign(theirs.position_embedding.position_embeddings)
    model.last_norm.set_weights(theirs.layer_norm.get_weights())
    for block, source in zip(model.blocks, theirs.transformer_layers, strict=True):
        layers = block.self_attention, block.self_norm, block.widen, block.narrow, block.mlp_norm
        ours = [w for layer in layers for w in layer.weights]
        for weight, values in zip(ours, source.get_weights(), strict=True):
            weight.assign(values.reshape(weight.shape))  # keras-hub gives the heads an axis
    return model, vocabulary
