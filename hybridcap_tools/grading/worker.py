"""The process in which a notebook's code runs. runner.py starts it.

It reads one request from each line of its input, and answers each with a line: a list of strings.
Both are JSON, since nothing that comes out of this process can be trusted.
"""

import ast
import builtins
import gc
import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import StdinNotImplementedError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from hybridcap_tools.grading import sandbox, solutions
from hybridcap_tools.grading.errors import LONGEST_ERROR, NEWER_SYNTAX, is_syntax_error, message_of
from hybridcap_utils.plumbing.errors import HybridcapError


class NoDisplay(DisplayPublisher):
    """An endless loop must not fill the memory with what it shows."""

    def publish(self, *_: object, **__: object) -> None:  # type: ignore[override]
        """Drop it."""


class Shell(InteractiveShell):
    """IPython, which collects errors where it would show them."""

    errors: list[BaseException | None]

    def showtraceback(self, *_: object, **__: object) -> None:
        """Keep the error that is being handled."""
        self.errors.append(sys.exception())

    showsyntaxerror = showtraceback

    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib` calls this, and there is no window to open."""

    def errors_of(self, code: str) -> list[str]:
        """Run some code as a cell."""
        self.errors = []
        self.run_cell(code)
        raised = [error for error in self.errors if error is not None]
        if any(map(is_syntax_error, raised)) and self.is_newer_python(code):
            return [NEWER_SYNTAX]
        return [message_of(error) for error in raised]

    def is_newer_python(self, code: str) -> bool:
        """Whether this Python cannot parse the code, and one that knows later syntax can."""
        try:
            code = self.transform_cell(code)
            ast.parse(code)
        except SyntaxError:
            import libcst

            with suppress(libcst.ParserSyntaxError, libcst.CSTValidationError):
                libcst.parse_module(code)
                return True
        return False


def new_shell(folder: Path) -> Shell:
    """A shell that keeps no history, shows nothing and has no keyboard."""
    config = Config({"HistoryManager": {"enabled": False}})
    shell = Shell.instance(
        config=config,
        ipython_dir=str(folder / "home"),
        display_pub_class=NoDisplay,
        ast_node_interactivity="none",
        automagic=False,
    )
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)
    builtins.input = _no_keyboard
    return shell


def _no_keyboard(prompt: object = "", /) -> NoReturn:
    raise StdinNotImplementedError("input() has no keyboard to read from while grading.")


def load(imports: list[str]) -> list[str]:
    """Run these import statements, binding no name. Return the modules that have no bytecode."""
    gc.disable()  # modules last, and searching them for garbage is a quarter of TensorFlow's import
    for statement in imports:
        with suppress(Exception, SystemExit):  # it fails again in its own cell
            exec(statement, {})
    gc.freeze()
    gc.enable()
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    cached = [spec for spec in specs if spec and spec.cached]
    return [os.path.realpath(spec.origin) for spec in cached if not os.path.exists(spec.cached)]


def answer(shell: Shell, request: list) -> list[str]:
    """Do what the grader asks."""
    match request:
        case ["record", steps, seed]:
            try:
                solutions.record(steps, seed)
            except HybridcapError as error:
                return [str(error)[:LONGEST_ERROR]]
            return []
        case ["load", imports]:
            return load(imports)
        case ["run", name, pieces]:
            if name:
                solutions.replay(name)
            errors = [error for piece in pieces for error in shell.errors_of(piece)]
            return ["\n".join(dict.fromkeys(errors))[:LONGEST_ERROR]] if errors else []
    raise ValueError(f"Unknown request {request}")


def main() -> None:
    """Confine this process if it is given a private folder, and serve until the input ends."""
    folder, *private = map(Path, sys.argv[1:])
    requests = open(os.dup(0), encoding="utf-8")  # noqa: SIM115  (both stay open to the end)
    replies = open(os.dup(1), "w", encoding="utf-8")  # noqa: SIM115
    shell = new_shell(folder)
    if sys.platform == "linux":
        import resource

        sandbox.lower_limit(resource.RLIMIT_DATA, sandbox.MOST_MEMORY)
    if private:
        # A given cell goes on past its `!pip install`.
        shell.system = lambda line: None  # type: ignore[method-assign]
        try:
            sandbox.confine(folder, *private)
            import_module("numpy.random")  # can Python still load what it has installed?
        except (HybridcapError, OSError, ImportError) as error:
            sys.exit(str(error))
    sys.path.append(os.getcwd())
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    sys.stdout = sys.stderr = open(nowhere, "w", encoding="utf-8")  # noqa: SIM115
    print("[]", file=replies, flush=True)
    for line in requests:
        print(json.dumps(answer(shell, json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
