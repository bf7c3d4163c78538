"""The sandbox, which a process puts around itself for good. It needs Linux, and no root.

Landlock decides which files the process may open, and seccomp which system calls it may make.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import hybridcap_tools
import hybridcap_utils
from hybridcap_utils.plumbing.errors import HybridcapError

MOST_MEMORY = 3 * 2**30
MOST_WRITTEN = 200 * 2**20
MOST_OPEN_FILES = 256
PR_SET_PDEATHSIG = 1  # from <linux/prctl.h>
SYSTEM_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib")
# What Python and its numerical libraries read to learn about the machine.
SYSTEM_FILES = """
    /dev/urandom /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /usr/share/zoneinfo
    /proc/cpuinfo /proc/meminfo /proc/stat /proc/self/cmdline /proc/self/maps /proc/self/stat
    /proc/self/statm /proc/self/status /sys/devices/system/cpu /sys/fs/cgroup/cpu.max
    /sys/fs/cgroup/cpu/cpu.cfs_period_us /sys/fs/cgroup/cpu/cpu.cfs_quota_us
""".split()
LESSONS = Path(hybridcap_utils.__file__).resolve().parent
TOOLS = Path(hybridcap_tools.__file__).resolve().parent


def variables(folder: Path) -> dict[str, str]:
    """The whole environment of a process that will be confined to this folder."""
    home = str(folder / "home")
    return {
        "HOME": home,
        "TMPDIR": home,
        "USER": "student",
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, _added_libraries())),
    }


def confine(folder: Path, private: Path) -> None:
    """Leave this process Python, the lessons' package, and the `folder`'s work/ and home/.

    The `private` folder stays closed even if it lies among Python's own.
    """
    if sys.platform != "linux":
        raise HybridcapError("it needs Linux")
    import landlockpy
    import seccompy

    from hybridcap_tools.grading.system_calls import restrict_system_calls

    if not landlockpy.supported():
        raise HybridcapError("its kernel has no Landlock, or has it switched off")
    if not seccompy.supported():
        raise HybridcapError("its kernel has no seccomp filters")
    if len(os.listdir("/proc/self/task")) > 1:
        raise HybridcapError("Python starts a second thread, which would stay outside")

    libraries = [Path(name).resolve() for name in SYSTEM_LIBRARIES]
    libraries += [Path(prefix, "lib").resolve() for prefix in (sys.prefix, sys.base_prefix)]
    modules = [Path(entry).resolve() for entry in sys.path]
    # This leaves out a checkout, whose notebooks hold the solutions, and the instructor's folders.
    modules = [m for m in modules if m.name.endswith("-packages") or _is_within(m, libraries)]
    closed = {private.resolve(), TOOLS, *_installed_books(libraries, modules)}

    readable = [*_without(closed, [*libraries, *modules, LESSONS]), *map(Path, SYSTEM_FILES)]
    readable += [file for added in _added_libraries() for file in added.glob("*.so*")]
    sys.path[:] = [_listable(m, closed, folder / "modules" / str(n)) for n, m in enumerate(modules)]
    sys.modules[TOOLS.name] = None  # type: ignore[assignment]  # so that importing it fails
    del os.environ["PYTHONPATH"]

    _restrict_resources()
    _restrict_files([*readable, folder / "modules"], [folder / "work", folder / "home"])
    restrict_system_calls()


def _added_libraries() -> list[Path]:
    """The folders of LD_LIBRARY_PATH, without which the Python of many a cluster cannot start."""
    entries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return [Path(entry) for entry in entries if os.path.isabs(entry)]


def _is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _installed_books(libraries: list[Path], modules: list[Path]) -> Iterator[Path]:
    """Installing hybridcap, in any way and for any Python, puts the solved notebooks there."""
    for library in libraries:
        yield from (book.resolve() for book in library.glob("python*/*-packages/hybridcap_*/_book"))
    for folder in modules:
        yield from (tools.resolve() for tools in folder.glob(TOOLS.name))


def _without(closed: set[Path], paths: Iterable[Path]) -> set[Path]:
    """These paths, less the closed ones.

    A Landlock rule covers all that lies below a folder. So a folder above a closed one gives way
    to its contents.
    """
    above = {parent for path in closed for parent in path.parents}
    waiting, allowed = set(paths), set()
    while waiting:
        path = waiting.pop()
        if path not in above:
            allowed.add(path)
        elif path.is_dir():
            for entry in path.iterdir():
                target = Path(os.path.realpath(entry))
                if target == entry or target not in above:  # a link must not lead us back up
                    waiting.add(target)
    return allowed - closed


def _listable(folder: Path, closed: set[Path], spare: Path) -> str:
    """Python imports only from a folder that it may list. If need be, make one of links."""
    if not any(path.is_relative_to(folder) for path in closed):
        return str(folder)
    links = spare / folder.name
    links.mkdir(parents=True)
    (spare / "real").symlink_to(folder)  # short links take no disk block, and are quick to delete
    for entry in folder.iterdir():
        if entry not in closed:
            (links / entry.name).symlink_to(Path("..", "real", entry.name))
    return str(links)


def _restrict_resources() -> None:
    import resource

    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))  # it ends if the grader does
    limits = {
        resource.RLIMIT_FSIZE: MOST_WRITTEN,
        resource.RLIMIT_NOFILE: MOST_OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        lower_limit(kind, most)


def lower_limit(kind: int, most: int) -> None:
    """Set one of the process's resource limits, unless it is lower already."""
    import resource

    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        most = min(most, ceiling)
    resource.setrlimit(kind, (most, most))


def _restrict_files(readable: list[Path], writable: list[Path]) -> None:
    from landlockpy import AccessFS, Ruleset

    read = AccessFS.READ_FILE | AccessFS.READ_DIR
    write = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    make = AccessFS.MAKE_REG | AccessFS.MAKE_DIR
    move = AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER
    with Ruleset() as rules:  # whatever no rule allows is denied
        for path in readable:
            if not os.path.exists(path):
                continue
            if path.parts[1] == "proc":  # unless it is held open, Linux may make it anew, ruleless
                os.open(path, os.O_PATH)
            rules.allow_path(path, read if path.is_dir() else AccessFS.READ_FILE)
        for path in writable:
            rules.allow_path(path, read | write | make | move)
        rules.allow_path(os.devnull, AccessFS.READ_FILE | write)
        rules.restrict()
