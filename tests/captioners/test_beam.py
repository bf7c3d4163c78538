"""Beam search against exhaustive search, on models that are tables."""

from itertools import product

import numpy as np
import pytest
from keras import ops
from scipy.special import log_softmax

from hybridcap_utils.captioners.beam import Hypothesis, beam_search, best_hypothesis
from hybridcap_utils.captioners.stepping import as_array
from hybridcap_utils.data.text import END, PAD, START, UNKNOWN

WORDS = (4, 5, 6)


def search(tables, beam_size, max_length):
    """`tables[photo, word before last, last word]` holds the next word's logits."""

    def step(memory, state, words):
        photos = np.repeat(as_array(memory[0]), beam_size)
        logits = tables[photos, as_array(state[0]), words]
        return ops.array(logits, "float32"), (ops.array(words),)

    photos = ops.arange(len(tables))
    return beam_search(step, (photos,), (ops.zeros_like(photos),), beam_size, max_length)


def log_probability(table, ids):
    path = [PAD, START, *ids]
    return sum(log_softmax(table[a, b])[c] for a, b, c in zip(path, path[1:], ids, strict=False))


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_wide_enough_finds_the_likeliest_caption(seed):
    tables = np.random.default_rng(seed).normal(0, 2, (5, 7, 7, 7))
    finished = [(*words, END) for n in (1, 2, 3) for words in product(WORDS, repeat=n)]
    for table, beam in zip(tables, search(tables, 130, 4), strict=True):
        likeliest = max(finished, key=lambda ids, table=table: log_probability(table, ids))
        assert best_hypothesis(beam).ids == likeliest


def test_a_beam_of_one_is_greedy(random):
    tables = random.normal(0, 2, (20, 7, 7, 7))
    for table, (hypothesis,) in zip(tables, search(tables, 1, 6), strict=True):
        path = [PAD, START]
        while path[-1] != END and len(path) < 8:
            allowed = WORDS if len(path) == 2 else (END, *WORDS)
            path.append(allowed[np.argmax(table[path[-2], path[-1], allowed])])
        assert hypothesis.ids == tuple(path[2:])


def test_each_hypothesis_carries_its_own_probability_and_no_marker(random):
    tables = random.normal(0, 2, (20, 7, 7, 7))
    tables[..., [PAD, START, UNKNOWN]] += 3
    for table, beam in zip(tables, search(tables, 3, 8), strict=True):
        assert len({ids for ids, _ in beam}) == 3
        for ids, total in beam:
            assert total == pytest.approx(log_probability(table, ids), abs=1e-3)
            assert set(ids[:-1]) <= set(WORDS) and ids[0] != END


def test_a_photo_gets_the_same_beam_alone_and_among_others(random):
    tables = random.normal(0, 2, (12, 7, 7, 7))
    for together, table in zip(search(tables, 3, 8), tables, strict=True):
        assert dict(together) == pytest.approx(dict(search(table[None], 3, 8)[0]), abs=1e-5)


def test_huge_logits_change_nothing(random):
    tables = random.normal(0, 2, (1, 7, 7, 7))
    [plain], [shifted] = search(tables, 3, 5), search(tables + 200, 3, 5)
    assert dict(shifted) == pytest.approx(dict(plain), abs=1e-3)


def test_a_model_that_never_ends_gives_its_best_unfinished_caption():
    tables = np.zeros((1, 7, 7, 7))
    tables[..., END], tables[..., 5] = -50, 2
    assert best_hypothesis(search(tables, 2, 5)[0]).ids == (5,) * 5


def test_a_length_penalty_favours_the_longer_caption():
    short, long = Hypothesis((4, END), -2.0), Hypothesis((4, 5, 6, END), -3.0)
    assert best_hypothesis([short, long], 0) == short
    assert best_hypothesis([short, long], 1) == long
