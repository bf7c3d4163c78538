"""When a chapter's outputs are kept, and when it must run again."""

import copy
import html
import os
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from hybridcap_tools.site import pages
from hybridcap_utils.data.corpus import Corpus, Split

CHAPTER = Path("book/notebooks/01_one.ipynb")
INPUTS = ("data/captions.txt", "linked/a.jpg", "package/recorded.json", "book/notebooks/mine.py")
PRODUCTS = ("work/systems/nic.json", "work/captions/nic.test.json", "work/items/nic-1/item.json")


def write(name, text="first"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def edit(old, new):
    assert old in CHAPTER.read_text()
    write(CHAPTER, CHAPTER.read_text().replace(old, new))


def page(**parameters):
    split = Split(["a.jpg"], [Path("linked/a.jpg")], [["a dog"]])
    inputs = pages.stamp_inputs(Path("book"), Path("data"), Corpus(split, split, split))
    return pages.Page(CHAPTER, Path("work"), {"WORK": os.getcwd(), **parameters}, inputs)


def run(**parameters):
    """Save the chapter as papermill leaves it, with each cell's code as its output."""
    executed = copy.deepcopy((saved := page(**parameters)).source)
    executed.cells.insert(2, new_code_cell("WORK = 1", metadata={"tags": ["injected-parameters"]}))
    for cell in executed.cells[1:]:
        cell.outputs = [new_output("stream", text=f"ran {cell.source}")]
    saved.save(executed)


@pytest.fixture(autouse=True)
def built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pages, "PACKAGE", Path("package"))
    for name in (*INPUTS, *PRODUCTS):
        write(name)
    first = new_code_cell("PHOTOS = None", metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell("# Old"), first, new_code_cell("one()"), new_code_cell("two()")]
    nbformat.write(new_notebook(cells=cells), CHAPTER)
    run()


def test_new_prose_and_metadata_get_the_old_outputs_once():
    source = nbformat.read(CHAPTER, 4)
    source.cells[3].metadata.tags = ["hide-input"]
    source.cells[3:3] = [source.cells.pop(0), new_markdown_cell("Between")]
    nbformat.write(source, CHAPTER)
    write("work/systems/later.json")
    write("package/__pycache__/new.pyc")
    assert page().reuse_outputs()
    cells = nbformat.read("work/pages/01_one.ipynb", 4).cells
    expected = ["PHOTOS = None", "WORK = 1", "one()", "two()", "# Old", "Between"]
    assert [cell.source for cell in cells] == expected
    assert [cell.outputs[0].text for cell in cells[:4]] == [f"ran {code}" for code in expected[:4]]
    assert cells[3].metadata.tags == ["hide-input"]
    assert not page().reuse_outputs()


@pytest.mark.parametrize("name", [*INPUTS, *PRODUCTS, "data/new.jpg"])
def test_a_changed_file_makes_the_chapter_run(name):
    edit("# Old", "# New")
    write(name, "second")
    assert not page().reuse_outputs()


@pytest.mark.parametrize("folder", ["systems", "captions", "items", "pages"])
def test_a_deleted_product_makes_the_chapter_run(folder):
    edit("# Old", "# New")
    shutil.rmtree(f"work/{folder}")
    assert not page().reuse_outputs()


def test_other_code_or_parameters_make_the_chapter_run():
    edit("# Old", "# New")
    assert not page(SETTINGS={"knn.k": "3"}).reuse_outputs()
    edit("two()", "two()  # shown on the page")
    assert not page().reuse_outputs()
    run()
    edit('"parameters"', '"parameters", "skip-execution"')
    assert not page().reuse_outputs()


def test_a_chapter_that_is_given_the_readers_photos_always_runs():
    run(PHOTOS=os.path.abspath("linked"))
    edit("# Old", "# New")
    assert not page(PHOTOS=os.path.abspath("linked")).reuse_outputs()


def test_a_page_with_the_readers_photos_is_not_public_wherever_it_lies():
    executed = pages.public_page(CHAPTER, Path("work/pages"))
    executed.metadata.papermill = {"parameters": {"PHOTOS": os.path.abspath("since deleted")}}
    nbformat.write(executed, "work/pages/01_one.ipynb")
    assert pages.public_page(CHAPTER, Path("work/pages")) is None


@pytest.mark.parametrize("text", ["", '{"cells": [', "[]", "{}", '{"nbformat": 4}', "\0" * 9])
def test_a_damaged_page_is_named_and_not_used(text, capsys):
    edit("# Old", "# New")
    write("work/pages/01_one.ipynb", text)
    assert not page().reuse_outputs()
    assert "01_one.ipynb is damaged" in capsys.readouterr().err


def test_a_page_shows_the_values_that_ran_and_no_folder_of_the_builder(tmp_path):
    data, work = tmp_path / "Tom & Ann", tmp_path / "Tom & Ann" / "work"
    given = {"PROFILE": "flickr8k", "DATA": str(data), "WORK": str(work), "K": 3, "SET": {"a": "1"}}
    source = 'PROFILE = "quick"  # or\nDATA = None\nWORK = None\nK = 3  # kept\nSET = {\n}'
    said = {"text/plain": f"in {work} and {data}s", "text/html": html.escape(f"in {data}.")}
    outputs = [new_output("display_data", said), new_output("stream", text=f"'{Path.home()}'")]
    cells = [
        new_code_cell(source, metadata={"tags": ["parameters"]}),
        new_code_cell(f"WORK = {str(work)!r}", metadata={"tags": ["injected-parameters"]}),
        new_code_cell("say()", outputs=outputs),
    ]
    executed = new_notebook(cells=cells, metadata={"papermill": {"parameters": given}})
    first, last = pages.as_it_ran(executed).cells
    assert first.source.splitlines() == [
        *('PROFILE = "flickr8k"', 'DATA = "path/to/data"', "WORK = None"),
        *("K = 3  # kept", "SET = {'a': '1'}"),
    ]
    assert last.outputs[0].data["text/html"] == "in path/to/data."
    assert last.outputs[0].data["text/plain"].startswith("in path/to/work and ")
    assert "datas" not in last.outputs[0].data["text/plain"]  # that is another folder
    assert last.outputs[1].text == "'~'"
    assert executed.cells[0].source == source
