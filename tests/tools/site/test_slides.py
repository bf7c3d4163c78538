"""`hybridcap slides`, on executed chapters of the test's own. The gate opens decks in Chromium."""

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from typer.testing import CliRunner

from hybridcap_tools.cli import app
from hybridcap_tools.notebooks.book import INSTALLED, find_chapters
from hybridcap_tools.site.slides import deck, slides
from hybridcap_utils import HybridcapError
from hybridcap_utils.plumbing.files import file_digest

PLOT = new_output("display_data", {"image/png": "AAAA", "text/plain": "<Figure>"})
PRINTED = new_output("stream", name="stdout", text="<b>a dog</b> for $5 or $6")
WARNING = new_output("stream", name="stderr", text="careful")


def chapter(*cells):
    return new_notebook(cells=[new_markdown_cell("# 4. Cats & <dogs>"), *cells])


def code(show=None, outputs=(), **metadata):
    metadata = {"slide": {"title": "Title", "show": show}} | metadata
    return new_code_cell("a < b", outputs=list(outputs), metadata=metadata)


def slides_of(*cells):
    text = deck(chapter(*cells), "04.ipynb").partition("<script>")[0]
    return BeautifulSoup(text, "html.parser")("section")


def test_each_slide_shows_its_part_of_the_cell():
    outputs, alt = [WARNING, PRINTED, PLOT], {"image": {"alt": 'A "plot"'}}
    maths = {"slide": {"title": "Title", "show": "equation"}}
    cover, *rest = slides_of(
        code("figure", outputs, mystnb=alt),
        new_code_cell("no_slide"),
        code("output", outputs),
        code("code", outputs),
        new_markdown_cell("Prose, $x$.\n\n$$a<b\\right.$$\n\nMore.\n\n$$\nc.\n$$", metadata=maths),
    )
    figure, output, source, equation = (slide.select_one(".exhibit") for slide in rest)
    assert cover.h1.text == "4. Cats & <dogs>"
    assert (figure.img["alt"], figure.text) == ('A "plot"', "")
    assert (output.img, output.text) == (None, PRINTED.text)
    assert source.text.strip() == "a < b"
    assert [block.text.strip() for block in equation] == [r"a<b\right.", "c"]


def test_titles_and_points_stay_text():
    text = "<img src=x> <start> & [a](b) {{ 1 }} cost $5 or $6"
    marked = r"**bold** `<end>` $a_i<b_j*c*\{d\}$"
    _, slide = slides_of(code(slide={"title": text, "points": [text, marked]}))
    assert slide.h2.text == slide.li.text == text
    assert [tag.text for tag in slide("li")[1](True)] == ["bold", "<end>", r"a_i<b_j*c*\{d\}"]


def test_a_cell_that_drew_nothing_gives_its_words_or_a_note(capsys):
    _, said, silent = slides_of(code("figure", [PRINTED]), code("figure"))
    assert said.pre.text == PRINTED.text and not silent.select(".exhibit")
    assert capsys.readouterr().err.count("has no figure") == 1


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (code(slide="Title"), "must be like"),
        (code(slide={"points": []}), 'needs a "title"'),
        (code(slide={"title": "T", "point": []}), "Did you mean 'points'"),
        (code(slide={"title": "T", "points": "one"}), "list of strings"),
        (code("figures"), "Did you mean 'figure'"),
        (code(["figure"]), "Unknown"),
        (code("equation"), "needs a markdown cell"),
        (new_markdown_cell("$x$", metadata={"slide": {"title": "T", "show": "equation"}}), "block"),
        (code("code", tags=["solution"]), "solution"),
        (code("code", nbgrader={"solution": True}), "solution"),
        (code("code", nbgrader={"grade": True}), "its tests"),
    ],
)
def test_bad_metadata_is_named_with_its_cell(cell, message):
    injected = new_code_cell(metadata={"tags": ["injected-parameters"]})
    with pytest.raises(HybridcapError, match=f"04.ipynb, cell 2: .*{message}"):
        slides_of(injected, cell)


def test_a_chapter_without_slides_is_refused():
    with pytest.raises(HybridcapError, match='no "slide"'):
        slides_of()


def test_the_command_writes_every_deck_or_none(tmp_path, capsys):
    (source,), page, out = find_chapters(INSTALLED, ["4"]), chapter(code()), tmp_path / "out"
    page.metadata.papermill = {"parameters": {"PROFILE": "flickr8k"}}
    page.metadata.hybridcap = {"text": file_digest(source)}
    (tmp_path / "pages").mkdir()
    nbformat.write(page, tmp_path / "pages" / source.name)
    with pytest.raises(HybridcapError, match=r"05_.* is not built\. Run: hybridcap build 05"):
        slides(["4", "5"], out, None, tmp_path)
    with pytest.raises(HybridcapError, match="as flickr8k, not quick"):
        slides(["4"], out, "quick", tmp_path)
    assert not out.exists() and not capsys.readouterr().err

    page.metadata.hybridcap.text = "of an earlier source"
    nbformat.write(page, tmp_path / "pages" / source.name)
    result = CliRunner().invoke(app, ["slides", "04", "--out", str(out), "--work", str(tmp_path)])
    (written,) = out.iterdir()
    assert result.stdout == f"{written}\n" and "has changed since" in result.stderr
    assert "<code>flickr8k</code>" in written.read_text("utf-8")


def test_a_deck_names_no_folder_and_replaces_another_only_if_asked(tmp_path):
    said = new_output("stream", name="stdout", text=f"Saved in {tmp_path / 'models'}")
    (source,), page = find_chapters(INSTALLED, ["4"]), chapter(code("output", [said]))
    page.metadata.papermill = {"parameters": {"WORK": str(tmp_path)}}
    (tmp_path / "pages").mkdir()
    nbformat.write(page, tmp_path / "pages" / source.name)
    [written] = slides(["4"], tmp_path / "out", None, tmp_path)
    assert "Saved in path/to/work" in written.read_text("utf-8")
    assert slides(["4"], tmp_path / "out", None, tmp_path) == [written]

    written.write_text("my edits")
    with pytest.raises(HybridcapError, match="--replace"):
        slides(["4"], tmp_path / "out", None, tmp_path)
    assert written.read_text() == "my edits"
    slides(["4"], tmp_path / "out", None, tmp_path, replace=True)
    assert "Saved in" in written.read_text("utf-8")
