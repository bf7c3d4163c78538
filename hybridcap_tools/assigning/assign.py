"""What `hybridcap assign` does: write student notebooks, and pack what they need."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat.v4 import new_code_cell

from hybridcap_tools.assigning.handout import addresses_of, handout, pages_for, revision
from hybridcap_tools.assigning.keys import Key, keys_folder, own_seed, read_key
from hybridcap_tools.assigning.materials import pack, write_thumbnails
from hybridcap_tools.grading.marking import mark
from hybridcap_tools.grading.submissions import cells_of
from hybridcap_tools.notebooks.book import find_book, find_chapters, parameters_of
from hybridcap_tools.notebooks.editions import is_check
from hybridcap_tools.notebooks.execute import execute
from hybridcap_tools.site.build import last_build
from hybridcap_utils.course.overrides import choose_profile
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.course.profiles import Profile
from hybridcap_utils.course.workspace import workspace_folder
from hybridcap_utils.errors import HybridcapError, some
from hybridcap_utils.files import replacing
from hybridcap_utils.progress import announce

MATERIALS = "materials.zip"
# Run first, this lists every file that a notebook opens.
WATCH = """\
import sys
_opened = open({log!r}, "w", 1, "utf-8", "replace")
sys.addaudithook(lambda event, about: event == "open" and print(about[0], file=_opened))"""


def assign(
    wanted: Sequence[str], out: Path, profile_name: str | None, data: Path | None, work: Path | None
) -> str:
    """Write the student edition of each chapter or notebook, and say what was written."""
    book, profile = find_book(), choose_profile(profile_name or "quick")
    keys = {path: read_key(path, own_seed()) for path in _find_sources(book, wanted)}
    with_run = [key for path, key in keys.items() if "PROFILE" in parameters_of(path)]
    materials = MATERIALS if with_run and (profile.source != "scenes" or data) else None
    names = [f"{key.name}.ipynb" for key in keys.values()]
    if len({name.casefold() for name in names}) < len(names):
        raise HybridcapError("Two of those notebooks have the same name. Rename one.")
    if out.exists() and not out.is_dir():
        raise HybridcapError(f"{out} is a file. Give a folder as --out.")
    if taken := [name for name in [*names, materials] if name and (out / name).exists()]:
        raise HybridcapError(f"{out} already holds {some(taken)}. Choose another folder.")

    chapters = [chapter.resolve() for chapter in find_chapters(book)]
    for path, key in keys.items():
        if path not in chapters:  # the book's own are tried by its tests
            _try_out(key, path)
    lines = [f"Wrote {some(names, 12)} in {out}."]
    if materials:
        _pack_for(with_run, profile, data, workspace_folder(work, profile.name), out / MATERIALS)
        megabytes = (out / MATERIALS).stat().st_size / 1e6
        lines += [f"Hand out {MATERIALS} too: {megabytes:.0f} MB."]
        if megabytes > 200 and len(with_run) > 1:
            lines += ["A folder for each chapter would be smaller."]
    addresses = addresses_of(book)
    pages = {} if addresses.site else pages_for((k.handed_out for k in keys.values()), book, names)
    for page in (page for page in pages if not (out / page).exists()):
        with replacing(out / page) as file:
            file.write_text(pages[page], "utf-8")
    if pages:
        lines += ["They link to the pages in book/ there. To link to a site, set html.baseurl."]
    for key, name in zip(keys.values(), names, strict=True):
        key.keep()
        edition = handout(
            key.source, key.name, addresses, [*names, *pages], profile.name, materials
        )
        with replacing(out / name) as file:
            nbformat.write(edition, file)
    if addresses.repository:
        lines += ["On Colab they install hybridcap at {}. {}".format(*revision()).strip()]
    else:
        lines += ["They need hybridcap installed. For Colab, set repository.url in _config.yml."]
    return "\n".join([*lines, f"`hybridcap grade` will find the answers in {keys_folder()}."])


def _find_sources(book: Path, wanted: Sequence[str]) -> list[Path]:
    paths = [] if wanted else find_chapters(book)
    for word in wanted:
        path = Path(word).expanduser()
        if not path.is_file() and path.name != word:
            raise HybridcapError(f"{word} is not a file.")
        paths += [path] if path.is_file() else find_chapters(book, [word])
    return list(dict.fromkeys(path.resolve() for path in paths))


def _try_out(key: Key, path: Path) -> None:
    """Make sure that the solution earns full marks, and an untouched notebook none."""
    if not key.solved:
        raise HybridcapError(f"{path} has no cell that is marked for nbgrader.")
    for name, cell in key.solved.items():
        if is_check(cell) and not cell.metadata.nbgrader.points:
            raise HybridcapError(f"{path}: {name} is worth 0 points. Give it its points.")
    announce(f"Trying {path.name}, solved and untouched.")
    try:
        solved = mark(cells_of(key.source), key, timeout=300)[0]
    except HybridcapError as error:
        raise HybridcapError(f"{path}: {error}") from None
    for check in solved:
        if not check.points:
            raise HybridcapError(f"{path}: its own solution fails {check.name}. {check.comment}")
    for check in mark(cells_of(key.handed_out), key, timeout=300)[0]:
        if check.points:
            raise HybridcapError(f"{path}: an untouched notebook passes {check.name}.")


def _pack_for(
    keys: Sequence[Key], profile: Profile, data: Path | None, work: Path, target: Path
) -> None:
    """Run the solved notebooks on thumbnails, and pack whatever they read."""
    if not data and (last := last_build(work, profile.name)):
        data = last["data"] if last["profile"] == profile.name else None
    with TemporaryDirectory() as temporary:
        folder, opened = Path(temporary).resolve(), set()
        write_thumbnails(Run(profile, data, work).corpus, folder / "data")
        run = Run(profile, folder / "data", work)
        for key in keys:
            announce(f"Running {key.name}.ipynb, to make and find what it needs.")
            before = _contents(work)
            files = _files_opened(key, run, folder)
            # Making a model reads more than using it does, so a run that made one is repeated.
            opened |= files if _contents(work) == before else _files_opened(key, run, folder)
        announce("Packing.")
        pack(run, folder / "data", opened, target)


def _contents(work: Path) -> dict[Path, int]:
    files = [*work.glob("items/*/item.json"), *work.glob("features/*/*")]
    return {file: file.stat().st_size for file in files}


def _files_opened(key: Key, run: Run, folder: Path) -> set[Path]:
    log, work = folder / "opened.txt", run.workspace.folder
    cells = [new_code_cell(WATCH.format(log=str(log))), *key.source.cells]
    nbformat.write(
        nbformat.from_dict({**key.source, "cells": cells}), path := folder / f"{key.name}.ipynb"
    )
    parameters = {"PROFILE": run.profile.name, "DATA": str(folder / "data"), "WORK": str(work)}
    try:
        execute(path, path, parameters, work / "pages" / "logs" / f"assign-{key.name}.log")
    except HybridcapError as error:
        raise HybridcapError(f"{key.name}.ipynb failed in {error}") from None
    return {Path(line) for line in set(log.read_text("utf-8").splitlines())}
