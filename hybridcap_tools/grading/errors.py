"""How an error in a student's code is put into words, and which errors may not be their fault."""

import re
import sys

LONGEST_ERROR = 2000
NOT_ATTEMPTED = "Not attempted."
THIS_PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"
NEWER_SYNTAX = f"SyntaxError: this cell has syntax that is newer than the grader's {THIS_PYTHON}."
# The same, and what Python 3.12 to 3.14 added that an exercise could well use.
NEWER = re.compile(
    re.escape(NEWER_SYNTAX)
    + r"|module '(itertools|math|copy|random|statistics|heapq|functools)' has no attribute"
    r" '(batched|sumprod|fma|replace|binomialvariate|kde|heap\w+_max|Placeholder)'"
    r"|module 'typing' has no attribute|'int' object has no attribute 'is_integer'"
    r"|(map|batched)\(\) takes (no keyword|at most 2) arguments"
)
# Errors that come of the student's machine or editor, or of the sandbox.
FOREIGN = re.compile(
    r"\b(Import|ModuleNotFound|FileNotFound|Permission|URL|Connection|StdinNotImplemented)Error"
    r"|TabError|gaierror|SyntaxError: invalid (non-printable )?character"
    r"|Permission denied|Operation not permitted|No space left on device|Disk quota exceeded"
)
IN_THE_SANDBOX = (
    "Grading runs in a sandbox, without your files, the network or other programs. "
    "Put what is needed in the notebook, or both assign and grade with --no-sandbox."
)


def is_syntax_error(error: BaseException) -> bool:
    """Whether it is one, and not about indentation."""
    return isinstance(error, SyntaxError) and not isinstance(error, IndentationError)


def message_of(error: BaseException) -> str:
    """The error's kind and text, with no traceback, which could quote a solution."""
    kind = type(error).__name__
    if kind == "NotImplementedError":
        return NOT_ATTEMPTED
    if is_syntax_error(error):
        kind = "SyntaxError"  # Python 3.13 has a private subclass for an unclosed bracket
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{kind}: {error.msg} (line {error.lineno})"
    return f"{kind}: {error}".removeprefix("WrongAnswer: ")
