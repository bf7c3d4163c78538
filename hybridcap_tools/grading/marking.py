"""Running one student's code against the key's checks, with nbgrader."""

import re
import subprocess
from collections.abc import Sequence
from functools import cache
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import NamedTuple

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.preprocessors import Execute

from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.script import attempts, places_of, same, script_of
from hybridcap_tools.grading.solutions import uses_the_solution
from hybridcap_tools.grading.submissions import Cell, cells_of
from hybridcap_tools.notebooks.editions import SILENT, is_check
from hybridcap_tools.notebooks.kernel import this_python, using_threads
from hybridcap_utils.errors import HybridcapError

MOST_STOPS = 6  # a notebook that hangs or crashes this often is given up
LOADING_SECONDS = 600  # for the imports, of which TensorFlow's can take minutes on a busy machine
# An endless loop must not fill the grader's memory, with what it prints or with what it keeps.
PREAMBLE = """\
import os, sys
sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")
get_ipython().display_pub.publish = lambda *_, **__: None
exit = quit = sys.exit
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))"""
OPTIONS = [
    "--IPKernelApp.capture_fd_output=False",
    "--InteractiveShell.ast_node_interactivity=none",
    "--InteractiveShell.automagic=False",
]
NO_INSTALLING = {"PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
# Errors that come of the student's machine or editor, and need not mean a wrong answer.
FOREIGN = re.compile(
    r"(?m)^(Import|ModuleNotFound|FileNotFound|URL|Connection|StdinNotImplemented|Tab)Error"
    r"|^SyntaxError: invalid (non-printable )?character"
)
RIGHT, NOT_ATTEMPTED = "Right.", "Not attempted."
HIDDEN_FAILED = "It passes the check that you saw, but fails on other inputs."
STOPS = {
    "timed out": "It ran out of time. The grader may have been busy. Does a loop ever end?",
    "crashed": "Python stopped, or ran out of memory.",
}


class Check(NamedTuple):
    """What one check earned, and a comment that the student may read."""

    name: str
    points: float
    out_of: float
    comment: str


def mark(cells: Sequence[Cell], key: Key, timeout: int) -> tuple[list[Check], dict[str, str]]:
    """Each check's result, and each status that the instructor should know of, with its note."""
    (steps, edited, left_out), stopped = script_of(cells, key), dict[int, str]()
    checks = {i: name for i, (name, _) in enumerate(steps) if name and is_check(key.solved[name])}
    recording, whole = _recording(key), [code for _, code in steps]
    for place, name in checks.items() if recording else ():
        whole[place] = [_call(f"replay({name!r})"), *whole[place]]
    errors = _run(whole, timeout, stopped, recording)
    shown = dict.fromkeys(errors, NOT_ATTEMPTED)
    if any(errors[i] != NOT_ATTEMPTED for i in checks if i in errors):
        # Comments come from a second run without the hidden tests, so that none can leak.
        visible = [[key.blank[name].source] if name else code for name, code in steps]
        shown = _run(visible, timeout, dict(stopped))

    troubles, results, previous = {}, [], 0
    if edited:
        troubles["edited"] = f"Changed or deleted, and put back: {', '.join(edited)}."
    for place, stop in stopped.items():
        culprit = steps[place][0] or shorten(" ".join(steps[place][1]), 40) or "a cell"
        troubles[stop] = f"{troubles.get(stop, f'{stop.capitalize()}:')} {culprit}."
        shown[place] = STOPS[stop]
    repeated = {name for name, count in attempts(cells, key).items() if count > 1}
    passed_at_home = {name for name, place in places_of(cells, key).items() if cells[place].ran}
    # A name is missing for an honest reason if its cell has a syntax error.
    unparsed = str([steps[i] for i in errors if re.match("Syntax|Indentation", errors[i])])
    for place, name in checks.items():
        out_of = float(key.solved[name].metadata.nbgrader.points)
        if place not in errors and place not in stopped:
            results.append(Check(name, out_of, out_of, RIGHT))
        else:
            messages = [shown[i] for i in range(previous + 1, place + 1) if i in shown]
            comment = "\n".join(dict.fromkeys(messages)) if place in shown else HIDDEN_FAILED
            faults = "\n".join(errors.get(i, "") for i in range(previous + 1, place + 1))
            undefined = set(re.findall(r"name '(\w+)' is not defined", faults))
            if undefined & left_out:
                troubles["needs the lesson"] = f"{name} uses a result of the lesson's cells."
            elif FOREIGN.search(faults) or any(word not in unparsed for word in undefined):
                troubles["not self-contained"] = f"{name} may need what does not run before it."
            elif name in passed_at_home and shown.get(place) not in (None, NOT_ATTEMPTED):
                troubles["not self-contained"] = f"{name} passed when the notebook was saved."
            if twice := sorted(repeated & set(re.findall(r"\w+", key.solved[name].source))):
                troubles["defined twice"] = f"Several cells define {', '.join(twice)}."
            results.append(Check(name, 0.0, out_of, comment))
        previous = place
    hidden = [c for c in results if not same(key.solved[c.name].source, key.blank[c.name].source)]
    if hidden and not checks.keys() & shown and not any(c.comment == RIGHT for c in hidden):
        troubles["visible only"] = "Every visible check passes, and none with hidden tests."
    return results, troubles


@cache
def _recording(key: Key) -> str:
    """Code that records the solutions' results, if any check is to be compared with them."""
    if not any(uses_the_solution(cell.source) for cell in key.solved.values()):
        return ""
    checks = {name for name, cell in key.solved.items() if is_check(cell)}
    steps = [
        (n if n in checks else "", code) for n, code in script_of(cells_of(key.source), key)[0]
    ]
    while steps and not steps[-1][0]:
        steps.pop()
    return _call(f"record({steps!r}, {key.seed})")


def _call(code: str) -> str:
    """A line that calls a function of solutions.py, and leaves no name behind."""
    return f"exec({f'from hybridcap_tools.grading import solutions; solutions.{code}'!r}, {{}})"


def _run(
    steps: Sequence[list[str]], timeout: int, stopped: dict[int, str], first: str = ""
) -> dict[int, str]:
    """Each failing step's error. One that hangs or crashes joins `stopped`, and we start again."""
    while len(stopped) < MOST_STOPS:
        codes = [_one_by_one([] if i in stopped else pieces) for i, pieces in enumerate(steps)]
        notebook = new_notebook(cells=[*map(new_code_cell, [f"{PREAMBLE}\n{first}", *codes])])
        for cell in notebook.cells[:2]:
            cell.metadata.timeout = max(timeout, LOADING_SECONDS)
        runner = Execute(
            timeout_func=lambda cell: cell.metadata.get("timeout", timeout),
            iopub_timeout=60,
            extra_arguments=list(OPTIONS),
            interrupt_on_timeout=False,  # a loop can swallow an interrupt, so the kernel is killed
            shutdown_kernel="immediate",
            startup_timeout=180,
            skip_cells_with_tag="",
            kernel_manager_class=this_python(using_threads(1) | NO_INSTALLING, subprocess.DEVNULL),
            log=SILENT,
        )
        try:
            with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                runner.preprocess(notebook, {"metadata": {"path": folder}})
        except (CellTimeoutError, DeadKernelError) as error:
            if (place := runner.code_cells_executed - 2) < 0:  # before any of the student's code
                raise
            stopped[place] = "timed out" if isinstance(error, CellTimeoutError) else "crashed"
            continue
        for output in notebook.cells[0].outputs if first else ():
            if output.output_type == "error":
                raise HybridcapError(output.evalue)
        errors = {}
        for place, cell in enumerate(notebook.cells[1:]):
            if raised := [output for output in cell.outputs if output.output_type == "error"]:
                errors[place] = "\n".join(dict.fromkeys(map(_message, raised)))[:2000]
            if any(output.ename == "MemoryError" for output in raised):
                stopped[place] = "crashed"
        return errors
    return dict.fromkeys(range(len(steps)), "Not run, because too many cells hung or crashed.")


def _one_by_one(pieces: list[str]) -> str:
    """A cell that goes on past a failing piece, such as a line that works only on Colab."""
    if len(pieces) == 1 and pieces[0].strip():
        return pieces[0]
    return f"for _piece in {pieces!r}: get_ipython().run_cell(_piece)"


def _message(error: NotebookNode) -> str:
    if error.ename == "NotImplementedError":
        return NOT_ATTEMPTED
    return f"{error.ename}: {error.evalue}".removeprefix("WrongAnswer: ")
