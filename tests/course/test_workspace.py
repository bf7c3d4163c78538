import json
import subprocess
import sys

import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.course.keys import ResultKey
from hybridcap_utils.course.workspace import ANY_VERSIONS, Workspace
from hybridcap_utils.systems.base import CHECKPOINT

KEY = ResultKey("inputs", "")


class Maker:
    calls = 0

    def __call__(self, folder):
        self.calls += 1
        (folder / "result.txt").write_text("whole")


def test_an_item_is_made_once_per_key_and_old_ones_stay(tmp_path):
    make = Maker()
    folders = [Workspace(tmp_path).cached("thing", ResultKey(k, ""), make) for k in "aba"]
    assert make.calls == 2
    assert folders[0] == folders[2] != folders[1]
    assert Workspace(tmp_path).item(folders[1].name) == folders[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [("result.txt", "wholE"), ("result.txt", None), ("item.json", "{"), ("item.json", "[]")],
)
def test_a_damaged_item_is_made_again_with_a_message(tmp_path, capsys, name, content):
    workspace, make = Workspace(tmp_path), Maker()
    file = workspace.cached("thing", KEY, make) / name
    file.unlink() if content is None else file.write_text(content)
    with pytest.raises(HybridcapError, match="damaged"):
        workspace.item(file.parent.name)
    assert (workspace.cached("thing", KEY, make) / "result.txt").read_text() == "whole"
    assert make.calls == 2
    assert "damaged" in capsys.readouterr().err


def test_an_interrupted_item_finds_its_checkpoint(tmp_path):
    def interrupted(folder):
        (folder / CHECKPOINT).write_text("epoch 3")
        raise KeyboardInterrupt

    def finish(folder):
        (folder / "result.txt").write_text((folder / CHECKPOINT).read_text())

    with pytest.raises(KeyboardInterrupt):
        Workspace(tmp_path).cached("thing", KEY, interrupted)
    folder = Workspace(tmp_path).cached("thing", KEY, finish)
    assert (folder / "result.txt").read_text() == "epoch 3"
    assert not (folder / CHECKPOINT).exists()


def test_processes_that_start_together_make_an_item_once(tmp_path):
    script = """
import pathlib, sys, time
from hybridcap_utils.course.workspace import Workspace
from hybridcap_utils.course.keys import ResultKey
KEY = ResultKey('inputs', '')
def make(folder):
    print("made")
    time.sleep(1)
    (folder / "result.txt").write_text("whole")
folder = Workspace(pathlib.Path(sys.argv[1])).cached("thing", KEY, make)
print((folder / "result.txt").read_text())
"""
    command = [sys.executable, "-c", script, tmp_path / "new"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    said = [word for process in processes for word in process.communicate()[0].split()]
    assert sorted(said) == ["made", "whole", "whole", "whole"]


@pytest.mark.parametrize("name", ["workspace.json", "items/*/item.json"])
def test_a_newer_format_is_refused_and_left_alone(tmp_path, name):
    folder = Workspace(tmp_path).cached("thing", KEY, Maker())
    file = next(tmp_path.glob(name))
    file.write_text(json.dumps({"format": 99}))
    with pytest.raises(HybridcapError, match="newer hybridcap"):
        Workspace(tmp_path).cached("thing", KEY, Maker())
    assert json.loads(file.read_text()) == {"format": 99}
    assert (folder / "result.txt").exists()


def test_a_folder_with_someones_own_site_is_not_taken_over(tmp_path):
    (tmp_path / "site").mkdir()
    with pytest.raises(HybridcapError, match="not a workspace"):
        Workspace(tmp_path)


@pytest.mark.parametrize("content", [b"", b"[]", b'{"f\xeermat": 2}', b'{"gormat": 2}'])
def test_a_damaged_marker_is_made_again_and_loses_nothing(tmp_path, capsys, content):
    make = Maker()
    Workspace(tmp_path).cached("thing", KEY, make)
    (tmp_path / "workspace.json").write_bytes(content)
    Workspace(tmp_path, create=False).cached("thing", KEY, make)
    assert make.calls == 1 and "damaged" in capsys.readouterr().err


def test_a_result_that_was_handed_out_serves_any_versions_but_only_its_own_inputs(tmp_path):
    workspace, make = Workspace(tmp_path), Maker()
    folder = workspace.cached("thing", ResultKey("inputs", ANY_VERSIONS), make)
    assert workspace.cached("thing", ResultKey("inputs", "photos 2"), make) == folder
    assert workspace.cached("thing", ResultKey("other settings", ""), make) != folder
