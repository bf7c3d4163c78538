"""Fine-tuning starts from the model that ships, with room for new words."""

from pathlib import Path

import numpy as np

from hybridcap_utils.course import fine_tuned
from hybridcap_utils.data import UNKNOWN, Split
from hybridcap_utils.pretrained import shipped


def test_old_words_keep_their_logits_and_new_ones_start_as_the_unknown_word(random):
    captions = [["A capybara and a dog.", "The capybara eats a quince."]]
    system, before = fine_tuned(), shipped.load()
    vocabulary = system.vocabulary(Split(["a.jpg"], [Path("a.jpg")], captions))
    assert vocabulary.words == [*before.vocabulary.words, "capybara", "quince"]

    model = system.build(vocabulary, (64, 768))
    system.prepare(model, None)
    grids, words = random.normal(size=(1, 64, 768)).astype(np.float32), "a capybara runs".split()

    def logits(model, vocabulary):
        return np.array(model.forced_logits(grids, np.array([vocabulary.encode(words)], np.int32)))

    old = logits(before.model, before.vocabulary)
    expected = np.hstack([old, old[:, [UNKNOWN, UNKNOWN]]])
    np.testing.assert_allclose(logits(model, vocabulary), expected, atol=1e-4)
