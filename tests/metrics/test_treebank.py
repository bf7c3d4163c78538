"""The standard protocol against pycocoevalcap, from plain text to scores."""

import shutil
from random import Random

import pytest
from metrics.awkward import awkward_captions, coco_tokenised
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from hybridcap_utils.metrics import measure, protocol_tokens
from hybridcap_utils.metrics.treebank import treebank_tokens

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="the COCO tool needs Java")


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("A heron (grey) [sic].", "a heron -lrb- grey -rrb- -lsb- sic -rsb-"),
        ("Fish & chips, 5% off at $3.50!", "fish & chips 5 % off at $ 3.50"),
        ("The U.S. flag on Mt. Hood", "the u.s. flag on mt. hood"),
        ("He cannot, and isn't gonna", "he can not and is n't gon na"),
        ('"Stop" -- and/or wait... \U0001f6d1', "stop and/or wait"),
        ("J. Doe holds a B. The end", "j. doe holds a b the end"),
        ("No. 5 says no. Really", "no. 5 says no really"),
        ("one\r\ntwo\u2028three", "one two three"),
        ("cafe\u0301", "café"),
        ("एक कुत्ता दौड़ता", "एक कुत्ता दौड़ता"),
    ],
)
def test_tokens(caption, tokens):
    assert protocol_tokens([caption], [[caption]]) == ([tokens.split()], [[tokens.split()]])


@needs_java
def test_tokens_are_the_tools_on_awkward_english_and_on_scraps():
    random = Random(0)
    scraps = [*"abnstdolyABSTxe15. .,-'\"/()&$#@:;!?_*<>=+é“”[] ", "U.S", "no", "345", "n't", "Mr"]
    captions = awkward_captions(1500)
    captions += ["".join(random.choices(scraps, k=random.randint(1, 7))) for _ in range(3000)]
    expected = coco_tokenised([[*captions, "the end"]])[0]
    found = treebank_tokens([*captions, "the end"])
    pairs = zip(captions, found, expected, strict=False)
    assert [caption for caption, ours, theirs in pairs if " ".join(ours) != theirs] == []


@needs_java
def test_scores_are_the_tools_on_awkward_english():
    random = Random(1)

    def varied(caption):
        return " ".join(word for word in caption.split(" ") if random.random() < 0.8)

    sources = [*awkward_captions(150, seed=1), *["a pipe of 1 1/2 in. <a b> wide"] * 5]
    captions = [varied(source) for source in sources]
    references = [[varied(source) for _ in range(3)] for source in sources]
    truths, results = coco_tokenised(references), coco_tokenised([[c] for c in captions])
    expected = Bleu(4).compute_score(truths, results, verbose=0)[0]
    expected += [scorer.compute_score(truths, results)[0] for scorer in (Rouge(), Cider())]
    found = measure(captions, references, ["bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"])
    assert [tally.score / 100 for tally in found.values()] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("word", ["ก" * 500, "a" + "১" * 500])
def test_a_long_word_whose_letters_fit_two_patterns_is_read(word):
    assert treebank_tokens([f"{word}+"]) == [[word, "+"]]
