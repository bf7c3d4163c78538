"""An edit to any code that a result depends on changes its key, and nothing else does."""

import importlib
import os
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hybridcap_utils
from hybridcap_utils.course.keys import key_of
from hybridcap_utils.experiments.trials import Trial

RESULTS = {
    "features": lambda run: run.encoding("knn").key(),
    **{
        f"{name} {product}": lambda run, n=name, p=product: run.key(run.system(n), p)
        for name in ("nic", "knn", "self-critical", "hybrid")
        for product in ("fit", "candidates")
    },
    "pools": lambda run: run.key(run.system("best"), "pools"),
}
EVERYTHING = " ".join(RESULTS)
HYBRID = "hybrid fit hybrid candidates"
REWARDED = "self-critical fit self-critical candidates pools"
EDITS = {
    "data.photos:load_pixels": EVERYTHING,
    "features.small_cnn:AddPosition.call": EVERYTHING,
    "features.encoders:_dinov2_small": "",
    "captioners.nic:NIC.embed_photos": f"nic fit nic candidates {HYBRID}",
    "captioners.attention:relevance_loss": REWARDED,
    "captioners.sampling:sample": REWARDED,
    "captioners.training:has_stalled": f"nic fit nic candidates {REWARDED} {HYBRID}",
    "captioners.beam:best_hypothesis": f"nic candidates self-critical candidates pools {HYBRID}",
    "captioners.neighbours:nearest": f"knn candidates pools {HYBRID}",
    "metrics.bleu:brevity_penalty": f"knn candidates {REWARDED} {HYBRID}",
    "metrics.cider:tf_idf": f"{REWARDED} {HYBRID}",
    "selection.phrases:PhraseGuesser.votes": "pools",
    "selection.features:selector_features": HYBRID,
    "plumbing.progress:announce": "",
}


@pytest.mark.parametrize(("name", "outdated"), EDITS.items())
def test_an_edit_outdates_what_runs_that_code(tiny_run, monkeypatch, name, outdated):
    function = pkgutil.resolve_name(f"hybridcap_utils.{name}")
    before = {result: key(tiny_run) for result, key in RESULTS.items()}
    monkeypatch.setattr(function, "__code__", (lambda: "edited").__code__)
    after = {result: key(tiny_run) for result, key in RESULTS.items()}
    assert {r for r in RESULTS if before[r] != after[r]} == {r for r in RESULTS if r in outdated}
    assert all(before[r].inputs == after[r].inputs for r in RESULTS), "materials would not serve"


@pytest.mark.parametrize(
    ("setting", "outdated"),
    [
        ("better.search.beam_size", "self-critical candidates pools"),
        ("reward.samples", REWARDED),
        ("knn.k", f"knn candidates pools {HYBRID}"),
        ("seed", f"nic fit nic candidates {REWARDED} {HYBRID}"),
        ("demo_steps", ""),
    ],
)
def test_a_setting_outdates_what_uses_it(tiny_run, setting, outdated):
    changed = {
        r for r, key in RESULTS.items() if key(tiny_run) != key(Trial(tiny_run, {setting: 7}))
    }
    assert changed == {result for result in RESULTS if result in outdated}


CELL = '''
import enum, functools, re
import numpy as np
WIDTH, SCALE, WORDS, PATTERN = 4, np.ones(3), {"a", "b"}, re.compile("x+")

@functools.cache
def helper(x, power=2):
    return [each**power for each in x if each in {"p", "q"}]

class Mode(enum.Enum):
    A, B = 1, 2

class Hidden:
    __slots__ = ['_depth']
    def __init__(self, depth):
        self._depth = depth

MODE, HIDDEN = Mode.A, Hidden(7)

class Base:
    size = 1
    @staticmethod
    def shift(x):
        return x + 1

class Model(Base):
    """A docstring."""
    @property
    def width(self):
        return WIDTH * SCALE

    def step(self, x):
        # a comment
        cubed = functools.partial(helper, power=3)
        return helper(x), cubed, WORDS, PATTERN, MODE, HIDDEN, self.unrelated

unrelated = 5
'''


def key_of_cell(source):
    exec(source, names := {"__name__": "__main__"})
    return key_of(names["Model"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 4,", "= 5,"),
        ("ones(3)", "zeros(3)"),
        ('"b"', '"c"'),
        ('"q"', '"r"'),
        ("x+", "x*"),
        ("power=2", "power=1"),
        ("each**power", "each*power"),
        ("size = 1", "size = 2"),
        ("x + 1", "x - 1"),
        ("= Mode.A", "= Mode.B"),
        ("Hidden(7)", "Hidden(8)"),
        ("WIDTH * SCALE", "SCALE * WIDTH"),
    ],
)
def test_an_edit_in_a_notebook_counts_even_where_results_are_provided(old, new):
    assert key_of_cell(CELL.replace(old, new)).inputs != key_of_cell(CELL).inputs


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# a comment", '"""Now a docstring."""\n\n        # and\n        # more'),
        ('    """A docstring."""\n', ""),
        ("import numpy", "\n\n\nimport numpy"),
        ("unrelated = 5", "unrelated = 6"),
    ],
)
def test_a_comment_or_an_unrelated_name_does_not_count(old, new):
    assert key_of_cell(CELL.replace(old, new)) == key_of_cell(CELL)


@pytest.mark.parametrize(
    "use", ["import mine\ndef fit(): mine.rate()", "def fit():\n from mine import rate"]
)
def test_an_edited_file_counts_once_it_is_imported_again(tmp_path, monkeypatch, use):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    (file := tmp_path / "mine.py").write_text("def rate(): return 1")
    exec(use, names := {"__name__": "__main__"})
    before = key_of(names["fit"])
    file.write_text("def rate(): return 1000")
    assert key_of(names["fit"]) == before
    importlib.reload(sys.modules["mine"])
    assert key_of(names["fit"]) != before


@pytest.mark.slow
@pytest.mark.weekly
def test_in_new_processes_an_edit_trains_again_and_a_comment_does_not(tmp_path, tiny_settings):
    package = shutil.copytree(Path(hybridcap_utils.__file__).parent, tmp_path / "hybridcap_utils")
    model = package / "captioners" / "nic.py"
    edited = model.read_text("utf-8").replace("RandomNormal(0,", "RandomNormal(1,")

    def trained(hashing, meanwhile=""):
        program = f"""import pathlib, hybridcap_utils.captioners.nic
from hybridcap_utils.course import start
{meanwhile}
print(start("quick", None, "work", {tiny_settings}).recipe("nic")["item"])"""
        variables = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONHASHSEED": hashing}
        said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=variables)
        return said.split()[-1]

    first = trained("1")
    for file in package.rglob("*.py"):
        file.write_text("# A comment.\n" + file.read_text("utf-8"), "utf-8")
    assert trained("2", f"pathlib.Path({str(model)!r}).write_text({edited!r}, 'utf-8')") == first
    assert trained("3") != first
