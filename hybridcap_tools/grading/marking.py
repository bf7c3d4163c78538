"""Running one student's code against the key's checks.

The points come from a run with the hidden tests, in which the code can see the solutions. So no
text of that run reaches the student. Their comments come from a second run, which is given nothing
but what was handed out.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.errors import FOREIGN, NEWER, NOT_ATTEMPTED, THIS_PYTHON
from hybridcap_tools.grading.runner import CRASHED, TIMED_OUT, Stopped, fresh_python
from hybridcap_tools.grading.script import Script, Step, attempts, places_of, same, script_of
from hybridcap_tools.grading.solutions import uses_the_solution
from hybridcap_tools.grading.submissions import Cell, cells_of
from hybridcap_tools.notebooks.editions import is_check

MOST_STOPS = 6  # a notebook that hangs or crashes this often is given up
LOADING = -1  # the place of the imports, ahead of the steps
RIGHT = "Right."
HIDDEN_FAILED = "It passes the check that you saw, but fails on other inputs."
GIVEN_UP = "Not run, because too many cells hung or crashed."
STOPS = {
    TIMED_OUT: "It ran out of time. The grader may have been busy. Does a loop ever end?",
    CRASHED: "Python stopped, ran out of memory, or wrote too much.",
}


class Check(NamedTuple):
    """What one check earned, and a comment that the student may read."""

    name: str
    points: float
    out_of: float
    comment: str


@dataclass
class Faults:
    """What went wrong in a run, by the step's place."""

    errors: dict[int, str] = field(default_factory=dict)
    stops: dict[int, str] = field(default_factory=dict)  #: TIMED_OUT or CRASHED

    def __contains__(self, place: int) -> bool:
        return place in self.errors or place in self.stops

    def comment(self, places: range) -> str:
        """The messages of these steps, each once."""
        failed = [place for place in places if place in self]
        messages = [STOPS[self.stops[p]] if p in self.stops else self.errors[p] for p in failed]
        return "\n".join(dict.fromkeys(messages))


def mark(
    cells: Sequence[Cell], key: Key, timeout: int, sandboxed: bool = True
) -> tuple[list[Check], dict[str, str]]:
    """Each check's result, and each status that the instructor should know of, with its note."""
    script = script_of(cells, key)
    exercises = _exercises(script.steps, key)
    checks = {places[-1] for places in exercises.values()}
    hidden = _run(script, timeout, sandboxed, {}, key)
    shown = _without_hidden_tests(script, key, timeout, sandboxed, hidden, checks)

    troubles = _stops(hidden, exercises)
    if script.edited:
        note = f"Changed or deleted, and put back: {', '.join(script.edited)}."
        troubles = {"edited": note, **troubles}
    results = []
    for name, places in exercises.items():
        out_of = float(key.solved[name].metadata.nbgrader.points)
        if places[-1] not in hidden:
            results.append(Check(name, out_of, out_of, RIGHT))
            continue
        comment = shown.comment(places) if places[-1] in shown else HIDDEN_FAILED
        results.append(Check(name, 0.0, out_of, comment))
        troubles |= _doubts(cells, key, script, places, hidden, shown)

    with_hidden_tests = [
        n for n in exercises if not same(key.solved[n].source, key.blank[n].source)
    ]
    all_hidden_fail = all(exercises[name][-1] in hidden for name in with_hidden_tests)
    if with_hidden_tests and all_hidden_fail and not any(place in shown for place in checks):
        troubles["visible only"] = "Every visible check passes, and none with hidden tests."
    return results, troubles


def _exercises(steps: Sequence[Step], key: Key) -> dict[str, range]:
    """For each check, the places of the steps since the check before it. Its own is the last."""
    exercises, first = {}, 0
    for place, step in enumerate(steps):
        if step.name and is_check(key.solved[step.name]):
            exercises[step.name] = range(first, place + 1)
            first = place + 1
    return exercises


