"""Chapter 3's table of gradients and compiling. `make test-backends` runs the other columns."""

import json
from contextlib import nullcontext
from pathlib import Path

import keras
from keras import ops

CHAPTER = Path(__file__).parents[2] / "notebooks" / "03_nic.ipynb"
TITLES = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}


def column(title):
    """The code under this title, from top to bottom."""
    cells = json.loads(CHAPTER.read_bytes())["cells"]
    [lines] = [cell["source"] for cell in cells if "| JAX |" in "".join(cell["source"])]
    header, _, *rows = [line.split("|") for line in lines if line.startswith("|")]
    place = header.index(f" {title} ")
    return "\n".join(row[place].strip(" `") for row in rows)


def without_a_c_compiler():
    """PyTorch still traces the function, but does not build it."""
    if keras.backend.backend() != "torch":
        return nullcontext()
    import torch

    return torch.compiler.set_stance(force_backend="eager")


def test_this_backends_column_finds_the_slope_and_compiles():
    names = {"f": lambda w: (w - 1) ** 2}
    exec(column(TITLES[keras.backend.backend()]), names)
    assert ops.convert_to_numpy(names["loss"]) == 9
    assert ops.convert_to_numpy(names["slope"]) == 6
    with without_a_c_compiler():
        assert ops.convert_to_numpy(names["fast"](ops.array(3.0))) == 4
