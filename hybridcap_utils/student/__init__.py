"""What the first cell of a student's notebook calls.

On Colab the package arrives without its dependencies, so this file imports none until they are in.
"""

import importlib
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.loading import check_backend

__all__ = ["prepare"]

# Only the tools need these, and nbgrader would replace the Jupyter server that Colab runs on.
FOR_BUILDING = """
    ipykernel jupyter-book landlockpy libcst nbgrader papermill psutil seccompy
    sphinx-mathjax-offline typer
""".split()
DRIVE = Path("/content/drive")


def prepare(
    chapter: str = "",
    profile: str = "quick",
    data: Path | str | None = None,
    work: Path | str | None = None,
    drive: bool = False,
    materials: Path | str | None = None,
    settings: Mapping[str, object] | None = None,
) -> tuple[Path | str | None, Path | str | None]:
    """Install what is missing, say how long a chapter will take, and return its DATA and WORK.

    With `drive`, the workspace is in Google Drive. With `materials`, the file that came with an
    assignment, both the data and the workspace come from that. `settings` are the notebook's
    SETTINGS.
    """
    if not (find_spec("hybridcap_tools") and find_spec("nbgrader")):  # it was not installed whole
        _install_dependencies()
    check_backend()
    # TensorFlow logs to file 2 before it reads any setting, and Jupyter would show that in red.
    with suppress(OSError):  # a kernel whose stderr has no number does not show that file
        os.dup2(sys.stderr.fileno(), 2)  # send it to the terminal that Jupyter runs in
    from hybridcap_utils.course.overrides import choose_profile
    from hybridcap_utils.course.workspace import workspace_folder
    from hybridcap_utils.plumbing.files import read_json
    from hybridcap_utils.student.materials import unpack
    from hybridcap_utils.student.waiting import forecast

    _mend_moved_imports()
    if drive:
        work = DRIVE / "MyDrive" / (work or Path("hybridcap", choose_profile(profile).name))
        if not work.is_relative_to(DRIVE):
            raise HybridcapError(f"DRIVE is True, but WORK is {work}. Set it to a folder's name.")
    if any(Path(path).is_relative_to(DRIVE) for path in (data, work, materials) if path):
        _mount_drive()
    if materials:
        folder = unpack(Path(materials).expanduser())
        data = folder / "data"
        work = folder / "work"
        print("The photos, features and models are ready.")
        if read_json(folder / "materials.json").get("network") is False:
            print("Nothing needs a network.")
    elif chapter:
        chosen = choose_profile(profile, settings)
        print(forecast(chapter, chosen, data, workspace_folder(work, chosen.name)))
    return data, work


def _install_dependencies() -> None:
    from packaging.requirements import Requirement  # it comes with every kernel

    def is_met(need: Requirement) -> bool:
        try:
            return need.specifier.contains(metadata.version(need.name), prereleases=True)
        except metadata.PackageNotFoundError:
            return False

    declared = map(Requirement, metadata.requires("hybridcap") or [])
    needs = [need for need in declared if not need.marker and need.name not in FOR_BUILDING]
    if not all(map(is_met, needs)):
        print("Installing the packages that the book needs. This takes a minute or two.")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", *map(str, needs)]
        result = subprocess.run(pip, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise HybridcapError(f"pip could not install them:\n{result.stderr}")
        importlib.invalidate_caches()


def _mend_moved_imports() -> None:
    """From now on, a cell that an earlier release handed out finds the names that have moved."""
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    if shell and _with_todays_imports not in shell.input_transformers_post:
        shell.input_transformers_post.append(_with_todays_imports)


def _with_todays_imports(lines: list[str]) -> list[str]:
    from hybridcap_utils.course.migration.notebooks import with_todays_imports

    return with_todays_imports("".join(lines)).splitlines(keepends=True)


def _mount_drive() -> None:
    try:
        drive = importlib.import_module("google.colab.drive")
    except ImportError:
        raise HybridcapError("Drive works only on Colab. Here, set WORK to a folder.") from None
    drive.mount(str(DRIVE))
