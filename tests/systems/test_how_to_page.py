"""book/own-model.md, run as a reader would: in a notebook, and then from the command line."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import nbclient
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from hybridcap_tools.notebooks.kernel import this_python
from hybridcap_utils import HybridcapError
from hybridcap_utils.course import PhotoCaptioner

PAGE = (Path(__file__).parents[2] / "book" / "own-model.md").read_text("utf-8")
CELLS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
COMMANDS = re.search(r"```bash\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
AFTERWARDS = """\
def models():
    return len([*run.workspace.folder.glob("items/*/model.weights.h5")])

print(models(), run.recipe(wide)["item"] == run.recipe(mine)["item"])
run.captions(mine, "test")"""


def text_of(cell):
    return "".join(
        out.get("text") or out.get("data", {}).get("text/html", "") for out in cell.outputs
    )


@pytest.mark.slow
def test_the_page_runs_and_its_systems_caption_from_the_command_line(
    tmp_path, tiny_settings, hybridcap
):
    cells = [
        c.replace('work="my-work"', f'work="my-work", settings={tiny_settings}') for c in CELLS
    ]
    commented = CELLS[2].replace("def attend", "# a comment\ndef attend")
    count = f"{CELLS[3]}\nprint(models())"
    edits = [AFTERWARDS, commented, count, CELLS[2].replace("** 0.5", "** 0.25"), count]
    notebook = new_notebook(cells=list(map(new_code_cell, [*cells, *edits, CELLS[2], CELLS[3]])))
    nbclient.execute(notebook, tmp_path, kernel_manager_class=this_python({}, subprocess.DEVNULL))
    *_, table, afterwards, _, after_comment, _, after_edit, _, _ = map(text_of, notebook.cells)
    assert all(word in table for word in ("panel", "95% interval", "gain over better-attention"))
    assert afterwards.split() == ["3", "True"]  # ours, the transformer, and the rewarded one
    assert (after_comment.split()[-1], after_edit.split()[-1]) == ("3", "4")
    assert len((tmp_path / "curves.csv").read_text().splitlines()) == 3  # a header and two epochs

    work = tmp_path / "my-work"
    [photo] = work.glob("items/scenes-*/data/pictures/test-0000.png")
    shutil.copy(photo, tmp_path / "photo.jpg")
    definitions = [cell for cell in CELLS if cell.startswith(("import", "def", "@"))]
    (tmp_path / "my_models.py").write_text("\n".join(definitions), "utf-8")

    def expected(system):
        return json.loads((work / "captions" / f"{system}.test.json").read_text())[0]["caption"]

    for command in COMMANDS:
        words = shlex.split(command)[1:]
        result = hybridcap(*words, cwd=tmp_path)
        assert result.stdout == f"photo.jpg: {expected(words[5])}\n", result.stderr
    ranked = PhotoCaptioner(work, "mine-ranked", tmp_path / "my_models.py")
    assert ranked.caption(photo).text == expected("mine-ranked")
    with pytest.raises(HybridcapError, match=r"needs Transformer.*--code"):
        PhotoCaptioner(work, "mine")
