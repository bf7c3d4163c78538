"""Finding what a notebook needs, by running it and listening to Python's audit events."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat.v4 import new_code_cell

from hybridcap_tools.notebooks.execute import execute
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.features.hub import USED_EVENT

LOOK_UP = "socket.getaddrinfo"
# Run first, this writes down each of those events with its first two arguments.
LISTEN = """\
def _listen(path, events):
    import json, sys

    log = open(path, "w", 1, "utf-8")

    def note(event, arguments):
        if event in events:
            print(json.dumps([event, *map(str, arguments[:2])]), file=log)

    sys.addaudithook(note)


_listen({path!r}, {events!r})"""


@dataclass
class Needs:
    """What some notebooks used."""

    files: set[Path] = field(default_factory=set)  #: those that Python itself opened
    hub_files: set[tuple[str, str]] = field(default_factory=set)  #: each repository and name
    network: bool = False  #: whether they would download something that cannot be packed

    def add(self, other: "Needs") -> None:
        """Take in another notebook's."""
        self.files |= other.files
        self.hub_files |= other.hub_files
        self.network |= other.network


def needs_of(source: nbformat.NotebookNode, name: str, run: Run, data: Path) -> Needs:
    """What a solved notebook uses, once all that it makes or downloads is there."""
    before = _contents(run.workspace.folder)
    needs = _run_once(source, name, run, data)
    # Making a model reads more than using it does, so a run that made one is repeated.
    if needs.network or _contents(run.workspace.folder) != before:
        needs = _run_once(source, name, run, data)
    return needs


def _contents(work: Path) -> dict[Path, int]:
    files = [*work.glob("items/*/item.json"), *work.glob("features/*/*")]
    return {file: file.stat().st_size for file in files}


def _run_once(source: nbformat.NotebookNode, name: str, run: Run, data: Path) -> Needs:
    log, notebook = data.with_name("events"), data.with_name(f"{name}.ipynb")
    work = run.workspace.folder
    listen = new_code_cell(LISTEN.format(path=str(log), events=("open", USED_EVENT, LOOK_UP)))
    nbformat.write(nbformat.from_dict({**source, "cells": [listen, *source.cells]}), notebook)
    parameters = {"PROFILE": run.profile.name, "DATA": str(data), "WORK": str(work)}
    with TemporaryDirectory() as home:  # like a student's, it holds no converted encoder
        messages = work / "pages" / "logs" / f"{name}.log"
        execute(notebook, notebook, parameters, messages, {"HYBRIDCAP_HOME": home})

    needs = Needs()
    for line in set(log.read_text("utf-8").splitlines()):
        event, first, second = json.loads(line)
        if event == USED_EVENT:
            needs.hub_files.add((first, second))
        elif event == LOOK_UP:
            needs.network = True
        else:
            needs.files.add(Path(first))
    # Keras keeps its own downloads there, and opens each to check its hash.
    needs.network |= any(file.parts[-3:-1] == (".keras", "models") for file in needs.files)
    return needs
