"""Starting a fresh Python for one run of a notebook, and stopping it if it passes a limit."""

import compileall
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil

from hybridcap_tools.grading import sandbox
from hybridcap_tools.notebooks.kernel import using_threads
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.loading import BACKENDS, installed_backends

TIMED_OUT, CRASHED = "timed out", "crashed"
LOADING_SECONDS = 600  # for the imports, of which TensorFlow's can take minutes on a busy machine
MOST_THREADS = 200
ENTRY_BYTES = 20_000  # what even an empty file counts as, so that their number is bounded too
LONGEST_REPLY = 10_000_000
NO_INSTALLING = {"PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1"}
REFUSAL = """\
Students' code cannot be put in a sandbox on this machine: {}.
The sandbox needs Linux 5.13 or later with Landlock, as in Ubuntu 22.04, Debian 12 and later ones.
Grade on such a machine: on Windows in WSL 2, and on a Mac in a virtual machine.
Or add --no-sandbox, which runs their code with your rights, files and network."""


class Stopped(Exception):
    """The process has ended. The argument says why: TIMED_OUT or CRASHED."""


class NotStarted(HybridcapError):
    """The process ended before it was given any code."""


@cache
def why_no_sandbox() -> str:
    """What goes wrong when we start one, or "" if nothing does."""
    try:
        with fresh_python(sandboxed=True):
            return ""
    except NotStarted as error:
        return str(error)


def require_sandbox() -> None:
    """Refuse to go on where there is none."""
    if reason := why_no_sandbox():
        raise HybridcapError(REFUSAL.format(reason))


@contextmanager
def fresh_python(sandboxed: bool) -> Iterator["Runner"]:
    """A new process in a new folder. Neither is left afterwards."""
    if sandboxed and sys.platform != "linux":
        raise NotStarted("it does not run Linux")
    with TemporaryDirectory(prefix="hybridcap-", ignore_cleanup_errors=True) as temporary:
        runner = Runner(Path(temporary).resolve(), sandboxed)
        try:
            runner.wait_until_ready()
            yield runner
        finally:
            runner.close()


class Runner:
    """The grader's end of the pipes to worker.py."""

    def __init__(self, folder: Path, sandboxed: bool) -> None:
        self.folder, self.sandboxed = folder, sandboxed
        (folder / "work").mkdir()
        (folder / "home").mkdir()
        command = [sys.executable, "-P", "-m", "hybridcap_tools.grading.worker", str(folder)]
        if sandboxed:
            command.append(str(home().resolve()))
        variables = sandbox.variables(folder) if sandboxed else os.environ | NO_INSTALLING
        variables |= using_threads(1)
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        variables["PYTHONHASHSEED"] = "0"  # a set has the same order when we grade again
        variables["MPLBACKEND"] = "agg"
        # Marks must not depend on the backend, the keras.json or the GPU that the grader has.
        variables["KERAS_BACKEND"] = (installed_backends() or BACKENDS)[0]
        variables["KERAS_HOME"] = str(folder / "home")
        variables["CUDA_VISIBLE_DEVICES"] = "-1"
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder / "work",
            env=variables,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        self.deadline = time.monotonic() + LOADING_SECONDS
        self.timed_out, self.closing = False, Event()
        self.watcher = Thread(target=self._watch, daemon=True)
        self.watcher.start()

    def wait_until_ready(self) -> None:
        """Until then, what it writes are Python's own messages."""
        said = "Python did not start"
        for line in self.replies:
            if line.strip() == b"[]":
                return
            said = line.decode(errors="replace").strip() or said
        raise NotStarted(said)

    def record(
        self, imports: Sequence[str], steps: Sequence[tuple[str, list[str]]], seed: int
    ) -> None:
        """Record what the solutions give on the hidden cases."""
        try:
            self.load(imports)
            faults = self._ask(["record", steps, seed], LOADING_SECONDS)
        except Stopped as stop:
            raise HybridcapError(f"its own solution {stop} on the hidden cases.") from None
        if faults:
            raise HybridcapError(faults[0])

    def load(self, imports: Sequence[str]) -> None:
        """Import ahead, so that no cell is timed for it."""
        uncompiled = self._ask(["load", imports], LOADING_SECONDS)
        # The sandbox cannot store bytecode, and would compile TensorFlow again for each student.
        if self.sandboxed and not sys.dont_write_bytecode:
            for file in uncompiled:
                if os.access(os.path.dirname(file), os.W_OK):
                    compileall.compile_file(file, quiet=2)

    def run(self, name: str, pieces: Sequence[str], seconds: float) -> str:
        """Run a step, going on past a piece that fails. Return its errors."""
        return "".join(self._ask(["run", name, pieces], seconds))

    def close(self) -> None:
        """End the process, and any that it started."""
        self.closing.set()
        self.watcher.join()
        self._kill()
        with suppress(OSError):  # a request may be left unread
            self.requests.close()
        self.replies.close()
        self.process.wait()

    def _ask(self, request: list[object], seconds: float) -> list[str]:
        self.deadline = time.monotonic() + seconds
        with suppress(OSError, ValueError, RecursionError):
            self.requests.write(json.dumps(request).encode() + b"\n")
            self.requests.flush()
            reply = json.loads(self.replies.readline(LONGEST_REPLY))
            if isinstance(reply, list) and all(isinstance(part, str) for part in reply):
                return reply
        raise Stopped(TIMED_OUT if self.timed_out else CRASHED)

    def _watch(self) -> None:
        while not self.closing.wait(0.1):
            self.timed_out = time.monotonic() > self.deadline
            if self.timed_out or not self._is_within_limits():
                self._kill()  # a loop could swallow an interrupt
                return

    def _is_within_limits(self) -> bool:
        try:
            process = psutil.Process(self.process.pid)
            if process.status() == psutil.STATUS_ZOMBIE:  # its children may still hold the pipes
                return False
            if not self.sandboxed:
                return True
            return (
                process.memory_info().rss <= sandbox.MOST_MEMORY
                and process.num_threads() <= MOST_THREADS
                and not _holds_too_much([self.folder / "work", self.folder / "home"], process.pid)
            )
        except (psutil.Error, OSError):  # it has ended, or has made a folder that we cannot read
            return False

    def _kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)


def _holds_too_much(folders: Sequence[Path], pid: int) -> bool:
    """Whether their files, with any that the process has deleted and keeps open, pass the limit."""
    waiting, total = list(map(str, folders)), 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if (about := link.stat()).st_nlink == 0:
                total += about.st_size
    while waiting:
        with suppress(FileNotFoundError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                total += max(entry.stat().st_size, ENTRY_BYTES)
                if total > sandbox.MOST_WRITTEN:
                    return True
                if entry.is_dir():
                    waiting.append(entry.path)
    return total > sandbox.MOST_WRITTEN
