"""What the instructor's solutions give on the hidden cases. This runs in worker.py.

Each check is first run on the solutions, in a namespace of their own, and each of its calls of
`expect_like_solution` is recorded. When it runs on a student's code, the same call gets the same
cases. So it does not matter what the student's function is called, or what else they have defined.
"""

from collections.abc import Callable, Sequence

from IPython.core.compilerop import CachingCompiler
from IPython.core.inputtransformer2 import TransformerManager

from hybridcap_utils import checks
from hybridcap_utils.plumbing.errors import HybridcapError

_recorded: dict[str, list[checks.Cases]] = {}  # for each check, the cases of each of its calls


def uses_the_solution(code: str) -> bool:
    """Whether this code compares an answer with the solution."""
    return checks.expect_like_solution.__name__ in code


def record(steps: Sequence[tuple[str, list[str]]], seed: int) -> None:
    """Run a solved notebook's steps. Only its checks are named, and only they must succeed."""
    names, compiler = {"__name__": "__main__"}, CachingCompiler()
    calls: list[checks.Cases] = []

    def recording(function: Callable, draw: Callable, edges: Sequence, count: int) -> checks.Cases:
        calls.append(checks.cases_of(function, draw, edges, count, seed))
        return []

    checks._hidden_cases = recording
    for name, pieces in steps:
        calls = []
        _recorded[name] = calls
        for piece in pieces:
            try:
                code = TransformerManager().transform_cell(piece)
                # TensorFlow's graphs need a function's source, which the cache keeps.
                exec(compile(code, compiler.cache(code), "exec"), names)
            except Exception as error:
                if name:
                    fault = f"{type(error).__name__}: {error}".removeprefix("WrongAnswer: ")
                    raise HybridcapError(f"its own solution fails {name}. {fault}") from None


def replay(name: str) -> None:
    """Have the check that runs next compare with what was recorded for it."""
    if not _recorded:  # a run without hidden tests
        return
    calls = iter(_recorded.get(name, ()))

    def replaying(*_: object) -> checks.Cases:
        return next(calls)

    checks._hidden_cases = replaying