def _run(
    script: Script, timeout: int, sandboxed: bool, skipped: dict[int, str], key: Key | None = None
) -> Faults:
    """Run the steps, against the solutions of any `key`. After a stop, start again without it."""
    stops, solved = dict(skipped), _solved(key) if key else None
    while len(stops) < MOST_STOPS:
        errors, place = {}, LOADING
        with fresh_python(sandboxed) as python:
            if key and solved:
                python.record(solved.imports, solved.steps, key.seed)
            try:
                if LOADING not in stops:
                    python.load(script.imports)
                for place, step in enumerate(script.steps):
                    if place not in stops:
                        errors[place] = python.run(step.name, step.pieces, timeout)
            except Stopped as stop:
                stops[place] = str(stop)
                continue
        for place, error in errors.items():
            if re.search(r"(?m)^MemoryError", error):
                stops[place] = CRASHED
        return Faults({place: error for place, error in errors.items() if error}, stops)
    return Faults(dict.fromkeys(range(len(script.steps)), GIVEN_UP), stops)


@cache
def _solved(key: Key) -> Script | None:
    """The solved notebook, with only its checks named, if any check compares with the solution."""
    if not any(uses_the_solution(cell.source) for cell in key.solved.values()):
        return None
    script = script_of(cells_of(key.source), key)
    checks = _exercises(script.steps, key)
    steps = [step if step.name in checks else Step("", step.pieces) for step in script.steps]
    return script._replace(steps=steps)


def _without_hidden_tests(
    script: Script, key: Key, timeout: int, sandboxed: bool, hidden: Faults, checks: set[int]
) -> Faults:
    """The faults that the student may read."""
    # Code that stops at cells of its choice could spell out what it saw. So the second run learns
    # only of the checks that stopped and of the first stop, which spares it the usual wait.
    stops = {place: stop for place, stop in hidden.stops.items() if place in checks}
    stops.update(list(hidden.stops.items())[:1])
    if len(hidden.stops) >= MOST_STOPS and GIVEN_UP in hidden.errors.values():
        return Faults(dict.fromkeys(checks, GIVEN_UP), stops)
    errors = {place: error for place, error in hidden.errors.items() if place in checks}
    if all(error == NOT_ATTEMPTED for error in errors.values()):
        return Faults(errors, stops)
    steps = [Step(s.name, [key.blank[s.name].source]) if s.name else s for s in script.steps]
    return _run(script._replace(steps=steps), timeout, sandboxed, stops)


def _stops(hidden: Faults, exercises: dict[str, range]) -> dict[str, str]:
    """A note for each kind of stop. It names only checks, since the student reads it too."""
    culprits: dict[str, list[str]] = {}
    for place, stop in sorted(hidden.stops.items()):
        name = next(name for name, places in exercises.items() if place <= places[-1])
        is_the_check = place == exercises[name][-1]
        culprits.setdefault(stop, []).append(name if is_the_check else f"a cell above {name}")
    return {
        stop: f"{stop.capitalize()}: {', '.join(dict.fromkeys(names))}."
        for stop, names in culprits.items()
    }


def _doubts(
    cells: Sequence[Cell], key: Key, script: Script, places: range, hidden: Faults, shown: Faults
) -> dict[str, str]:
    """The reasons why the failure of the check that ends these places may be no wrong answer."""
    check = places[-1]
    name = script.steps[check].name
    errors = "\n".join(hidden.errors.get(place, "") for place in places)
    undefined = set(re.findall(r"name '(\w+)' is not defined", errors))
    # A name is missing for an honest reason if its cell has a syntax error.
    unparsed = [p for p, error in hidden.errors.items() if re.match("Syntax|Indentation", error)]
    unparsed_code = "\n".join(piece for p in unparsed for piece in script.steps[p].pieces)
    copy = places_of(cells, key).get(name)
    passed_at_home = copy is not None and cells[copy].ran
    fails_visibly = check in shown.stops or shown.errors.get(check) not in (None, NOT_ATTEMPTED)

    doubts = {}
    if any(NEWER.search(error) for place, error in hidden.errors.items() if place <= check):
        doubts["newer Python"] = f"{name} may need a later Python than the grader's {THIS_PYTHON}."
    elif undefined & script.left_out:
        doubts["needs the lesson"] = f"{name} uses a result of the lesson's cells."
    elif FOREIGN.search(errors) or any(word not in unparsed_code for word in undefined):
        doubts["not self-contained"] = f"{name} may need what does not run before it."
    elif passed_at_home and fails_visibly:
        doubts["not self-contained"] = f"{name} passed when the notebook was saved."
    repeated = {word for word, count in attempts(cells, key).items() if count > 1}
    twice = sorted(repeated & set(re.findall(r"\w+", key.solved[name].source)))
    if twice:
        doubts["defined twice"] = f"Several cells define {', '.join(twice)}."
    return doubts
