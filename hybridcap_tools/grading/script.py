"""Lining a student's cells up with the key's, to decide which code the grader runs."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nbgrader.utils import is_solution

from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.statements import IMPORTS, NOT_PYTHON, binds, imports_in, parse, reads
from hybridcap_tools.grading.submissions import Cell
from hybridcap_tools.notebooks.editions import has_tag, is_check

DEFINITIONS = (*IMPORTS, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)
CHECKS = "from hybridcap_utils.checks import "
SET_UP = "hybridcap_utils.student"  # what a handout's first cell imports


class Step(NamedTuple):
    """One cell, as pieces of code that are run one by one."""

    name: str  #: that of a locked cell in the key, and "" for any other
    pieces: list[str]


class Script(NamedTuple):
    """What the grader runs of one notebook."""

    steps: list[Step]
    imports: list[str]  #: all that the steps hold, to be loaded ahead
    edited: list[str]  #: the locked cells that were changed or deleted
    left_out: set[str]  #: the names that only the slow lesson defines


def same(first: str, second: str) -> bool:
    """Whether two cells differ only in blank lines and in spaces at the ends of lines."""
    return _lines(first) == _lines(second)


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n") if line.strip()]


def places_of(cells: Sequence[Cell], key: Key) -> dict[str, int]:
    """Where each of the key's cells is: by its metadata, or else by its text or its title line."""
    titles = [cell.source.strip().partition("\n")[0] for cell in key.handed_out.cells]
    places: dict[str, int] = {}
    for name, blank in key.blank.items():
        title = blank.source.strip().partition("\n")[0]
        copies = [i for i, cell in enumerate(cells) if cell.grade_id == name]
        if not copies and title.startswith(("#", "**", "def ")) and titles.count(title) == 1:
            opening = re.compile(rf"\s*{re.escape(title)}(?!\d)")
            copies = [i for i, cell in enumerate(cells) if opening.match(cell.source)]
        intact = [i for i in copies or range(len(cells)) if same(cells[i].source, blank.source)]
        changed = [i for i in copies if i not in intact]
        # We prefer a place that keeps the key's order.
        latest = max(places.values(), default=0)
        intact = [i for i in intact if i >= latest] + [i for i in intact if i < latest]
        # Of a cell and its copies, we want the answer that was filled in, or the check that wasn't.
        ranked = changed[::-1] + intact if is_solution(blank) else intact + changed
        free = [place for place in ranked if place not in places.values()]
        if free:
            places[name] = free[0]
    return places


def script_of(cells: Sequence[Cell], key: Key) -> Script:
    """The student's code in order, with the key's locked cells put back, down to the last check."""
    places, names = places_of(cells, key), list(key.solved)
    lesson, own = _lesson_and_exercises(cells, key, places)
    given = map(ast.unparse, parse(*(cell.source for cell in key.solved.values())))
    check_imports = list(dict.fromkeys(line for line in given if line.startswith(CHECKS)))

    # A locked cell goes below the student's copy or, without one, above the key's next cell.
    above: dict[int, list[Step]] = defaultdict(list)
    below: dict[int, list[Step]] = defaultdict(list)
    edited = []
    for number, (name, cell) in enumerate(key.solved.items()):
        if cell.cell_type != "code" or is_solution(cell):
            continue
        locked = [Step(name, [cell.source])]
        if is_check(cell) and check_imports:  # the student may have given those names away
            locked.insert(0, Step("", check_imports))
        if name not in places:
            following = [places[other] for other in names[number:] if other in places]
            above[following[0] if following else len(cells)] += locked
            edited.append(name)
            continue
        place = places[name]
        below[place] += locked
        intact = same(cells[place].source, key.blank[name].source)
        if not intact:
            edited.append(name)
        if intact or is_check(cell):  # any other cell may hold imports that the student added
            own.pop(place, None)

    steps, attempted = [], set(attempts(cells, key))
    for place in range(len(cells) + 1):
        steps += above[place]
        if place in own:
            steps.append(Step("", _pieces(own[place], key, attempted)))
        steps += below[place]
    while steps and not (steps[-1].name and is_check(key.solved[steps[-1].name])):
        steps.pop()

    exercises = parse(*(piece for step in steps for piece in step.pieces))
    needed, left_out = _definitions(parse(*lesson), exercises)
    definitions = [Step("", [ast.unparse(statement)]) for statement in needed]
    return Script(definitions + steps, imports_in(needed + exercises), edited, left_out)


