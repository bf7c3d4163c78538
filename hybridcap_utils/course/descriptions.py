"""A system as JSON, and back again.

A description names classes and functions, and holds none of their code. Those that are not the
package's must be in a file that the reader names.
"""

import importlib.util
import inspect
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from hybridcap_utils.course.keys import PACKAGE, in_package, is_library
from hybridcap_utils.plumbing.errors import HybridcapError

# Where a recipe may find the package's functions. None of them runs a file or a command.
USABLE = tuple(f"{PACKAGE}.{part}" for part in ("systems.", "captioners.", "features.encoders"))


def describe(value: Any) -> Any:
    """A system, or any of its settings, as JSON."""
    if inspect.isclass(value) or inspect.isfunction(value):
        return {"module": value.__module__ if in_package(value) else "", "name": value.__name__}
    if is_dataclass(value) or hasattr(value, "_fields"):
        names = [f.name for f in fields(value) if f.init] if is_dataclass(value) else value._fields  # type: ignore[union-attr]
        return describe(type(value)) | {"fields": {n: describe(getattr(value, n)) for n in names}}
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        return {"entries": {name: describe(entry) for name, entry in value.items()}}
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": list(map(describe, value))}
    if value is None or isinstance(value, str | int | float):
        return value
    return {"module": "", "name": f"<{type(value).__name__}>"}


def restore(described: Any, code: dict[str, Any]) -> Any:
    """The value that was described, given what the reader's file defines."""
    match described:
        case {"list": entries}:
            return [restore(entry, code) for entry in entries]
        case {"tuple": entries}:
            return tuple(restore(entry, code) for entry in entries)
        case {"entries": entries}:
            return {name: restore(entry, code) for name, entry in entries.items()}
        case {"module": module, "name": name, "fields": values}:
            kind = _find(module, name, code)
            if not (is_dataclass(kind) or hasattr(kind, "_fields")):
                raise HybridcapError(f"{name} was a dataclass when this system was saved.")
            try:
                return kind(**restore({"entries": values}, code))
            except TypeError as error:
                raise HybridcapError(
                    f"{name} has other fields than when it was saved: {error}"
                ) from None
        case {"module": module, "name": name}:
            return _find(module, name, code)
    return described


def _find(module: str, name: str, code: dict[str, Any]) -> Any:
    module = module.replace(".course.fine_tuning", ".pretrained.fine_tuning")
    if module.startswith(f"{PACKAGE}.") and "__" not in module:
        value = getattr(importlib.import_module(module), name, None)
        if is_dataclass(value) or getattr(value, "__module__", "").startswith(USABLE):
            return value
    elif not module and name in code:
        return code[name]
    if name.startswith("<"):
        raise HybridcapError(
            f"This system's settings hold a {name}, which cannot be saved. Use plain values, "
            "dataclasses, and classes or functions that have a name."
        )
    raise HybridcapError(
        f"This system needs {name}, which is not saved with it. Give the Python file that defines "
        f"{name}, with --code FILE.py."
    )


def run_code(file: Path) -> dict[str, Any]:
    """Run the reader's file, and return the classes and functions of theirs that it names."""
    spec = importlib.util.spec_from_file_location("hybridcap_reader", file)
    if not (spec and spec.loader and file.is_file()):
        raise HybridcapError(
            f"{file} is not a Python file. Copy your model's code into a .py file."
        )
    sys.path.append(str(file.parent.resolve()))  # for any files beside it that it imports
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    named = {n: v for n, v in vars(module).items() if inspect.isclass(v) or inspect.isfunction(v)}
    return {n: v for n, v in named.items() if not in_package(v) and not is_library(v.__module__)}
