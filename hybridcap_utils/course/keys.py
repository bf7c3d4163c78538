"""Cache keys that cover the inputs of a piece of work, and all the code that it would run.

A key is made by following names from one function to the next. It reads the functions that are in
memory, as bytecode, so comments do not count, and nor does an edit that has yet to be imported.
"""

import dis
import hashlib
import importlib.util
import inspect
import json
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from hybridcap_utils.features.encoders import DESIGNS

PACKAGE = "hybridcap_utils"
NO_EFFECT = [f"{PACKAGE}.plumbing.{name}" for name in ("errors", "limits", "progress")]


class Key(NamedTuple):
    """What a stored result is filed under. Results that are handed out need only match `inputs`."""

    inputs: str  #: the data, the settings and the reader's own code
    code: str  #: the package's code


def fingerprint(value: object) -> str:
    """A short name that changes whenever the JSON value does."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def key_of(
    *inputs: object, code: object = (), skip: Callable[[type, str], bool] = lambda *_: False
) -> Key:
    """The key of work that uses these inputs, and this `code` besides theirs.

    `skip` is asked about each attribute of a class or its instances, and True leaves it out.
    """
    walk = _Walk(skip)
    readers = [walk.outline(inputs), *walk.definitions(lambda defined: not in_package(defined))]
    return Key(fingerprint(readers), fingerprint([walk.outline(code), *walk.definitions()]))


def in_package(value: object) -> bool:
    """Whether a function or class is hybridcap's."""
    return str(getattr(value, "__module__", "")).partition(".")[0] == PACKAGE


@cache
def is_library(module: str | None) -> bool:
    """Whether a module is installed or part of Python, and so neither ours nor the reader's."""
    name = (module or "__main__").partition(".")[0]
    if name in (PACKAGE, "__main__"):
        return False
    loaded = sys.modules.get(name)
    spec = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(name)
    where = spec and (spec.origin or next(iter(spec.submodule_search_locations or [""])))
    installed = sysconfig.get_path("stdlib"), "built-in", "frozen"
    return bool(where and (where.startswith(installed) or re.search("(site|dist)-packages", where)))


class _Walk:
    """Turns values into JSON. Functions and classes go by name, and wait to be spelt out once."""

    def __init__(self, skip: Callable[[type, str], bool]) -> None:
        self.skip = skip
        self.met: dict[int, Any] = {}
        self.waiting: list[Any] = []

    def outline(self, value: Any, around: tuple[int, ...] = ()) -> object:
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in around or value is DESIGNS:  # a key holds only the design that is in use
            return "..."
        inner = partial(self.outline, around=(*around, id(value)))
        if isinstance(value, type | FunctionType):
            name = str(value.__module__)
            if id(value) not in self.met and name not in NO_EFFECT and not is_library(name):
                self.met[id(value)] = value
                self.waiting.append(value)
            return value.__qualname__
        if isinstance(value, Mapping):
            return [[inner(name), inner(entry)] for name, entry in value.items()]
        if isinstance(value, set | frozenset):
            return [inner(entry) for entry in sorted(value, key=repr)]
        if isinstance(value, list | tuple):
            return list(map(inner, value))
        return [inner(type(value)), inner(self._content(value))]

    def _content(self, value: Any) -> object:
        """What tells an object from others of its class."""
        if isinstance(value, ModuleType):
            return value.__name__
        for wrapper, parts in _WRAPPERS.items():
            if isinstance(value, wrapper):
                return [getattr(value, part) for part in parts]
        if hasattr(value, "__wrapped__"):  # as functools.cache and tf.function leave it
            return value.__wrapped__
        if hasattr(value, "get_weights"):
            return value.get_weights()
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
            return [array.shape, str(array.dtype), hashlib.sha256(content).hexdigest()]
        if is_library(type(value).__module__):
            return re.sub(r"0x[0-9a-fA-F]+", "", repr(value))
        state = object.__getstate__(value)
        if not isinstance(state, dict):  # it has no attributes, or keeps them in slots
            return state
        if in_package(type(value)):  # leave out what ours remember between calls
            settings = getattr(value, "__dataclass_fields__", [n for n in state if n[0] != "_"])
            state = {name: state[name] for name in settings if name in state}
        return {name: part for name, part in state.items() if not self.skip(type(value), name)}

    def definitions(self, wanted: Callable[[Any], bool] = lambda _: True) -> Iterator[object]:
        """Spell out the waiting functions and classes that are wanted, and those that they name."""
        while defined := next(filter(wanted, self.waiting), None):
            self.waiting.remove(defined)
            if isinstance(defined, type):
                members = {
                    name: member
                    for name, member in vars(defined).items()
                    if inspect.isfunction(member) or not name.startswith("__")
                    if not self.skip(defined, name)
                }
                yield self.outline([defined.__bases__, members])
            else:
                given = [defined.__defaults__, defined.__kwdefaults__, _named_by(defined)]
                yield [_bytecode(defined.__code__), self.outline(given)]


_WRAPPERS: dict[type, tuple[str, ...]] = {
    partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    property: ("fget",),
    cached_property: ("func",),
}


@cache
def _instructions(code: CodeType) -> list[tuple[str, object]]:
    """What some code does, and the code within it, without line numbers or docstrings."""
    steps: list[tuple[str, object]] = []
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps += _instructions(step.argval)
        elif isinstance(step.argval, frozenset):
            steps.append((step.opname, sorted(map(repr, step.argval))))
        else:
            steps.append((step.opname, step.argval))
    return steps


@cache
def _bytecode(code: CodeType) -> str:
    return fingerprint(repr([code.co_varnames, _instructions(code)]))


def _named_by(function: FunctionType) -> dict[str, object]:
    """The outer variables that a function uses, and what it takes from modules of no library."""
    steps = [
        (does, name) for does, name in _instructions(function.__code__) if isinstance(name, str)
    ]
    used = [name for does, name in steps if does in ("LOAD_GLOBAL", "LOAD_NAME")]
    named = {name: function.__globals__[name] for name in used if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the enclosing function has not set it yet
            named[name] = cell.cell_contents
    taken = [name for does, name in steps if does in ("IMPORT_FROM", "LOAD_ATTR", "LOAD_METHOD")]
    imported = [name for does, name in steps if does == "IMPORT_NAME" and not is_library(name)]
    modules = [value for value in named.values() if isinstance(value, ModuleType)]
    for name in imported:
        if name and importlib.util.find_spec(name.partition(".")[0]):
            modules.append(__import__(name, fromlist=taken or ["*"]))
    for module in modules:  # this list grows, with any modules that are reached through these
        for name in taken if not is_library(module.__name__) else ():
            if name in vars(module):
                value = named[f"{module.__name__}.{name}"] = vars(module)[name]
                if isinstance(value, ModuleType) and value not in modules:
                    modules.append(value)
    return named