def _lesson_and_exercises(
    cells: Sequence[Cell], key: Key, places: dict[str, int]
) -> tuple[list[str], dict[int, str]]:
    """The code of the lesson's cells, and by its place that of each cell among the exercises."""
    first, last = 0, len(cells)
    if any(has_tag(cell, "parameters") for cell in key.source.cells):  # then there is a lesson
        first = min(places.values(), default=0)
        if list(key.solved)[-1] in places:
            last = max(places.values())
    graded_code = {places[name] for name in places if key.blank[name].cell_type == "code"}
    lesson, exercises = [], {}
    for place, cell in enumerate(cells):
        if place in graded_code:  # even if it was made a text cell
            exercises[place] = cell.source
        elif cell.kind == "code" and not first <= place <= last:
            lesson.append(cell.source)
        elif cell.kind == "code" and SET_UP not in cell.source:
            exercises[place] = cell.source
    return lesson, exercises


def attempts(cells: Sequence[Cell], key: Key) -> Counter[str]:
    """In how many different cells, text cells too, the student defines each name of the answers."""
    asked = binds(*parse(*(cell.source for cell in key.solved.values() if is_solution(cell))))
    counts: Counter[str] = Counter()
    for text in {cell.source for cell in cells} - key.given:
        statements = parse(*(part.removeprefix("python") for part in text.split("```")))
        tries = [s for s in statements if not isinstance(s, IMPORTS) and not _is_stub(s, key)]
        counts.update(asked & binds(*tries))
    return counts


def _is_stub(statement: ast.stmt, key: Key) -> bool:
    """Whether this is a function or class that is as unfinished as it was handed out."""
    code = ast.unparse(statement)
    if not code.startswith(("def ", "class ", "@")) or "NotImplementedError" not in code:
        return False
    return any(code in map(ast.unparse, parse(cell.source)) for cell in key.blank.values())


def _pieces(code: str, key: Key, attempted: set[str]) -> list[str]:
    """A cell's statements, to be run one by one, less any stub that would replace an answer."""
    if code in key.given:
        return [code]
    statements = parse(code)
    if not statements:
        return [NOT_PYTHON.sub("", code)]  # which raises the SyntaxError for the feedback
    return [ast.unparse(s) for s in statements if not (binds(s) & attempted and _is_stub(s, key))]


def _definitions(
    lesson: list[ast.stmt], exercises: list[ast.stmt]
) -> tuple[list[ast.stmt], set[str]]:
    """The lesson's statements that the exercises need, and the names that would open a run."""
    slow = {"start", "prepare"}
    quick: list[ast.stmt] = []
    for statement in lesson:
        computed = isinstance(statement, ast.Assign | ast.AnnAssign)
        if not isinstance(statement, DEFINITIONS) or (computed and reads(statement) & slow):
            slow |= binds(statement)
        else:
            quick.append(statement)

    wanted, written = {"*"}, set()  # an import of * may bind any name
    for statement in exercises:
        if isinstance(statement, (*IMPORTS, ast.FunctionDef, ast.ClassDef)):
            written |= binds(statement)
        wanted |= reads(statement) - written

    while True:  # what is needed may need more
        needed = [statement for statement in quick if binds(statement) & wanted]
        more = {name for statement in needed for name in reads(statement)} - wanted
        if not more:
            return needed, slow
        wanted |= more
