"""What `hybridcap assign` does: write student notebooks, and pack what they need."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from hybridcap_tools.assigning.handout import addresses_of, handout, pages_for
from hybridcap_tools.assigning.keys import Key, give_seed, kept_keys, keys_folder, read_key
from hybridcap_tools.assigning.lessons import LESSONS, lessons_zip
from hybridcap_tools.assigning.materials import pack, write_thumbnails
from hybridcap_tools.assigning.needs import Needs, needs_of
from hybridcap_tools.grading.errors import FOREIGN, IN_THE_SANDBOX
from hybridcap_tools.grading.marking import mark
from hybridcap_tools.grading.runner import why_no_sandbox
from hybridcap_tools.grading.submissions import cells_of
from hybridcap_tools.notebooks.book import find_book, find_chapters, parameters_of
from hybridcap_tools.notebooks.editions import is_check
from hybridcap_tools.outputs import written_together
from hybridcap_tools.site import PRIVATE
from hybridcap_tools.site.build import columns_of, last_build
from hybridcap_utils.course.overrides import changed, choose_profile
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.course.profiles import Profile
from hybridcap_utils.course.workspace import workspace_folder
from hybridcap_utils.plumbing.errors import HybridcapError, some
from hybridcap_utils.plumbing.progress import announce

MATERIALS = "materials.zip"


def assign(
    wanted: Sequence[str],
    out: Path,
    profile_name: str | None,
    data: Path | None,
    work: Path | None,
    sandboxed: bool = True,
    columns: Mapping[str, str] = {},
) -> str:
    """Write the student edition of each chapter or notebook, and say what was written."""
    book, profile = find_book(), choose_profile(profile_name or "quick")
    keys = {path: read_key(path) for path in _find_sources(book, wanted)}
    with_run = [key for path, key in keys.items() if "PROFILE" in parameters_of(path)]
    materials = MATERIALS if with_run and (profile.source != "scenes" or data) else None
    names = [f"{key.name}.ipynb" for key in keys.values()]
    if len({name.casefold() for name in names}) < len(names):
        raise HybridcapError("Two of those notebooks have the same name. Rename one.")
    _check_folder(out, [*names, materials] if materials else names)

    chapters = [chapter.resolve() for chapter in find_chapters(book)]
    kept = kept_keys()
    for path, key in keys.items():
        give_seed(key, kept)
        if path not in chapters:  # the book's own are tried by its tests
            _try_out(key, path, sandboxed and not why_no_sandbox())  # its code is your own
    addresses = addresses_of(book)
    pages = {} if addresses.site else pages_for((k.handed_out for k in keys.values()), book, names)
    with written_together(out) as folder:
        if materials:
            _pack_for(
                with_run, profile, data, columns, workspace_folder(work, profile.name), folder
            )
        (folder / LESSONS).write_bytes(lessons_zip())
        for page, text in pages.items():
            if not (out / page).exists():
                (folder / page).parent.mkdir(exist_ok=True)
                (folder / page).write_text(text, "utf-8")
        beside = [*names, *pages]
        for key, name in zip(keys.values(), names, strict=True):
            edition = handout(key.source, key.name, addresses, beside, profile.name, materials)
            nbformat.write(edition, folder / name)
        for key in keys.values():
            key.keep()

    lines = [f"Wrote {some(names, 12)} in {out}."]
    lines += [f"Students who have not installed hybridcap, as on Colab, need {LESSONS} too."]
    if materials:
        megabytes = (out / MATERIALS).stat().st_size / 1e6
        lines += [f"All of them need {MATERIALS}: {megabytes:.0f} MB."]
        if megabytes > 200 and len(with_run) > 1:
            lines += ["A folder for each chapter would be smaller."]
    if pages:
        lines += ["They link to the pages in book/ there. To link to a site, set html.baseurl."]
    return "\n".join([*lines, f"`hybridcap grade` will find the answers in {keys_folder()}."])


def _check_folder(out: Path, names: Sequence[str]) -> None:
    """Refuse a folder in which anything would be overwritten."""
    if out.exists() and not out.is_dir():
        raise HybridcapError(f"{out} is a file. Give a folder as --out.")
    taken = [name for name in names if (out / name).exists()]
    if (out / LESSONS).exists() and (out / LESSONS).read_bytes() != lessons_zip():
        taken.append(f"another {LESSONS}")
    if taken:
        raise HybridcapError(f"{out} already holds {some(taken)}. Choose another folder.")


def _find_sources(book: Path, wanted: Sequence[str]) -> list[Path]:
    paths = [] if wanted else find_chapters(book)
    for word in wanted:
        path = Path(word).expanduser()
        if not path.is_file() and path.name != word:
            raise HybridcapError(f"{word} is not a file.")
        paths += [path] if path.is_file() else find_chapters(book, [word])
    return list(dict.fromkeys(path.resolve() for path in paths))


def _try_out(key: Key, path: Path, sandboxed: bool) -> None:
    """Make sure that the solution earns full marks, and an untouched notebook none."""
    if not key.solved:
        raise HybridcapError(f"{path} has no cell that is marked for nbgrader.")
    for name, cell in key.solved.items():
        if is_check(cell) and not cell.metadata.nbgrader.points:
            raise HybridcapError(f"{path}: {name} is worth 0 points. Give it its points.")
    announce(f"Trying {path.name}, solved and untouched.")
    try:
        solved = mark(cells_of(key.source), key, timeout=300, sandboxed=sandboxed)[0]
    except HybridcapError as error:
        raise HybridcapError(f"{path}: {error}{_advice(str(error), sandboxed)}") from None
    for check in solved:
        if not check.points:
            fault = f"its own solution fails {check.name}. {check.comment}"
            raise HybridcapError(f"{path}: {fault}{_advice(fault, sandboxed)}")
    for check in mark(cells_of(key.handed_out), key, timeout=300, sandboxed=sandboxed)[0]:
        if check.points:
            raise HybridcapError(f"{path}: an untouched notebook passes {check.name}.")


def _advice(fault: str, sandboxed: bool) -> str:
    return f"\n{IN_THE_SANDBOX}" if sandboxed and FOREIGN.search(fault) else ""


def _pack_for(
    keys: Sequence[Key],
    profile: Profile,
    data: Path | None,
    columns: Mapping[str, str],
    work: Path,
    out: Path,
) -> None:
    """Run the solved notebooks on thumbnails, and pack whatever they read.

    They run in a workspace of their own, or their systems would replace the instructor's.
    """
    last = last_build(work, profile.name)
    if last and last["profile"] == profile.name:
        data, columns = data or last["data"], {**columns_of(last, data), **columns}
    with TemporaryDirectory() as temporary:
        thumbnails, needs = Path(temporary).resolve() / "data", Needs()
        write_thumbnails(Run(changed(profile, columns), data, work).corpus, thumbnails)
        run = Run(profile, thumbnails, work / PRIVATE / "assigning")
        for key in keys:
            announce(f"Running {key.name}.ipynb, to make and find what it needs.")
            try:
                needs.add(needs_of(key.source, key.name, run, thumbnails))
            except HybridcapError as error:
                raise HybridcapError(f"{key.name}.ipynb failed in {error}") from None
        if needs.network:
            announce("Students will need a network: a notebook downloads what cannot be packed.")
        announce("Packing.")
        pack(run, thumbnails, needs, out / MATERIALS)
