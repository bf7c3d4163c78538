"""Notebooks as students hand them in."""

import copy
import csv
import json
import re
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest

BOOK = Path(__file__).parents[2]
HIDDEN = re.compile(r"# BEGIN HIDDEN TESTS\n(.*?)# END HIDDEN TESTS", re.DOTALL)


def cell_named(notebook, name):
    [cell] = [c for c in notebook.cells if c.metadata.get("nbgrader", {}).get("grade_id") == name]
    return cell


def solved(handed_out, source):
    """The student's edition with every answer copied in from the source."""
    notebook = copy.deepcopy(handed_out)
    for cell in source.cells:
        if cell.metadata.get("nbgrader", {}).get("solution"):
            text = re.sub(r"(?m)^.*(BEGIN|END) SOLUTION.*\n?", "", cell.source)
            cell_named(notebook, cell.metadata.nbgrader.grade_id).source = text
    return notebook


def as_colab_saves(notebook):
    """Format 4.0, with Colab's metadata. The worst case, in which none of ours is left."""
    cells = [
        {"cell_type": c.cell_type, "source": c.source.splitlines(True), "metadata": {"id": f"x{n}"}}
        | ({"execution_count": None, "outputs": []} if c.cell_type == "code" else {})
        for n, c in enumerate(notebook.cells)
    ]
    metadata = {"colab": {"provenance": []}, "kernelspec": {"name": "python3", "display_name": "3"}}
    saved = {"nbformat": 4, "nbformat_minor": 0, "metadata": metadata, "cells": cells}
    return nbformat.from_dict(saved)


def hand_in(path, notebook):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook), "utf-8")


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    """All that is in a folder, hidden or not. A folder in it has no bytes."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


@contextmanager
def files_stopping_at(most_bytes):
    """As on a disk that fills: the system refuses to let any file grow past a size."""
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
