"""Lining a student's cells up with the key's, to decide which code the grader runs."""

import ast
import re
from collections import Counter
from collections.abc import Sequence

from IPython.core.inputtransformer2 import TransformerManager
from nbgrader.utils import is_solution

from hybridcap_tools.assigning.keys import Key
from hybridcap_tools.grading.submissions import Cell
from hybridcap_tools.notebooks.editions import has_tag, is_check

IMPORTS = (ast.Import, ast.ImportFrom)
DEFINITIONS = (*IMPORTS, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)
CHECKS = "from hybridcap_utils.checks import "
SET_UP = "hybridcap_utils.student"  # what a handout's first cell imports
NOT_PYTHON = re.compile(r"(?m)^[ \t]*(%%\w|```|(pip3?|conda) +install ).*")
MAGIC = re.compile(r"get_ipython\(\)\.\w+\((?!'time')")  # IPython makes this of !line and %line
Step = tuple[str, list[str]]  # a cell's name in the key, or "", and the pieces of its code


def same(first: str, second: str) -> bool:
    """Whether two cells differ only in blank lines and in spaces at the ends of lines."""
    ours, theirs = ([x.rstrip() for x in text.split("\n") if x.strip()] for text in (first, second))
    return ours == theirs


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
        intact.sort(key=lambda i: i < max(places.values(), default=0))  # in the key's order
        # Of a cell and its copies, we want the answer that was filled in, or the check that wasn't.
        ranked = changed[::-1] + intact if is_solution(blank) else intact + changed
        if free := [place for place in ranked if place not in places.values()]:
            places[name] = free[0]
    return places


def script_of(cells: Sequence[Cell], key: Key) -> tuple[list[Step], list[str], set[str]]:
    """The student's code in order, with the key's locked cells put back.

    The first step loads every module that the others import. With the steps come the locked
    cells that were edited, and the names that only the slow lesson defines.
    """
    places, names = places_of(cells, key), list(key.solved)
    first, last = 0, len(cells)
    if any(has_tag(cell, "parameters") for cell in key.source.cells):  # then there is a lesson
        first = min(places.values(), default=0)
        last = max(places.values()) + 1 if names[-1] in places else last
    answers = {places[n] for n in places if key.blank[n].cell_type == "code"}  # even if made text
    code = {i: cell.source for i, cell in enumerate(cells) if cell.kind == "code" or i in answers}
    lesson = [code.pop(i) for i in list(code) if not first <= i < last]
    kept = [i for i in code if SET_UP not in code[i] or i in answers]
    attempted = set(attempts(cells, key))
    exercises = [(float(i), "", _pieces(code[i], key, attempted)) for i in kept]

    given = (ast.unparse(s) for cell in key.solved.values() for s in _parse(cell.source))
    edited, checks = [], list(dict.fromkeys(line for line in given if line.startswith(CHECKS)))
    for number, (name, cell) in enumerate(key.solved.items()):
        if cell.cell_type != "code" or is_solution(cell):
            continue
        intact = name in places and same(cells[places[name]].source, key.blank[name].source)
        if intact or is_check(cell):  # any other cell may hold imports that the student added
            exercises = [step for step in exercises if step[0] != places.get(name)]
        if not intact:
            edited.append(name)
        later = (places[other] - 0.5 for other in names[number:] if other in places)
        place = places[name] + 0.25 if name in places else next(later, len(cells))
        if is_check(cell) and checks:
            exercises.append((place, "", checks))  # the student may have given those names away
        exercises.append((place, name, [cell.source]))
    steps = [(name, pieces) for _, name, pieces in sorted(exercises, key=lambda step: step[0])]
    needed, left_out = _definitions(lesson, [piece for _, pieces in steps for piece in pieces])
    steps = [("", [piece]) for piece in needed] + steps
    trees = (tree for _, pieces in steps for piece in pieces for tree in _parse(piece))
    imports = [ast.unparse(n) for tree in trees for n in ast.walk(tree) if isinstance(n, IMPORTS)]
    loading = [f"exec({line!r}, {{}})" for line in dict.fromkeys(imports)]  # this binds no name
    return [("", loading), *steps], edited, left_out


def attempts(cells: Sequence[Cell], key: Key) -> Counter[str]:
    """In how many different cells, text cells too, the student defines each name of the answers."""
    solutions = [s for c in key.solved.values() if is_solution(c) for s in _parse(c.source)]
    asked = {name for statement in solutions for name in _binds(statement)}
    counts: Counter[str] = Counter()
    for text in {cell.source for cell in cells} - key.given:
        statements = [s for part in text.split("```") for s in _parse(part.removeprefix("python"))]
        tries = [s for s in statements if not isinstance(s, IMPORTS) and not _is_stub(s, key)]
        counts.update(asked & {name for statement in tries for name in _binds(statement)})
    return counts


def _is_stub(statement: ast.stmt, key: Key) -> bool:
    """Whether this is a function or class that is as unfinished as it was handed out."""
    code = ast.unparse(statement)
    if not code.startswith(("def ", "class ", "@")) or "NotImplementedError" not in code:
        return False
    return any(code in map(ast.unparse, _parse(cell.source)) for cell in key.blank.values())


def _pieces(code: str, key: Key, attempted: set[str]) -> list[str]:
    """A cell's statements, to be run one by one, less any stub that would replace an answer."""
    if code in key.given:
        return [code]
    if not (statements := _parse(code)):
        return [NOT_PYTHON.sub("", code)]  # which raises the SyntaxError for the feedback
    return [ast.unparse(s) for s in statements if not (_binds(s) & attempted and _is_stub(s, key))]


def _definitions(lesson: Sequence[str], exercises: Sequence[str]) -> tuple[list[str], set[str]]:
    """The lesson's statements that the exercises need, less any that would open a run."""
    slow, quick = {"start", "prepare"}, []
    for statement in (statement for code in lesson for statement in _parse(code)):
        computed = isinstance(statement, ast.Assign | ast.AnnAssign)
        if not isinstance(statement, DEFINITIONS) or (computed and _reads(statement) & slow):
            slow |= _binds(statement)
        else:
            quick.append(statement)
    wanted, written = set(), set()
    for statement in (statement for code in exercises for statement in _parse(code)):
        if isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
            written |= _binds(statement)
        wanted |= _reads(statement) - written
    needed: set[ast.stmt] = set()
    while more := {s for s in quick if _binds(s) & (wanted | {"*"})} - needed:
        needed |= more
        wanted |= {name for statement in more for name in _reads(statement)}
    return [ast.unparse(statement) for statement in quick if statement in needed], slow


def _parse(code: str) -> list[ast.stmt]:
    """Its statements, in which shell lines and magics only print. What they would time is kept."""
    try:
        python = TransformerManager().transform_cell(NOT_PYTHON.sub("", code))
        return ast.parse(MAGIC.sub("print(", python)).body
    except (SyntaxError, ValueError, RuntimeError):
        return []


def _names(statement: ast.stmt, use: type) -> set[str]:
    return {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _reads(statement: ast.stmt) -> set[str]:
    names = _names(statement, ast.Load)
    if isinstance(statement, ast.FunctionDef):
        names -= _names(statement, ast.Store)
        names -= {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    return names


def _binds(statement: ast.stmt) -> set[str]:
    if isinstance(statement, IMPORTS):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return _names(statement, ast.Store)
