"""Whatever a file holds, a reader gives captions or a message, and soon."""

import json
import random
from contextlib import suppress

import numpy as np
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import read_corpus
from hybridcap_utils.data.check import check_data
from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.formats.cells import decoded
from hybridcap_utils.data.judgments import read_judgments
from hybridcap_utils.data.results import match_results, read_results

PIECES = [*",;|\t\n\n \"'[](){}\\#/\0é\u0301", "a.jpg", "b", "#0", "file", "caption", "test", "7"]
KEYS = "images annotations file_name caption id image_id imgid split data columns 0 a.jpg".split()
LEAVES = ["a.jpg", "b.jpg", "A boat", "test", "", "\ud83d", "\0", "²", 0, 1, 1.5, None, True]


def any_text(draw):
    return "".join(draw.choices(PIECES, k=draw.randrange(30)))


def any_json(draw, depth=4):
    kind = draw.randrange(4) if depth else 0
    if kind == 0:
        return draw.choice(LEAVES)
    values = [any_json(draw, depth - 1) for _ in range(draw.randrange(4))]
    return values if kind == 1 else {draw.choice(KEYS): value for value in values}


def read_every_way(file):
    with suppress(HybridcapError):
        corpus = read_corpus(file, need_photos=False)
        assert all(text == text.strip() != "" for t in corpus.captions().values() for text in t)
        match_results(read_results(file, Columns(results=True)), corpus, "all")
    with suppress(HybridcapError):
        read_judgments(file)


@pytest.mark.parametrize("name", ["x.csv", "x.json"])
def test_random_files_raise_nothing_but_our_own_error(name, make_data):
    draw, file = random.Random(0), make_data({}) / name
    for _ in range(250):
        file.write_text(any_text(draw) if "csv" in name else json.dumps(any_json(draw)), "utf-8")
        read_every_way(file)


@pytest.mark.parametrize("show", [repr, lambda texts: str(np.array(texts, object))])
def test_any_printed_list_is_read_back(show):
    draw = random.Random(0)
    for _ in range(300):
        texts = [any_text(draw) for _ in range(draw.randrange(1, 5))]
        assert decoded(show(texts)) == texts


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", [*' 1,"[<\t', "#1", "#a", "\\'", "\u0301\u0316", "a/", "caption,"]
)
def test_no_long_line_stalls_a_reader(piece, make_data):
    """A step that is quadratic in a line's length would hold this test up for many minutes."""
    long = piece * (300_000 // len(piece))
    files = {
        "x.txt": f"{long}\na.jpg#0\t{long}\tx\na{long}#0 x\nb.jpg#0\tA boat",
        "x.csv": f"{long}\nfile,caption\na.jpg,['{long}\na{long},x\nb.jpg,A boat",
        "x.json": json.dumps({long: [{"file": long, long: long}], "b.jpg": "A boat"}),
        "test.txt": f"a{long}b",
    }
    folder = make_data(files)
    for name in ("x.txt", "x.csv", "x.json"):
        assert check_data(folder / name)["photos"]
        with suppress(HybridcapError):
            read_judgments(folder / name)
