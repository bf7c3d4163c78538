"""`make bench-course`: what an assignment weighs, and what students and graders wait for."""

import subprocess
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import nbclient
import nbformat
import typer

from hybridcap_tools.assigning.assign import MATERIALS, assign
from hybridcap_tools.grading.grade import grade
from hybridcap_tools.notebooks.book import find_book, find_chapters
from hybridcap_tools.notebooks.kernel import this_python
from tests.tools.classroom import as_colab_saves, hand_in, solved, table

from .timing import seconds

STUDENTS = 80
by_the_clock = partial(seconds, clock=time.perf_counter)  # the work is in other processes


def run_as_a_student(notebook, folder):
    """Run it whole, with an empty workspace and no encoder but the one in its materials."""
    empty = {"HYBRIDCAP_HOME": str(folder / "home"), "HF_HOME": str(folder / "hub")}
    kernel = this_python(empty | {"HF_HUB_OFFLINE": "1"}, subprocess.DEVNULL)
    nbclient.execute(notebook, folder, kernel_manager_class=kernel)
    errors = {o.ename for cell in notebook.cells for o in cell.get("outputs", []) if "ename" in o}
    assert not errors, errors


def grade_a_class(notebook, name, folder, students):
    """Everyone hands in the full solution, saved by Colab, in a download from Canvas."""
    for number in range(students):
        hand_in(folder / "class" / f"student_{number}_1_{name}", as_colab_saves(notebook))
    grade(folder / "class", folder / "marks", [], 30)
    rows = table(folder / "marks" / "grades.csv")
    assert [row["score"] for row in rows] == [rows[0]["out_of"]] * students


def main(
    chapters: Annotated[list[str] | None, typer.Argument()] = None,
    data: Path | None = None,
    work: Path | None = None,
    students: int = STUDENTS,
):
    print(f"chapter, MB, seconds to assign, to run, and to grade {students}")
    for path in find_chapters(
        find_book(), chapters or [f"{n:02}" for n in range(1, 15) if n != 11]
    ):
        with TemporaryDirectory() as temporary:
            out = Path(temporary, "out")
            times = [by_the_clock(partial(assign, [str(path)], out, "flickr8k-small", data, work))]
            moved = out.rename(out.with_name("moved"))
            notebook = solved(nbformat.read(moved / path.name, 4), nbformat.read(path, 4))
            times += [by_the_clock(partial(run_as_a_student, notebook, moved))]
            times += [by_the_clock(partial(grade_a_class, notebook, path.name, moved, students))]
            megabytes = (moved / MATERIALS).stat().st_size / 1e6
            print(path.stem, *(round(figure) for figure in [megabytes, *times]), flush=True)


if __name__ == "__main__":
    typer.run(main)
