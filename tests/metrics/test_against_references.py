"""Our scores against pycocoevalcap's and nltk's, on the same tokens."""

from random import Random

import numpy as np
import pytest
from nltk.translate import bleu_score as nltk_bleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from hybridcap_utils.metrics import protocols, score, sentence_bleu
from hybridcap_utils.metrics.cider import Cider as OurCider
from hybridcap_utils.metrics.ngrams import Comparison
from hybridcap_utils.metrics.protocols import tally_tokens
from hybridcap_utils.metrics.rouge import rouge_l

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:nltk")  # about missing 4-grams
TOLERANCE = 0.01  # of scores that are times 100


def score_tokens(*tokens, **options):
    return {name: tally.score for name, tally in tally_tokens(*tokens, **options).items()}


def invent(seed):
    """Captions of 0 to 12 words with 1 to 7 references, from so few words that n-grams recur."""
    random = Random(seed)
    words = "a heron kite boat on the quay".split()[: random.randint(3, 7)]

    def caption(shortest):
        return random.choices(words, k=random.randint(shortest, 12))

    photos = range(random.randint(5, 25))
    references = [[caption(1) for _ in range(random.randint(1, 7))] for _ in photos]
    return [caption(0) for _ in photos], references


def written(*photos):
    """Each photo as "caption | reference | reference"."""
    rows = [[text.split() for text in photo.split("|")] for photo in photos]
    return [row[0] for row in rows], [row[1:] for row in rows]


PLAIN = "a grey heron stands on the quay | a grey heron stands on a post | the heron on the quay"
CASES = {
    "one photo": written(PLAIN),
    "an empty caption": written(PLAIN, "| a red kite"),
    "only empty captions": written("| a red kite", "| a boat"),
    "short captions": written(PLAIN, "kite | a red kite", "a boat | a boat"),
    "no 4-gram at all": written("a kite | a red kite", "a boat | a boat"),
    "no word in common": written("one two three four | a red kite", "five six | a boat"),
    "a tie in length": written("a b c d e | a b c d e f | a b c d", "f g | f g h | f"),
    "repeats": written(PLAIN, "the the the the the | the kite the | the boat | the the the"),
    "1 and 7 references": written("a red kite flies | a red kite flies", PLAIN + "| a bird" * 5),
    "the same references": written(PLAIN, PLAIN),
    **{f"seed {seed}": invent(seed) for seed in range(25)},
}
every_case = pytest.mark.parametrize(("captions", "references"), CASES.values(), ids=CASES)


@every_case
def test_bleu_cider_and_rouge_match_the_coco_tool(captions, references):
    truths = {photo: [" ".join(words) for words in own] for photo, own in enumerate(references)}
    results = {photo: [" ".join(words)] for photo, words in enumerate(captions)}
    bleus, _ = Bleu(4).compute_score(truths, results, verbose=0)
    cider, ciders = Cider().compute_score(truths, results)
    ours = list(score_tokens(captions, references).values())
    np.testing.assert_allclose(ours, 100 * np.array([*bleus, cider]), rtol=0, atol=TOLERANCE)
    ours = OurCider(references).scores(Comparison(captions, references))
    np.testing.assert_allclose(ours, ciders, atol=1e-9)
    counts, formula = rouge_l(captions, references)
    np.testing.assert_allclose(formula(counts) / 100, Rouge().compute_score(truths, results)[1])


@every_case
def test_pooled_bleu_matches_nltk(captions, references):
    ours = score_tokens(captions, references, like_nltk=True)
    for n in range(1, 5):
        theirs = nltk_bleu.corpus_bleu(references, captions, weights=[1 / n] * n)
        assert ours[f"bleu{n}"] == pytest.approx(100 * theirs, abs=TOLERANCE)


@every_case
def test_sentence_bleu_matches_nltk_with_and_without_smoothing(captions, references):
    for method in (None, nltk_bleu.SmoothingFunction().method1):
        theirs = [
            nltk_bleu.sentence_bleu(own, caption, smoothing_function=method)
            for caption, own in zip(captions, references, strict=True)
        ]
        ours = sentence_bleu(captions, references, smooth=method is not None)
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_photos_and_references_does_not_matter(seed):
    captions, references = invent(seed)
    backwards = score_tokens(captions[::-1], [own[::-1] for own in references[::-1]])
    assert backwards == pytest.approx(score_tokens(captions, references))


@every_case
def test_scoring_a_few_photos_at_a_time_changes_nothing(captions, references, monkeypatch):
    all_at_once = score_tokens(captions, references)
    monkeypatch.setattr(protocols, "PHOTOS_AT_ONCE", 7)
    found = score(list(map(" ".join, captions)), [list(map(" ".join, own)) for own in references])
    assert found == pytest.approx(all_at_once)
