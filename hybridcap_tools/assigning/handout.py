"""The notebook that a student gets: no answers, and a first cell that sets everything up."""

import json
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from hybridcap_tools.notebooks import editions
from hybridcap_utils import __version__
from hybridcap_utils.files import read_text

# The stamp is text, because editors and students drop metadata.
STAMP = re.compile(r"`hybridcap assignment ([0-9a-f]{16})`")
HANDING_IN = """\
**If you hand this in:** restart the kernel and run the exercises from top to bottom first, as the
grader will. Leave the checks as they are. Keep the file's name, and this line:
`hybridcap assignment {version}`"""
INSTALL = """\
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("hybridcap_utils"):  # as on Colab
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    if subprocess.run([*pip, f"git+{REPOSITORY}@{REVISION}"]).returncode:
        print(f"Could not install {REVISION}, so trying the newest. Tell your instructor.")
        subprocess.run([*pip, f"git+{REPOSITORY}"], check=True)
    importlib.invalidate_caches()
"""


class Addresses(NamedTuple):
    """Where the project is published, as `_config.yml` has it. Either may be empty."""

    repository: str = ""
    site: str = ""


def addresses_of(book: Path) -> Addresses:
    """Read them from a book's `_config.yml`."""
    config = yaml.safe_load(read_text(book / "_config.yml")) or {}
    repository, html = config.get("repository") or {}, config.get("html") or {}
    addresses = repository.get("url"), html.get("baseurl")
    return Addresses(*(str(address or "").strip().rstrip("/") for address in addresses))


@cache
def revision(package: Path = Path(__file__).parents[2] / "hybridcap_utils") -> tuple[str, str]:
    """This hybridcap's commit, or else its version's tag, and any advice about publishing it."""

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=package, capture_output=True).stdout.decode()

    if shutil.which("git") and git("ls-files", "student.py"):
        commit = git("rev-parse", "HEAD").strip()
        if git("status", "--porcelain", "."):
            return commit, "It lacks your changes to the package: commit them, and assign again."
        return commit, "" if git("branch", "--remotes", "--contains") else "Push it first."
    for installed in metadata.distributions(name="hybridcap"):  # pip notes what it cloned
        if origin := json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info"):
            return origin["commit_id"], ""
    return f"v{__version__}", "If the repository lacks that tag, they get its newest commit."


def handout(
    source: NotebookNode,
    name: str,
    addresses: Addresses,
    beside: Collection[str] = (),
    profile: str | None = None,
    materials: str | None = None,
) -> NotebookNode:
    """The student's edition of the notebook `name`, for a folder with the files `beside`."""
    notebook = editions.without_answers(source)
    editions.relink(notebook, addresses.site, beside)
    cells = notebook.cells
    first = next((cell for cell in cells if editions.has_tag(cell, "parameters")), None)
    if first is None and addresses.repository:
        first = new_code_cell()
        cells.insert(int(cells[0].cell_type == "markdown"), first)
    if first is not None:
        first.source = _first_cell(first.source, name, addresses.repository, profile, materials)
        first.metadata.tags = [*first.metadata.get("tags", []), "set-up"]
    if graded := list(editions.graded_cells(notebook).values()):
        note = HANDING_IN.format(version=editions.version_of(source))
        cells.insert(cells.index(graded[0]), new_markdown_cell(note))
    notebook.nbformat_minor = 5
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    return notebook


def pages_for(
    sources: Iterable[NotebookNode], book: Path, names: Collection[str]
) -> dict[str, str]:
    """The pages that the notebooks `names` link to, as they should be in a folder `book` beside."""
    text = "\n".join(cell.source for source in sources for cell in source.cells)
    linked = {link["page"].removeprefix("../") + ".md" for link in editions.LINK.finditer(text)}
    pages = sorted(page for page in linked if (book / page).is_file())

    def moved(link: re.Match[str]) -> str:
        if (notebook := link["file"].removeprefix("../notebooks/")) in names:
            return f"[{link[1]}](../{notebook}{link['part']})"
        return link[0] if f"book/{link['file']}" in pages else link[1]

    pattern = r"!?\[([^][]*)\]\((?P<file>[^):#]+)(?P<part>(#[^)]*)?)\)"
    return {page: re.sub(pattern, moved, read_text(book / page)) for page in pages}


def _first_cell(
    code: str, name: str, repository: str, profile: str | None, materials: str | None
) -> str:
    call = "prepare()"
    if re.search(r"(?m)^PROFILE = ", code):
        if profile:
            code = re.sub(r"(?m)^PROFILE = .*", f'PROFILE = "{profile}"', code)
        if materials:
            code += f'\nMATERIALS = "{materials}"  # the photos, features and models'
            arguments = "materials=MATERIALS"
        else:
            code += "\nDRIVE = False  # on Colab, True keeps slow results in your Google Drive"
            arguments = f"{name!r}, PROFILE, DATA, WORK, DRIVE"
        if re.search(r"(?m)^SETTINGS\b", code):
            arguments += ", settings=SETTINGS"
        call = f"DATA, WORK = prepare({arguments})"
    if repository:
        code += f"\nREPOSITORY = {repository!r}\nREVISION = {revision()[0]!r}\n\n{INSTALL}"
    return f"{code.strip()}\n\nfrom hybridcap_utils.student import prepare\n\n{call}"
