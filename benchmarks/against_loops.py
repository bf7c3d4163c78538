"""Consensus against a loop over nltk, and scoring against the COCO tool."""

import numpy as np
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from hybridcap_utils.captioners.neighbours import ConsensusCaptioner
from hybridcap_utils.metrics.protocols import tally_tokens

from .timing import race


def consensus(inputs, k=30, m=50):
    captioner = ConsensusCaptioner(inputs.vectors, inputs.words, k, m)
    index = inputs.vectors / np.linalg.norm(inputs.vectors, axis=1, keepdims=True)
    smooth = SmoothingFunction().method1

    def with_nltk(query):
        pool = [c for photo in np.argsort(-(index @ query))[:k] for c in inputs.words[photo]]
        agreement = []
        for place, caption in enumerate(pool):
            others = pool[:place] + pool[place + 1 :]
            scores = [sentence_bleu([o], caption, smoothing_function=smooth) for o in others]
            agreement.append(np.mean(sorted(scores)[-m:]))
        return tuple(pool[np.argmax(np.round(agreement, 10))]), max(agreement)

    for query, ours in zip(inputs.queries, captioner.caption(inputs.queries[:2]), strict=False):
        words, agreement = with_nltk(query)
        assert ours.words == words and np.isclose(ours.confidence, agreement)
    ours = lambda: captioner.caption(inputs.queries), len(inputs.queries)
    return [race("consensus", "a photo", ours, (lambda: with_nltk(inputs.queries[0]), 1))]


def scoring(inputs):
    captions = [own[0] for own in inputs.words[: len(inputs.references)]]
    written = {photo: [" ".join(words)] for photo, words in enumerate(captions)}
    wanted = {photo: list(map(" ".join, own)) for photo, own in enumerate(inputs.references)}

    def ours():
        return [tally.score for tally in tally_tokens(captions, inputs.references).values()]

    def peer():
        bleu, _ = Bleu(4).compute_score(wanted, written, verbose=0)
        return 100 * np.array([*bleu, Cider().compute_score(wanted, written)[0]])

    np.testing.assert_allclose(ours(), peer(), atol=0.01)
    return [race("scoring", f"{len(captions):,} photos", (ours, 1), (peer, 1))]
