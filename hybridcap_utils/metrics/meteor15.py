"""METEOR 1.5, the Java program behind published figures. It is an optional extra. Chapter 8."""

import atexit
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

import numpy as np

from hybridcap_utils.metrics.significance import Tally
from hybridcap_utils.metrics.tokens import whole_tokens
from hybridcap_utils.plumbing.errors import HybridcapError

# Its settings for English.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCH_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # the same word, stem, meaning, or a paraphrase
LENGTHS, FUNCTION_WORDS, MATCHES, CHUNKS, MATCHED = (
    slice(2),
    slice(2, 4),
    slice(4, 20),
    20,
    [21, 22],
)


def meteor_missing() -> str:
    """What must be installed before METEOR can run, as a sentence. Empty if nothing is."""
    java = shutil.which("java")  # on macOS this can be a stub that only reports an error
    needs = {
        'the `meteor` extra (pip install -e ".[meteor]")': find_spec("pycocoevalcap"),
        "Java": java and not subprocess.run([java, "-version"], capture_output=True).returncode,
    }
    lacking = " and ".join(need for need, found in needs.items() if not found)
    return f"METEOR 1.5 needs {lacking}." if lacking else ""


def meteor(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Tally:
    """METEOR, times 100, under the standard protocol. The first call takes some seconds."""
    counts = []
    for words, own in zip(*whole_tokens(captions, references), strict=True):
        texts = [" ".join(tokens).replace("|||", "") for tokens in [*own, words]]
        counts.append(_ask(" ||| ".join(["SCORE", *texts])))
    table = np.array(counts)
    perfect = (table[:, MATCHED] == table[:, LENGTHS]).all(axis=1) & (table[:, CHUNKS] == 1)
    table[perfect, CHUNKS] = 0  # it lets a perfect match off its one chunk
    return Tally(table, _formula)


def _formula(sums: np.ndarray) -> np.ndarray:
    """The program's own sum, repeated here so that a resample need not go back to Java."""
    functional = sums[..., FUNCTION_WORDS]  # each pair is the caption's, then the reference's
    lengths = DELTA * (sums[..., LENGTHS] - functional) + (1 - DELTA) * functional
    matches = sums[..., MATCHES].reshape(*sums.shape[:-1], 4, 2, 2)
    found = np.einsum("...mks,m,k->...s", matches, MATCH_WEIGHTS, [DELTA, 1 - DELTA])
    precision, recall = np.moveaxis(found / np.maximum(lengths, 1e-9), -1, 0)
    mean = precision * recall / np.maximum(ALPHA * precision + (1 - ALPHA) * recall, 1e-9)
    scattered = sums[..., CHUNKS] / np.maximum(sums[..., MATCHED].mean(axis=-1), 1e-9)
    return 100 * mean * (1 - GAMMA * scattered**BETA)


@cache
def _ask(line: str) -> list[float]:
    program = _program()
    assert program.stdin and program.stdout
    print(line, file=program.stdin, flush=True)
    if not (answer := program.stdout.readline()):
        _program.cache_clear()
        raise HybridcapError("METEOR stopped without an answer. It needs 2 GB of free memory.")
    return [float(number) for number in answer.split()]


@cache
def _program() -> "subprocess.Popen[str]":
    if missing := meteor_missing():
        raise HybridcapError(missing)
    import pycocoevalcap.meteor

    java = ["java", "-Xmx2G", "-Duser.language=en", "-Dfile.encoding=UTF-8"]
    program = subprocess.Popen(
        [*java, "-jar", "meteor-1.5.jar", "-", "-", "-stdio", "-l", "en", "-norm"],
        cwd=next(iter(pycocoevalcap.meteor.__path__)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    atexit.register(program.communicate)
    return program
