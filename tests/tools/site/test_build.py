"""`hybridcap build` on a two-page book of the test's own."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from hybridcap_tools.notebooks.book import INSTALLED, find_chapters
from hybridcap_tools.site import ahead
from hybridcap_tools.site.build import _sort_values, last_build
from hybridcap_tools.site.site import build_site
from hybridcap_utils import HybridcapError
from hybridcap_utils.course.overrides import choose_profile

SMALL = ["-p", "train_photos", "20", "-p", "held_out_photos", "5"]
PARAMETERS = 'PROFILE = "quick"\nDATA = None\nWORK = None\nSETTINGS = {}\nSIGN = "a=b"\nTIMES = 1'


def write_chapter(book, name, *code):
    cells = [
        new_markdown_cell(f"# Chapter {name}"),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
        *map(new_code_cell, code),
    ]
    kernel = {"name": "someone-elses", "display_name": "Theirs", "language": "python"}
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, book / "notebooks" / f"{name}.ipynb")


@pytest.fixture
def book(tmp_path):
    book = tmp_path / "my {book}"
    for folder in ("book", "notebooks"):
        (book / folder).mkdir(parents=True)
    (book / "book" / "preface.md").write_text("# Preface\n")
    (book / "_config.yml").write_text('execute:\n  execute_notebooks: "off"\n')
    (book / "_toc.yml").write_text(
        "format: jb-book\nroot: book/preface\nchapters:\n"
        "- file: notebooks/01_one\n- file: notebooks/02_two\n"
    )
    write_chapter(book, "01_one", "print('first', SIGN * TIMES, SETTINGS['train_photos'])")
    write_chapter(book, "02_two", "print('second', 6 * 7)")
    return book


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--profile", "flicker8k"], "Did you mean 'flickr8k'"),
        (["-p", "times", "2"], "Did you mean 'TIMES'"),
        (["-p", "knn.kk", "2"], "Did you mean 'knn.k'"),
        (["-p", "TIMES", "twice"], "whole number"),
        (["-p", "knn.k", "-1"], "at least 1"),
        (["-p", "reward.samples", "1"], "at least 2"),
        (["-p", "knn.k"], "needs a name and a value"),
        (["-p", "PROFILE", "quick"], "--profile"),
        (["--profil", "quick"], "No such option"),
        (["09"], "Unknown chapter"),
        (["--data", "absent"], "does not exist"),
    ],
)
def test_a_mistake_gets_one_message_before_anything_runs(hybridcap, book, words, message):
    result = hybridcap("build", "--work", "work", *words, cwd=book)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr


@pytest.mark.parametrize("times", [0, -2])
def test_zero_and_less_are_taken_where_they_mean_something(book, times):
    values = {"pool.borrowed": "0", "TIMES": str(times)}
    settings, extras = _sort_values(values, "quick", find_chapters(book))
    assert choose_profile("quick", settings).pool.borrowed == 0
    assert extras == {"TIMES": times}


def test_the_second_process_can_set_its_threads_before_numpy_reads_them():
    code = "import sys, hybridcap_tools.cli, hybridcap_tools.site.ahead; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" not in modules


@pytest.mark.slow
def test_a_failure_names_the_cell_and_its_command_mends_that_page_alone(hybridcap, book):
    write_chapter(book, "02_two", "x = 1", "y = x / 0")
    work = book / "the {work}"
    failed = hybridcap("build", "--work", work, *SMALL, "-p", "TIMES", "2", cwd=book)
    assert failed.returncode == 1
    assert "02_two.ipynb failed in cell 4:\n    y = x / 0\nZeroDivisionError" in failed.stderr
    assert "Traceback" not in failed.stderr

    write_chapter(book, "01_one", "raise SystemError('must not run again')")
    write_chapter(book, "02_two", "print('second', 6 * 7)")
    command = shlex.split(failed.stderr.rpartition("To run it again: hybridcap ")[2])
    mended = hybridcap(*command, cwd=book / "notebooks")
    assert mended.returncode == 0, mended.stderr
    assert mended.stdout == f"The book is at {work / 'site' / 'index.html'}\n"
    assert shlex.split(mended.stderr.splitlines()[-1])[-3:] == ["serve", "--work", str(work)]
    assert "first a=ba=b 20" in (work / "site/notebooks/01_one.html").read_text("utf-8")
    assert "second 42" in (work / "site/notebooks/02_two.html").read_text("utf-8")


@pytest.mark.slow
def test_a_warning_fails_the_build_and_the_last_site_stays(hybridcap, book):
    assert hybridcap("build", "--work", "work", *SMALL, "2", cwd=book).returncode == 0
    assert "has not been run" in (book / "work/site/notebooks/01_one.html").read_text("utf-8")
    (book / "book" / "preface.md").write_text("# Preface\n\n[gone](nowhere.md)\n")
    chapter = book / "notebooks" / "02_two.ipynb"
    chapter.write_text(chapter.read_text().replace("# Chapter", "# Lesson"))
    result = hybridcap("build", "--work", "work", "02", cwd=book)
    assert "its outputs are kept" in result.stderr and "done in" not in result.stderr
    page = (book / "work/pages/02_two.ipynb").read_text()
    assert "# Lesson" in page and "second 42" in page
    assert result.returncode == 1
    assert "preface.md" in result.stderr and "nowhere" in result.stderr
    assert (book / "work/site/index.html").exists()
    assert (
        json.loads((book / "work/pages/build.json").read_text())["values"]["train_photos"] == "20"
    )


@pytest.mark.slow
def test_a_page_from_before_an_edit_need_not_have_the_headings_of_its_source(hybridcap, book):
    (book / "_config.yml").write_text("sphinx:\n  config:\n    myst_heading_anchors: 2\n")
    with (book / "_config.yml").open("a") as config:
        config.write('execute:\n  execute_notebooks: "off"\n')
    assert hybridcap("build", "--work", "work", *SMALL, cwd=book).returncode == 0
    edited = nbformat.read(book / "notebooks" / "02_two.ipynb", 4)
    edited.cells.append(new_markdown_cell("## New"))
    nbformat.write(edited, book / "notebooks" / "02_two.ipynb")
    (book / "book" / "preface.md").write_text("# Preface\n\n[It](../notebooks/02_two.ipynb#new)\n")
    build_site(book, book / "work" / "pages", book / "work" / "site")
    assert "02_two.html" in (book / "work" / "site" / "book" / "preface.html").read_text()


@pytest.mark.slow
def test_a_second_site_is_checked_and_written_as_a_first_one_is(book, tmp_path, capsys):
    def site():
        build_site(book, tmp_path / "pages", tmp_path / "site")
        files = [file for file in (tmp_path / "site").rglob("*") if file.is_file()]
        return {file.relative_to(tmp_path / "site").as_posix(): file.read_bytes() for file in files}

    def write_preface(text):
        (book / "book" / "preface.md").write_text(f"# Preface\n\n{text}\n", "utf-8")
        os.utime(book / "book" / "preface.md", (1e9, 1e9))  # as from a backup

    chapter = book / "notebooks" / "02_two.ipynb"
    chapter.write_text(chapter.read_text().replace("# Chapter 02_two", "(two)=\\n# Aardvark"))
    write_preface("[first](#two)")
    site()
    parsed = tmp_path / "pages/staged/_build/.doctrees/notebooks/01_one.doctree"
    first_read = parsed.stat().st_mtime_ns
    write_preface("[собака](#two)")
    chapter.write_text(chapter.read_text().replace("Aardvark", "Zebra"))
    (tmp_path / "pages" / "01_one.ipynb").write_text('{"cells": [')
    files = site()
    assert "01_one.ipynb is damaged" in capsys.readouterr().err
    assert parsed.stat().st_mtime_ns == first_read
    assert "собака".encode() in files["book/preface.html"]
    assert b"Zebra" in files["notebooks/01_one.html"]  # in its contents
    assert not [name for name, content in files.items() if b"aardvark" in content.lower()]

    chapter.write_text(chapter.read_text().replace("(two)=", "(other)="))
    with pytest.raises(HybridcapError, match=r"preface\.md.*two"):  # a page that did not change
        site()
    write_preface("{nonsense}`role`")
    for _ in range(2):  # Sphinx gives this warning only when it reads the page
        with pytest.raises(HybridcapError, match="nonsense"):
            site()


@pytest.mark.slow
def test_an_edit_to_the_prose_rewrites_only_the_pages_that_it_can_affect(hybridcap, book):
    chapter, site = book / "notebooks" / "02_two.ipynb", book / "work" / "site"
    other = site / "notebooks" / "01_one.html"

    def edit(old, new):
        chapter.write_text(chapter.read_text().replace(old, new))
        return hybridcap("build", "--work", "work", *SMALL, "2", cwd=book)

    (book / "book" / "preface.md").write_text("# Preface\n\n[second](#two)\n")
    edit("# Chapter 02_two", "(two)=\\n# Aardvark\\n\\nA heron.")
    other.write_text("left alone")
    edit("heron", "stork")
    assert other.read_text() == "left alone"
    for name in ("notebooks/02_two.html", "downloads/02_two.ipynb", "searchindex.js"):
        assert "stork" in (site / name).read_text("utf-8")
    edit("Aardvark", "Zebra")
    assert "Zebra" in other.read_text("utf-8")  # in its contents
    assert "preface.md" in edit("(two)=", "(other)=").stderr


@pytest.mark.slow
@pytest.mark.weekly
@pytest.mark.parametrize("first", ["pass", "import keras"])  # converting an encoder loads it
def test_the_reference_is_built_with_or_without_keras_and_never_loads_it(tmp_path, first):
    code = (
        f"{first};"
        "import sys; from pathlib import Path; from hybridcap_tools.notebooks import book;"
        "from hybridcap_tools.site import site;"
        "site.build_site(book.INSTALLED, Path('pages'), Path('site')); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert (tmp_path / "site/_modules/hybridcap_utils/blocks.html").exists()
    assert ("tensorflow.python" in modules.split()) == ("keras" in first)


@pytest.mark.slow
def test_a_killed_build_leaves_nothing_running(book, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    names, contents = ("05_a", "09_b", "10_c"), "format: jb-book\nroot: book/preface\nchapters:\n"
    (book / "_toc.yml").write_text(contents + "".join(f"- file: notebooks/{n}\n" for n in names))
    for name in names:
        write_chapter(book, name, "import time\nopen('begun', 'w').close()\ntime.sleep(600)")
    command = [sys.executable, "-m", "hybridcap_tools", "build", "--work", "work", *SMALL]
    build = psutil.Popen(command, cwd=book)
    while not (book / "notebooks" / "begun").exists():
        assert build.poll() is None
        time.sleep(0.2)
    started = {child: " ".join(child.cmdline()) for child in build.children(recursive=True)}
    build.kill()
    build.wait()
    _, left = psutil.wait_procs(started, timeout=10)
    left = [child for child in left if child.status() != psutil.STATUS_ZOMBIE]
    for child in left:
        child.kill()
    assert all(name in str(started) for name in ("ipykernel", "spawn_main"))
    assert not [started[child] for child in left]


@pytest.mark.parametrize(
    "text",
    [
        *("", '{"format": 1, "prof', "[]", '{"format": 1}'),
        '{"format": 1, "profile": "quick", "data": null, "values": [], "solutions": null}',
        '{"format": 1, "profile": "quick", "data": null, "values": {}, "solutions": "no"}',
    ],
)
def test_the_options_of_a_damaged_record_are_not_dropped_in_silence(tmp_path, capsys, text):
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages" / "build.json").write_text(text)
    with pytest.raises(HybridcapError, match=r"build\.json is damaged.*Give --profile"):
        last_build(tmp_path, None)
    assert last_build(tmp_path, "quick") == {}
    assert "--no-solutions are forgotten" in capsys.readouterr().err


@pytest.mark.slow
def test_a_kernel_that_dies_is_named(hybridcap, book):
    write_chapter(book, "01_one", "import os\nos._exit(1)", "print('never')")
    result = hybridcap("build", "--work", "work", *SMALL, cwd=book)
    assert result.returncode == 1
    assert "01_one.ipynb failed in cell 3" in result.stderr and "memory" in result.stderr


@pytest.mark.slow
@pytest.mark.weekly
def test_the_last_chapters_find_their_models_made(hybridcap, book, tiny_settings, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")  # a GPU is not shared
    names, contents = ("05_a", "09_b", "10_c"), "format: jb-book\nroot: book/preface\nchapters:\n"
    (book / "_toc.yml").write_text(contents + "".join(f"- file: notebooks/{n}\n" for n in names))
    look = "os.environ['TF_NUM_INTRAOP_THREADS'], os.path.exists(WORK + '/systems/best.json')"
    for name in names:
        write_chapter(book, name, f"import os\nprint('found', {look})")
    settings = [word for pair in tiny_settings.items() for word in ("-p", *pair)]
    result = hybridcap("build", "--work", "work", *settings, cwd=book)
    assert result.returncode == 0, result.stderr
    first, second, _ = ((book / f"work/site/notebooks/{n}.html").read_text("utf-8") for n in names)
    assert "found 1" in first and "found 2 True" in second


@pytest.mark.slow
@pytest.mark.weekly
def test_chapter_14_finds_its_large_systems_made(hybridcap, book, tiny_settings):
    (book / "_toc.yml").write_text(
        "format: jb-book\nroot: book/preface\nchapters:\n- file: notebooks/14_last\n"
    )
    look = "[os.path.exists(f'{WORK}/systems/{name}.json') for name in ('vlm', 'final', 'nic')]"
    write_chapter(book, "14_last", f"import os\nprint('found', *{look})")
    settings = [word for pair in tiny_settings.items() for word in ("-p", *pair)]
    result = hybridcap("build", "--work", "work", *settings, cwd=book)
    assert result.returncode == 0, result.stderr
    assert "found True True False" in (book / "work/site/notebooks/14_last.html").read_text("utf-8")
    assert "absl" not in result.stderr  # TensorFlow's own messages stay in the log


@pytest.mark.slow
def test_a_site_without_solutions_has_them_in_no_file_and_stays_so(hybridcap, book):
    def leaks(*words):
        result = hybridcap("build", "--work", "work", *SMALL, *words, "1", cwd=book)
        assert result.returncode == 0, result.stderr
        files = [file for file in (book / "work" / "site").rglob("*") if file.is_file()]
        return {file.name for file in files if b"aardvark" in file.read_bytes()}

    (book / "_config.yml").write_text(
        'execute:\n  execute_notebooks: "off"\nrepository:\n  url: https://github.com/a/b.git\n'
    )
    notebook = nbformat.read(path := book / "notebooks" / "01_one.ipynb", 4)
    own = nbformat.read(Path(__file__).parents[3] / "book" / "my_assignment.ipynb", 4)
    notebook.cells += own.cells[1:]
    notebook.cells[-1].source = notebook.cells[-1].source.replace("Random", "An aardvark's")
    nbformat.write(notebook, path)
    nbformat.write(notebook, book / "book" / "mine.ipynb")
    (book / "book" / "preface.md").write_text("# Preface\n\n{download}`Mine <mine.ipynb>`\n")
    (book / "_config.yml").write_text(
        (book / "_config.yml").read_text() + "only_build_toc_files: true"
    )
    assert leaks("--no-solutions") == leaks() == set()
    assert {"01_one.html", "searchindex.js"} <= leaks("--solutions")
    colab = "https://colab.research.google.com/github/a/b/blob/colab/01_one.ipynb"
    assert colab in (book / "work/site/notebooks/01_one.html").read_text("utf-8")


@pytest.mark.slow
def test_what_shows_the_readers_own_files_is_served_and_never_in_the_site(hybridcap, book):
    def build(*words):
        result = hybridcap("build", "--work", "work", *SMALL, *words, "1", cwd=book)
        assert result.returncode == 0, result.stderr
        files = [file for file in (book / "work" / "site").rglob("*") if file.is_file()]
        assert not [file for file in files if b"aardvark" in file.read_bytes()]
        return Path(result.stdout.removeprefix("The book is at ").strip()).parent

    (book / "mine.txt").write_text("aardvark")
    write_chapter(book, "01_one", "print(open(SIGN).read() if SIGN.endswith('txt') else 'ours')")
    shown = build("-p", "SIGN", book / "mine.txt")
    assert "aardvark" in (shown / "notebooks" / "01_one.html").read_text("utf-8")
    assert build("-p", "SIGN", "none") == book / "work" / "site" and not shown.exists()


def test_init_writes_the_sources_and_overwrites_nothing(hybridcap, tmp_path):
    assert hybridcap("init", tmp_path / "new").returncode == 0
    assert len(list((tmp_path / "new" / "notebooks").glob("0*.ipynb"))) >= 7
    (tmp_path / "new" / "_toc.yml").write_text("mine")
    again = hybridcap("init", tmp_path / "new")
    assert again.returncode == 1 and "already holds" in again.stderr
    assert (tmp_path / "new" / "_toc.yml").read_text() == "mine"


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "2")
    monkeypatch.setattr(ahead, "gpu_names", list)
    monkeypatch.setattr(ahead, "_make_each", lambda *job: None)


def test_the_quick_book_runs_from_both_ends_with_a_thread_each(two_cores, tmp_path):
    chapters, ran, both_begun = find_chapters(INSTALLED), [], threading.Barrier(2, timeout=20)

    def run(chapter, variables):
        if chapter in (chapters[0], chapters[-1]):
            both_begun.wait()
        ran.append((chapter, variables["OMP_NUM_THREADS"]))

    ahead.run_chapters(chapters, run, {}, tmp_path, are_small=True)
    assert sorted(ran) == [(chapter, "1") for chapter in chapters]


@pytest.mark.parametrize(("added", "are_small"), [([], False), ([Path("16_mine.ipynb")], True)])
def test_larger_models_and_added_chapters_run_in_order(two_cores, tmp_path, added, are_small):
    chapters, ran = [*find_chapters(INSTALLED), *added], []
    ahead.run_chapters(chapters, lambda chapter, _: ran.append(chapter), {}, tmp_path, are_small)
    assert ran == chapters


@pytest.mark.parametrize(("last", "trains_it"), [(11, False), (12, True)])
def test_the_transformer_trains_ahead_only_if_its_chapter_will_run(
    two_cores, monkeypatch, tmp_path, last, trains_it
):
    made = []
    monkeypatch.setattr(ahead, "_make_each", lambda systems, *_: made.extend(systems))
    chapters = find_chapters(INSTALLED)[: last + 1]
    ahead.run_chapters(chapters, lambda *_: None, {}, tmp_path, are_small=False)
    assert "best" in made
    assert ("transformer" in made) == trains_it


def test_a_chapter_waits_for_its_own_systems_alone(two_cores, monkeypatch, tmp_path):
    made, threads, eleven_ran = [], {}, threading.Event()

    def make_each(systems, *_):
        if "transformer" in systems:
            assert eleven_ran.wait(20)
        made.extend(systems)

    def run(chapter, variables):
        number = chapter.name[:2]
        threads[number] = variables.get("OMP_NUM_THREADS")
        assert number < "09" or "best" in made
        assert ("transformer" in made) == (number >= "12")
        if number == "11":
            eleven_ran.set()

    monkeypatch.setattr(ahead, "_make_each", make_each)
    ahead.run_chapters(find_chapters(INSTALLED), run, {}, tmp_path, are_small=False)
    assert (threads["11"], threads["12"]) == ("1", None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_every_chapter_runs_if_the_second_process_cannot_start(two_cores, monkeypatch, tmp_path):
    def make_each(*_):
        raise RuntimeError("no process")

    monkeypatch.setattr(ahead, "_make_each", make_each)
    chapters, ran = find_chapters(INSTALLED), []
    job = chapters, lambda chapter, _: ran.append(chapter), {}, tmp_path, False
    build = threading.Thread(target=ahead.run_chapters, args=job, daemon=True)
    build.start()
    build.join(20)
    assert ran == chapters


def test_a_failure_at_the_far_end_stops_the_build(two_cores, tmp_path):
    chapters, ran, others = find_chapters(INSTALLED), [], set(threading.enumerate())

    def run(chapter, variables):
        if chapter == chapters[-1]:
            raise HybridcapError("the last one failed")
        for thread in set(threading.enumerate()) - others:
            thread.join()
        ran.append(chapter)

    with pytest.raises(HybridcapError, match="the last one failed"):
        ahead.run_chapters(chapters, run, {}, tmp_path, are_small=True)
    assert ran in ([], chapters[:1])
