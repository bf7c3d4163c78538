"""A lab, from `assign` to `grade`, with no data and no workspace."""

import nbformat
import pytest
from labs.notebooks import LABS
from tools.classroom import as_colab_saves, cell_named, hand_in, solved, table

from hybridcap_tools.assigning.assign import assign
from hybridcap_tools.grading.grade import grade
from hybridcap_utils.plumbing.home import home


@pytest.mark.slow
@pytest.mark.parametrize("lab", sorted(LABS))
def test_a_skipped_first_exercise_costs_only_its_own_points(lab, tmp_path):
    assign([lab[:4]], tmp_path / "out", None, None, None)
    blank, first = nbformat.read(tmp_path / "out" / f"{lab}.ipynb", 4), f"L{lab[3]}-1"
    work = solved(blank, LABS[lab])
    cell_named(work, f"answer-{first}").source = cell_named(blank, f"answer-{first}").source
    hand_in(tmp_path / "class" / "student" / f"{lab}.ipynb", as_colab_saves(work))
    grade(tmp_path / "class", tmp_path / "marks", [], 30)

    [row] = table(tmp_path / "marks" / "grades.csv")
    lost = cell_named(blank, f"exercise-{first}").metadata.nbgrader.points
    assert (row["status"], float(row["score"])) == ("graded", float(row["out_of"]) - lost), row
    assert not (home() / "workspaces").exists()
