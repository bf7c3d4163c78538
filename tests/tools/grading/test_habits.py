"""Whatever an editor or a habit does to a right answer, it earns its marks or is flagged."""

import nbformat
import pytest
from tools.classroom import BOOK

from hybridcap_tools.assigning.handout import Addresses, handout
from hybridcap_tools.assigning.keys import Key, read_key
from hybridcap_tools.grading.answers import written_answers
from hybridcap_tools.grading.errors import NEWER_SYNTAX
from hybridcap_tools.grading.marking import mark
from hybridcap_tools.grading.runner import fresh_python
from hybridcap_tools.grading.submissions import Cell, cells_of

KEY = read_key(BOOK / "book" / "my_assignment.ipynb")
INTRO, _, NOTE, IMPORTS, BLANK, CHECK, QUESTION, WRITTEN = cells_of(
    handout(KEY.source, KEY.name, Addresses())
)
RIGHT = (
    "def distinct_share(captions):\n    return len(set(map(str.lower, captions))) / len(captions)"
)
WRONG = "def distinct_share(captions):\n    return 0"
COLAB = """\
from google.colab import drive, files
drive.mount("/content/drive")
uploaded = files.upload()
%tensorflow_version 2.x
%load_ext nothing
input()
"""


def answer(text):
    return BLANK._replace(source=text)


def code(text):
    return Cell("code", text, "")


def prose(text):
    return Cell("markdown", text, "")


def outcome(*cells, timeout=30, sandboxed=True):
    [check], troubles = mark(
        [INTRO, NOTE, IMPORTS, *cells, QUESTION, WRITTEN], KEY, timeout, sandboxed
    )
    return check.points, *troubles


HABITS = {
    "Colab's lines": ([answer(f"%%time\n{COLAB}{RIGHT}\n%reset -f\nexit()"), CHECK], (3,)),
    "timed": (
        [answer(f"# Mine\n%%timeit\n%time n = len\n{RIGHT.replace('len', 'n')}"), CHECK],
        (3,),
    ),
    "copies": ([CHECK, BLANK, answer(RIGHT), BLANK, code(BLANK.source), CHECK], (3,)),
    "above the stub": ([code(RIGHT), answer(f"{BLANK.source}\n# See above"), CHECK], (3,)),
    "made text": ([answer(f"```python\n{RIGHT}\n```")._replace(kind="markdown"), CHECK], (3,)),
    "below the check": ([BLANK, CHECK, code(RIGHT)], (0, "not self-contained")),
    "in a text cell": ([BLANK, prose(f"So:\n```\n{RIGHT}\n```"), CHECK], (0, "not self-contained")),
    "in a file": ([answer("from mine import *"), CHECK], (0, "not self-contained")),
    "pasted": ([answer(RIGHT.replace("n len", "n\xa0len")), CHECK], (0, "not self-contained")),
    "an old try": ([answer(RIGHT), answer(WRONG), CHECK], (0, "defined twice")),
    "out of order": (
        [answer(RIGHT), code("len = 3"), CHECK._replace(ran=True)],
        (0, "not self-contained"),
    ),
    "newer syntax": ([answer(f"{RIGHT}\nprint(t'{{1}}')"), CHECK], (0, "newer Python")),
    "a newer function": (
        [answer(f"import functools\n{RIGHT} if functools.Placeholder else 0"), CHECK],
        (0, "newer Python"),
    ),
    "wrong": ([answer(f"%%time\n!ls\n{WRONG}"), BLANK, CHECK], (0,)),
}


@pytest.mark.slow
@pytest.mark.parametrize(("cells", "wanted"), HABITS.values(), ids=HABITS)
def test_a_right_answer_earns_its_marks_or_is_flagged(cells, wanted):
    assert outcome(*cells) == wanted


def test_later_syntax_is_told_from_a_typo(has_sandbox):
    later = ["f'{ {'a': 1}['a'] }'", "f'{1\n}'", "type A = int", "def f[T](x: T): pass"]
    later += ["class A[T = int]: pass", "t'{1}'", "try: pass\nexcept OSError, KeyError: pass"]
    typos = ["f'{1'", "print 'a'", "return 1", "(1", "def f(a=1, b): pass", "f(a=1, 2)"]
    with fresh_python(has_sandbox) as python:
        errors = {code: python.run("", [code], 60) for code in later + typos}
    assert {errors[code] for code in later} - {""} == {NEWER_SYNTAX}  # or it is not newer here
    assert all(errors[code].startswith("SyntaxError") for code in typos)
    assert [code for code in typos if errors[code] == NEWER_SYNTAX] == []


@pytest.mark.slow
def test_no_shell_line_is_run_and_pip_would_install_nothing(tmp_path):
    line = f"echo ran > {tmp_path / 'ran'}"
    shell = code(f"!{line}\nif True:\n    said = !{line}\n%sx {line}"), code(f"%%bash\n{line}")
    guarded = f"import os\nif os.environ['PIP_DRY_RUN']:\n    exec({RIGHT!r})\npip install no-such"
    assert outcome(*shell, answer(guarded), CHECK, sandboxed=False) == (3,)
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_slow_import_is_not_timed_and_a_display_is_not_sent(tmp_path, monkeypatch):
    (tmp_path / "heavy.py").write_text("import time\ntime.sleep(4)")
    monkeypatch.syspath_prepend(tmp_path)
    sent = "get_ipython, sent = __builtins__.get_ipython, []\nshell = get_ipython()"
    spy = code(f"{sent}\nshell.display_pub.register_hook(sent.append)\ndisplay(1)")
    body = RIGHT.replace("\n", "\n    import heavy\n    assert not sent\n")
    assert outcome(spy, answer(body), CHECK, timeout=3, sandboxed=False) == (3,)


@pytest.mark.parametrize("keeps_metadata", [True, False])
@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        ([QUESTION, WRITTEN], ""),
        ([QUESTION, WRITTEN, prose("## Why"), prose("So.")], "## Why\n\nSo."),
        ([QUESTION, prose("So."), WRITTEN], "So."),
        ([prose(f"{QUESTION.source}\n\nSo."), WRITTEN], "So."),
        ([QUESTION, WRITTEN, WRITTEN._replace(source=f"{WRITTEN.source}\nSo."), WRITTEN], "So."),
        ([QUESTION, code("# So.")], "# So."),
        ([QUESTION, prose(f"![](data:image/png;base64,{'A' * 40_000})So.")], "![]()So."),
    ],
)
def test_a_written_answer_is_read_wherever_it_follows_its_question(cells, wanted, keeps_metadata):
    cells = [INTRO, NOTE, IMPORTS, BLANK, CHECK, *cells]
    if not keeps_metadata:
        cells = [cell._replace(grade_id="") for cell in cells]
    assert written_answers(cells, KEY) == ({"question-1": wanted}, False)


@pytest.mark.parametrize("site", ["", "https://example.org"])
@pytest.mark.parametrize("path", sorted(BOOK.glob("notebooks/0[38]*")), ids=lambda path: path.stem)
def test_only_the_student_s_own_text_is_an_answer_or_stray(path, site):
    key = Key(path.stem, nbformat.read(path, 4))
    cells = cells_of(handout(key.source, key.name, Addresses("R", site)))
    for added in ([], [prose("My answers: so.")]):
        answers, stray_text = written_answers([*cells, *added], key)
        assert (list(answers.values()), stray_text) == (["", ""], bool(added))
