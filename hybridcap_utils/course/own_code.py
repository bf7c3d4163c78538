"""Telling the reader's own code from ours and the libraries', and reading it as it really runs.

A function is read from memory, as bytecode. So comments do not count, and nor does an edit that has
yet to be imported.
"""

import dis
import importlib.util
import re
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

PACKAGE = "hybridcap_utils"


def in_package(value: object) -> bool:
    """Whether a function or class is hybridcap's."""
    return str(getattr(value, "__module__", "")).partition(".")[0] == PACKAGE


def is_readers(value: type | FunctionType) -> bool:
    """Whether a function or class is neither hybridcap's nor a library's."""
    return not in_package(value) and not is_library(str(value.__module__))


@cache
def is_library(module: str | None) -> bool:
    """Whether a module is installed or part of Python, and so neither ours nor the reader's."""
    name = (module or "__main__").partition(".")[0]
    if name in (PACKAGE, "__main__"):
        return False
    loaded = sys.modules.get(name)
    spec = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(name)
    if not spec:
        return False
    where = spec.origin or next(iter(spec.submodule_search_locations or []), "")
    pythons_own = where.startswith((sysconfig.get_path("stdlib"), "built-in", "frozen"))
    return pythons_own or bool(re.search("(site|dist)-packages", where)) or _is_recorded(where)


def _is_recorded(path: str) -> bool:
    """Whether an installer put this file here, as `pip install --target` does."""
    file = Path(path)
    top = file.parent.parent if file.name == "__init__.py" else file.parent
    line = f"\n{file.relative_to(top).as_posix()},".encode()
    return any(line in b"\n" + record.read_bytes() for record in top.glob("*.dist-info/RECORD"))


@cache
def instructions(code: CodeType) -> list[tuple[str, object]]:
    """What some code does, and the code within it, without line numbers or docstrings."""
    steps: list[tuple[str, object]] = []
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps += instructions(step.argval)
        elif isinstance(step.argval, frozenset):
            steps.append((step.opname, sorted(map(repr, step.argval))))
        else:
            steps.append((step.opname, step.argval))
    return steps


def named_by(function: FunctionType) -> dict[str, object]:
    """The outer variables that a function uses, and what it takes from modules of no library."""

    def names_in(*operations: str) -> list[str]:
        steps = instructions(function.__code__)
        return [name for does, name in steps if does in operations and isinstance(name, str)]

    named: dict[str, object] = {}
    for name in names_in("LOAD_GLOBAL", "LOAD_NAME"):
        if name in function.__globals__:
            named[name] = function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the enclosing function has not set it yet
            named[name] = cell.cell_contents

    taken = names_in("IMPORT_FROM", "LOAD_ATTR", "LOAD_METHOD")
    modules = [value for value in named.values() if isinstance(value, ModuleType)]
    for name in names_in("IMPORT_NAME"):
        if name and not is_library(name) and importlib.util.find_spec(name.partition(".")[0]):
            modules.append(__import__(name, fromlist=taken or ["*"]))
    for module in modules:  # this list grows, with any modules that are reached through these
        if is_library(module.__name__):
            continue
        for name in taken:
            if name in vars(module):
                value = vars(module)[name]
                named[f"{module.__name__}.{name}"] = value
                if isinstance(value, ModuleType) and value not in modules:
                    modules.append(value)
    return named
