"""Running a lab's check, so that an answer's error becomes a few lines with its likely cause."""

import re
from collections.abc import Callable
from linecache import getline
from textwrap import shorten
from traceback import walk_tb

from hybridcap_utils.checks import WrongAnswer

__all__ = ["run_check"]

# The first pattern that is found in the error, or in the line that raised it, gives the hint.
CAUSES = {
    r"name '(tf|torch|jax|jnp)'": "Use `ops`, which works on every backend.",
    r"name 'V'": "Read the vocabulary's size from the `.shape` of an argument.",
    r"name '[hc]' is not": "Take it out of the state first. A state is a tuple.",
    r"name '(E|P|[Wb]_\w+)' is not": "If it is a weight, look it up in the dictionary of weights.",
    r"NameError": "A function knows only its arguments, and the names that it has made of them.",
    r"UnboundLocalError": "Give it a value before the line that reads it.",
    r"'ellipsis'|Ellipsis": "Replace each `...` by your code.",
    r"terms_and_gradients\(": "It takes a function that returns a dictionary, and a list.",
    r"KeyError": "The docstring names the dictionary's entries.",
    r"module 'keras.*has no attribute": "`ops` has NumPy's names, such as `ops.concatenate`.",
    r"(Tensor|Array\w*)'? object has no attribute": "Use a function of `ops`, and not a method.",
    r"item assignment|immutable": "Collect the pieces in a list, and join them with `ops.stack`.",
    r"NoneType": "Something is None. Does each function `return` its result?",
    r"iterator' has no len": "Collect the items in a list, if you need their number.",
    r"(?m)^(?!.*axis).*ops\.split\(": "`ops.split` cuts the rows, unless you give it an `axis`.",
    r"(?m)^(?!.*axis).*ops\.concatenate\(": "`ops.concatenate` joins along axis 0 by default.",
    r"ops\.concatenate\(": (
        "The parts need the same number of axes, and of rows. `[:, None]` adds an axis."
    ),
    r"(?m)^(?!.*axis).*ops\.take\(": "Give `ops.take` an `axis`.",
    r"(?s)ops\.take.*(indices|integer)": "Ids must be integers. Make their tensor as 'int32'.",
    r"valid indices|and strides": "Look up rows with `ops.take`, or else multiply by a mask.",
    r"expected to be a \w+ tensor|dtype|bool": "Give both the same type, with `ops.cast`.",
    r"to unpack": "Count the names on the left, and the parts of what is on the right.",
    r"tuple|(?m:^.*\bstate (@|\*))": "A state is a tuple. Take the tensor out of it first.",
    r"list index out of range": "Could that list be empty, or shorter than you think?",
    r"(?i)matmul.*(ndims|rank)|dimensions must be >= 2": "For a vector, use `ops.dot` and not `@`.",
    r"required positional|positional arguments? but": "Count the arguments of that call.",
    r"(?i)shape|dimension|size|broadcast|rank|ndims|out of (range|bounds)": (
        "The shapes do not fit. Print each `.shape`, and compare it with the docstring."
    ),
}
OTHERWISE = "Print the values that this line uses, and compare them with the docstring."
ABOUT_THE_RESULT = "Keep the first line as it was given, and `return` what the docstring says."


def run_check(check: Callable[[], None]) -> None:
    """Call a check at once. It is a function, so that no answer can read the names that it makes.

    Any error but that of an unfinished answer becomes a `WrongAnswer`, which has no traceback.
    """
    try:
        check()
    except (WrongAnswer, NotImplementedError, MemoryError):
        raise
    except Exception as error:
        line = line_of_answer(error, check)
        if line:
            report = f"  {line}\n  {briefly(error)}"
            hints = (hint for pattern, hint in CAUSES.items() if re.search(pattern, report))
            message = f"This line raised an error:\n{report}\nHint: {next(hints, OTHERWISE)}"
        elif isinstance(error, NameError):
            message = f"{briefly(error)}\nHint: Run the cells above, and your answer's, first."
        else:
            message = f"The check cannot use your function:\n  {briefly(error)}"
            message += f"\nHint: {ABOUT_THE_RESULT}"
        raise WrongAnswer(message) from None


def line_of_answer(error: Exception, neighbour: Callable) -> str:
    """The last line that the error passed in an answer's cell, in `neighbour`'s notebook."""
    places = [
        (frame.f_code.co_filename, number)
        for frame, number in walk_tb(error.__traceback__)
        if frame.f_globals is neighbour.__globals__
        and not frame.f_code.co_qualname.startswith("check_")
    ]
    lines = [getline(file, number) for file, number in places if file == places[0][0]]
    return lines[-1].strip() if lines else ""


def briefly(error: Exception) -> str:
    """An error's kind and the start of its text, without TensorFlow's names for its operations."""
    text = re.sub(r"\{\{.*?\}\}|\[Op:.*", "", str(error), flags=re.DOTALL)
    return shorten(f"{type(error).__name__}: {text}", 170, placeholder=" ...")
