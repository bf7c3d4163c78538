"""A key changes with the data, the settings, the reader's code and our versions, and only then."""

import importlib
import sys
from dataclasses import dataclass, field

import keras
import numpy as np
import pytest

from hybridcap_utils.captioners.settings import SearchSettings
from hybridcap_utils.course import keyed_settings
from hybridcap_utils.course.descriptions import describe, restore
from hybridcap_utils.course.keys import key_of
from hybridcap_utils.course.own_code import is_library
from hybridcap_utils.experiments.trials import Narrowed, Trial
from hybridcap_utils.features import Design
from hybridcap_utils.plumbing.versions import VERSIONS
from hybridcap_utils.pretrained.fine_tuning import FineTuned
from hybridcap_utils.systems import Consensus, Panel, neural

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
RAISED = {
    "photos": EVERYTHING,
    "small-cnn": EVERYTHING,
    "resnet50": "",
    "litert": "",
    "words": EVERYTHING.removeprefix("features"),
    "NICSettings": f"nic fit nic candidates {HYBRID}",
    "AttentionSettings": REWARDED,
    "RewardSettings": REWARDED,
    "TrainingSettings": f"nic fit nic candidates {REWARDED} {HYBRID}",
    "SearchSettings": f"nic candidates self-critical candidates pools {HYBRID}",
    "ConsensusSettings": f"knn candidates pools {HYBRID}",
    "Hybrid": HYBRID,
    "Panel": "pools",
    "Reranked": "pools",
}


@pytest.mark.parametrize(("part", "outdated"), RAISED.items())
def test_a_new_version_outdates_what_runs_that_code(tiny_run, monkeypatch, part, outdated):
    before = {result: key(tiny_run) for result, key in RESULTS.items()}
    monkeypatch.setitem(VERSIONS, part, VERSIONS[part] + 1)
    after = {result: key(tiny_run) for result, key in RESULTS.items()}
    assert {r for r in RESULTS if before[r] != after[r]} == {r for r in RESULTS if r in outdated}
    assert all(before[r].inputs == after[r].inputs for r in RESULTS), "materials would not serve"


def test_no_bytecode_is_read_for_the_books_systems_so_any_python_gives_their_keys(
    tiny_run, monkeypatch
):
    for name in ("instructions", "named_by", "_bytecode"):
        monkeypatch.delattr(f"hybridcap_utils.course.keys.{name}")
    for system in tiny_run.systems.values():
        assert tiny_run.key(system) != tiny_run.key(system, "candidates", "test")


def search_settings_with(default):
    """`SearchSettings` as a later release may have it, with one more setting."""
    members = {"__module__": SearchSettings.__module__, "__annotations__": {"spice": float}}
    members["spice"] = field(default=default)
    return dataclass(frozen=True)(type("SearchSettings", (SearchSettings,), members))


def test_a_new_setting_changes_no_key_until_it_is_used():
    later = search_settings_with(1.0)
    assert key_of(later(5)) == key_of(SearchSettings(5)) != key_of(later(5, spice=2.0))
    assert describe(later(5)) == describe(SearchSettings(5))


def test_a_changed_default_changes_the_key_but_no_saved_system(monkeypatch):
    saved = describe(search_settings_with(1.0)())
    before = key_of(search_settings_with(1.0)())
    added = keyed_settings.ADDED.get("SearchSettings", {}) | {"spice": 1.0}
    monkeypatch.setitem(keyed_settings.ADDED, "SearchSettings", added)
    later = search_settings_with(2.0)
    assert key_of(later()) != before == key_of(later(spice=1.0))
    monkeypatch.setattr("hybridcap_utils.captioners.settings.SearchSettings", later)
    assert restore(saved, {}).spice == 1.0


def keras_network(file):
    network = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D()])
    network.add(keras.layers.Dense(3, use_bias=False))
    network.set_weights([np.load(file)])
    return network


def numpy_network(file):
    weights = np.load(file)
    return lambda pixels: pixels.mean(axis=(1, 2)) @ weights


@pytest.mark.parametrize(
    ("part", "network"), [("load", keras_network), ("load", numpy_network), ("head", numpy_network)]
)
def test_other_weights_in_a_designs_file_give_other_features(tiny_run, tmp_path, part, network):
    file = str(tmp_path / "weights.npy")
    plain = Design("mine", 8, 8, 3, np.asarray, lambda _: np.asarray)
    sizes = {"side": 1} if part == "load" else {"head_size": 3}
    run = Trial(tiny_run, {})

    def with_weights(weights):
        np.save(file, weights)
        design = plain._replace(**{part: lambda _: network(file)}, **sizes)
        system = Consensus("mine", encoder=design)
        return run.key(system), run.features(system, "validation")

    (first, once), (second, twice) = with_weights(np.eye(3)), with_weights(2 * np.eye(3))
    assert first != second and with_weights(np.eye(3))[0] == first
    np.testing.assert_allclose(twice, 2 * once)


def test_systems_that_no_profile_names_have_the_key_that_release_0_1_0_gave_them():
    design = Design("mine", 8, 1, 3, neural.nic, neural.nic)
    systems = [Narrowed("a", neural.attention, components=9), FineTuned("b", neural.nic, start="c")]
    assert key_of(Panel("panel", systems), design).inputs == "ed66eef77f74a644"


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
def test_an_edit_in_a_notebook_counts_even_in_materials(old, new):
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


def test_a_library_is_not_taken_for_the_readers_code_wherever_it_was_installed(
    tmp_path, monkeypatch
):
    for name in ("installed_here/__init__.py", "written_here.py", "installed-1.dist-info/RECORD"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("installed_here/__init__.py,," if "RECORD" in name else "")
    monkeypatch.syspath_prepend(tmp_path)
    assert is_library("installed_here.part") and not is_library("written_here")
