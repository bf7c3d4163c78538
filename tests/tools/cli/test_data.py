"""The command `hybridcap data check`."""

import json
import subprocess
import sys

import pytest
from PIL import Image
from tools.cli.boats import NAMES

from hybridcap_utils import HybridcapError
from hybridcap_utils.plumbing.files import write_json


def drop_splits(data):
    table = data / "captions.csv"
    table.write_text(table.read_text("utf-8").replace(",split", ",remark"), "utf-8")


def test_check_passes_data_that_serves_only_for_scoring(run, data):
    table = data / "captions.csv"
    table.write_text(table.read_text("utf-8").replace(",train", ",test"), "utf-8")
    status, out, _ = run("data", "check", data)
    assert (status, out.endswith("but not a build.\n")) == (0, True)


def test_check_names_two_columns_of_captions_until_one_is_chosen(run, data):
    rows = [f"{name},A boat,A ship,A mast" for name in NAMES]
    (data / "captions.csv").write_text("\n".join(["file,caption_1,caption_2,text", *rows]), "utf-8")
    status, out, _ = run("data", "check", data)
    assert (status, "any of 'caption_1', 'caption_2', 'text'" in out) == (1, True)
    status, out, _ = run("data", "check", data, "--caption-column", "text", "--json")
    assert (status, json.loads(out)["captions"]) == (0, 32)


def test_check_notes_captions_without_spaces(run, data):
    (data / "captions.csv").write_text("\n".join(f"{n},一只小猫坐在窗台上" for n in NAMES), "utf-8")
    assert "no spaces between their words" in run("data", "check", data)[2]


@pytest.mark.slow
def test_a_workspace_remembers_the_columns_of_its_data(run, data, tmp_path, monkeypatch):
    from hybridcap_tools.site import build

    def column(*options):
        return run("build", "--work", tmp_path, *options)[2].strip()

    def stop(profile, data, work):
        raise HybridcapError(f"column {profile.caption_column!r}")

    last = {"format": 2, "profile": "quick", "data": str(data), "solutions": None}
    write_json(tmp_path / "pages/build.json", last | {"values": {"caption_column": "text"}})
    monkeypatch.setattr(build, "Run", stop)
    assert column() == column("01") == column("--data", data) == "Error: column 'text'"
    assert column("--caption-column", "alt") == "Error: column 'alt'"
    assert column("01", "--data", tmp_path) == "Error: column ''"


def test_check_counts_clean_data(run, data):
    status, out, _ = run("data", "check", data, "--json")
    assert status == 0
    assert json.loads(out) == {
        "photos": 32,
        "captions": 64,
        "splits": {"train": 21, "validation": 6, "test": 5},
        "seeded_split": False,
        "caption_files": [str(data / "captions.csv")],
        "problems": [],
    }


def test_check_lists_every_problem_and_counts_only_what_is_usable(run, data):
    with open(data / "captions.csv", "a", encoding="utf-8") as table:
        table.write("gone.png,A kite,\n0.png,,test\n")
    (data / "31.png").write_bytes(b"half")
    Image.new("L", (2, 2)).save(data / "extra.png")
    status, out, _ = run("data", "check", data, "--json")
    found = json.loads(out)
    assert (status, found["photos"], found["captions"]) == (1, 31, 62)
    assert [(p["file"], p["line"], p["fatal"]) for p in found["problems"]] == [
        (str(data / "captions.csv"), 66, False),
        (str(data / "captions.csv"), 67, False),
        (str(data / "extra.png"), None, False),
        (str(data / "31.png"), None, True),
    ]
    report = run("data", "check", data)[1]
    assert "captions.csv, line 66: there is no photo 'gone.png'" in report
    assert report.endswith("Problems: 4, of which 1 would stop a build.\n")


def test_check_says_when_the_split_is_seeded_and_when_photos_are_too_few(run, data):
    drop_splits(data)
    for name in NAMES[:3]:
        (data / name).unlink()
    status, out, _ = run("data", "check", data)
    assert status == 1
    assert "needs at least 30 captioned photos" in out
    assert "do not compare with published" in out


def test_check_reports_a_file_that_it_cannot_read_in_its_json(run, data):
    (data / "captions.csv").write_bytes(b"file,caption\n0.png,Un h\xe9ron\n")
    status, out, _ = run("data", "check", data, "--json")
    [problem] = json.loads(out)["problems"]
    assert (status, problem["file"], problem["line"]) == (1, str(data / "captions.csv"), 2)
    assert problem["message"].startswith("this is not UTF-8 text. Save the file again as UTF-8")


def test_check_reports_a_missing_folder_in_its_json(run, tmp_path):
    status, out, _ = run("data", "check", tmp_path / "absent", "--json")
    found = json.loads(out)
    assert (status, found["photos"]) == (1, 0)
    assert [problem["message"] for problem in found["problems"]] == ["does not exist."]


def test_check_loads_no_tensorflow_and_assumes_no_encoding(data):
    strict = ["-X", "importtime", "-X", "warn_default_encoding"]
    command = [sys.executable, *strict, "-m", "hybridcap_tools", "data", "check", str(data)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hybridcap_utils.data.check" in imported
    assert not imported & {"tensorflow", "keras", "pandas", "pyarrow", "openpyxl"}
    assert not [i for i in imported if "hybridcap_utils" in i and "EncodingWarning" in i]
