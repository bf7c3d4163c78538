"""The command `hybridcap score`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from tools.cli.boats import NAMES, REFERENCES, SPLITS

from hybridcap_utils import metrics

RESULTS = [{"image_id": NAMES[n], "caption": f"a boat with {n} sails"} for n in range(5)]


@pytest.fixture
def score(run, data, tmp_path):
    def score(results, *options, data=data):
        content = results if isinstance(results, bytes) else json.dumps(results).encode()
        (tmp_path / "results.json").write_bytes(content)
        return run("score", tmp_path / "results.json", "--data", data, *options)

    return score


def drop_splits(data):
    table = data / "captions.csv"
    table.write_text(table.read_text("utf-8").replace(",split", ",remark"), "utf-8")


@pytest.mark.parametrize("protocol", ["standard", "hybrid-paper"])
def test_score_pairs_each_caption_with_its_own_references(protocol, score):
    status, out, err = score(RESULTS[::-1], "--json", "--protocol", protocol)
    scores, references = json.loads(out), [REFERENCES[name] for name in NAMES[:5]]
    assert (status, err) == (0, "")
    assert scores.pop("signature").startswith(f"split:test|protocol:{protocol}|")
    assert list(scores) == ["bleu1", "bleu2", "bleu3", "bleu4", "cider"]
    expected = metrics.score([result["caption"] for result in RESULTS], references, protocol)
    assert scores == pytest.approx(expected)


def test_score_prints_a_line_per_metric(score):
    assert score(RESULTS)[1].startswith("bleu1   81.87\n")  # every word, but 5 of 6: exp(-1/5)


@pytest.mark.parametrize("spelling", ["{}", " {}.PNG ", "C:\\photos\\{}.png"])
def test_score_knows_a_photo_however_it_is_spelt(spelling, score):
    results = [{**result, "image_id": spelling.format(n)} for n, result in enumerate(RESULTS)]
    assert score(results) == (0, score(RESULTS)[1], "")


def test_score_names_missing_repeated_and_unknown_photos(score):
    others = [{"image_id": name, "caption": "a boat"} for name in ("1.PNG", "z.png", "9.png")]
    status, out, err = score(RESULTS[1:] + others)
    assert (status, out) == (1, "")
    assert [line.strip() for line in err.splitlines()[1:]] == [
        "1 missing (--partial scores the rest): 0.png",
        "1 repeated: 1.png",
        "1 unknown: z.png",
        "1 in another split (see --split): 9.png",
    ]


def test_a_partial_score_says_how_many_photos_it_covers(score):
    assert "|photos:3|" in score(RESULTS[:3], "--partial")[1]


@pytest.mark.parametrize(("photos", "noted"), [(1, True), (4, True), (5, False)])
def test_cider_of_very_few_photos_has_a_note(photos, noted, score):
    assert ("CIDEr" in score(RESULTS[:photos], "--partial")[2]) == noted


def test_one_split_is_scored_from_the_captions_of_a_whole_folder(score, data):
    for name in ("uncaptioned.png", "masks/0.png", "masks/1.bmp"):
        (data / name).parent.mkdir(exist_ok=True)
        Image.new("L", (3, 3)).save(data / name)
    captions = {data / result["image_id"]: result["caption"] for result in RESULTS}
    results = [{"file": str(p), "caption": captions.get(p, "a kite")} for p in data.rglob("*.png")]
    status, out, err = score(results, "--split", "test")
    assert (status, out) == score(RESULTS)[:2]
    assert "Left out 29 results" in err
    assert "27 in another split" in score(results)[2]
    assert score([{**result, "image_id": n} for n, result in enumerate(RESULTS)])[1] == out


def test_intervals_and_differences_are_the_librarys(score, tmp_path):
    other = [{**result, "caption": "a boat with red sails"} for result in RESULTS]
    (tmp_path / "other.json").write_text(json.dumps(other[::-1]))
    options = "--intervals", "--against", tmp_path / "other.json"
    report = json.loads(score(RESULTS, *options, "--json")[1])
    references = [REFERENCES[name] for name in NAMES[:5]]
    ours, theirs = (
        metrics.tallies([r["caption"] for r in side], references)["cider"]
        for side in (RESULTS, other)
    )
    assert (report["cider"], report["against"]["cider"]) == (ours.score, theirs.score)
    assert report["intervals"]["cider"] == metrics.interval(ours)._asdict()
    assert report["differences"]["cider"] == metrics.interval(ours, theirs)._asdict()
    assert f"difference {metrics.interval(ours, theirs):+.2f}" in score(RESULTS, *options)[1]
    assert "one lacks 0.png" in score(RESULTS[1:], *options, "--partial")[2]


def bleu4(outcome):
    return json.loads(outcome[1])["bleu4"]


@pytest.mark.parametrize(("key", "offset"), [("image_id", 0), ("imgid", 0), ("image_id", 100)])
def test_score_takes_karpathys_ids_though_the_names_are_numbers_too(key, offset, score, tmp_path):
    images = [
        {
            "filename": f"{n + 1}.jpg",
            "imgid": n,
            "cocoid": n + 100,
            "split": SPLITS[n],
            "sentences": [{"raw": REFERENCES[name][0]}],
        }
        for n, name in enumerate(NAMES)
    ]
    (file := tmp_path / "dataset_coco.json").write_text(json.dumps({"images": images}))
    results = [{key: n + offset, "caption": REFERENCES[NAMES[n]][0]} for n in range(5)]
    assert bleu4(score(results, "--json", data=file)) == pytest.approx(100)
    ambiguous = (key, offset) == ("image_id", 0)
    assert ("in two ways" in score(results[1:], "--partial", data=file)[2]) == ambiguous


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_splits_may_reuse_ids_and_most_photos_may_be_absent(split, score, tmp_path):
    (folder := tmp_path / "coco").mkdir()
    Image.new("L", (2, 2)).save(folder / "val0.png")
    for name in ("train", "val", "test"):
        images = [{"id": n, "file_name": f"{name}{n}.png"} for n in range(5)]
        notes = [{"image_id": n, "caption": f"A {name} boat with {n} sails"} for n in range(5)]
        (folder / f"captions_{name}.json").write_text(
            json.dumps({"images": images, "annotations": notes})
        )
    results = [{"image_id": n, "caption": f"A {split} boat with {n} sails"} for n in range(5)]
    assert bleu4(score(results, "--split", split, "--json", data=folder)) == pytest.approx(100)


BY_ID = [{"image_id": n, "caption": f"A boat with {n} sails"} for n in range(5)]


@pytest.mark.parametrize(
    "references",
    [
        {"annotations": BY_ID},
        [{**entry, "image_id": f"{entry['image_id']}.0"} for entry in BY_ID],
        {"images": [{"id": n} for n in range(5)], "annotations": BY_ID},
        {entry["image_id"]: [entry["caption"]] for entry in BY_ID},
        {entry["image_id"]: [{"id": 77, "caption": entry["caption"]}] for entry in BY_ID},
    ],
)
def test_score_needs_no_file_names(references, score, tmp_path):
    (file := tmp_path / "references.json").write_text(json.dumps(references))
    assert bleu4(score(BY_ID, "--split", "all", "--json", data=file)) == pytest.approx(100)


def test_results_are_never_their_own_references(score, tmp_path):
    (folder := tmp_path / "data" / "captions.csv").rename(folder.with_name("mine.csv"))
    assert "their own references" in score(RESULTS, "--split", "all", data=tmp_path)[2]


def test_a_score_on_a_seeded_split_says_so(score, data):
    drop_splits(data)
    everything = [{"image_id": name, "caption": "a boat"} for name in NAMES]
    assert "do not compare with published" in score(everything)[2]
    assert score(everything, "--split", "all")[::2] == (0, "")


def test_score_takes_cocos_ids_and_needs_no_photos(score, tmp_path):
    images = [{"id": 71, "file_name": "x.jpg"}, {"id": 72, "file_name": "y.jpg"}]
    notes = [{"image_id": 71, "caption": "A red boat."}, {"image_id": 72, "caption": "One kite."}]
    (coco := tmp_path / "coco.json").write_text(
        json.dumps({"images": images, "annotations": notes})
    )
    _, out, _ = score(notes[::-1], "--split", "all", "--json", data=coco)
    assert json.loads(out)["bleu2"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("results", "options", "cause"),
    [
        (b"[\n{,", [], "results.json, line 2: not JSON"),
        (b'["\xe9"]', [], "results.json, line 1: this is not UTF-8"),
        ([], [], "holds no captions"),
        ({"0.png": ["a boat", "a ship"]}, ["--partial"], "1 repeated"),
        (RESULTS[:1], ["--partial", "--intervals"], "at least two photos"),
        (RESULTS, ["--partial", "--split", "train"], "5 in another split"),
        ([*RESULTS, {"image_id": "0.png", "caption": None}], [], "is not text (result 6)"),
        ([{"image_id": "0.png", "caption": "a" * 2001}], [], "longer than 2,000"),
        ([{"image_id": "0.png", "caption": "a boat <end>"}], [], "<end> would be scored"),
        ([{"image_id": "0.png", "caption": "startseq a boat"}], [], "startseq would be scored"),
        (RESULTS, ["--split", "tets"], "Did you mean 'test'?"),
        (RESULTS, ["--protocol", "standart"], "Did you mean 'standard'?"),
    ],
)
def test_score_answers_a_mistake_with_its_cause(results, options, cause, score):
    status, out, err = score(results, *options)
    assert (status, out) == (1, "")
    assert cause in err


def test_metrics_come_in_the_order_asked_each_with_an_interval_and_a_difference(score, tmp_path):
    other = [{**result, "caption": "a dog on a boat"} for result in RESULTS]
    (tmp_path / "other.json").write_text(json.dumps(other))
    options = "--metrics", "ROUGE-L, chair", "--metrics", "bleu4,rouge_l", "--intervals"
    _, out, err = score(RESULTS, *options, "--against", tmp_path / "other.json", "--json")
    report, names = json.loads(out), ["rouge_l", "chair", "bleu4"]
    assert list(report)[:4] == [*names, "intervals"]
    assert list(report["intervals"]) == list(report["differences"]) == names
    assert report["rouge_l"] == pytest.approx(100)  # all of one reference, and all in the other
    assert (report["chair"], report["against"]["chair"]) == (0, 100)
    assert report["differences"]["chair"] == {"value": -100, "low": -100, "high": -100}
    assert "CHAIRs has its own list" in err
    assert score(RESULTS, *options)[1].splitlines()[1] == "chair      0.00 (  0.00 to   0.00)"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--metrics", "bleu4,SPICE"], "SPICE is not offered. It parses"),
        (["--metrics", "rouge"], "Did you mean 'rouge_l'?"),
        (["--metrics", ","], "The choices are: bleu1"),
        (["--metrics", "meteor", "--protocol", "hybrid-paper"], "needs the standard protocol"),
        (["--metrics", "meteor", "--protocol", "standart"], "Did you mean 'standard'?"),
        (["--metrics", "meteor"], "METEOR 1.5 needs Java"),
        (["--metrics", "clipscore"], "there is no photo '0.png'"),
    ],
)
def test_a_metric_that_cannot_be_given_says_why(options, cause, score, data, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (data / "0.png").unlink()
    status, out, err = score(RESULTS, *options)
    assert (status, out) == (1, "")
    assert cause in err


def test_clipscore_pairs_each_caption_with_its_photo_and_keeps_negative_cosines(
    score, data, monkeypatch
):
    def encode(self, pixels):  # a photo's grey level is its number
        return {"vectors": np.eye(1536)[768 + pixels[:, 0, 0, 0].astype(int)]}

    def texts(self, captions):
        return -np.eye(768)[[int(caption.split()[3]) for caption in captions]]

    monkeypatch.setattr("hybridcap_utils.features.encoders.Encoder.encode", encode)
    monkeypatch.setattr("hybridcap_utils.features.siglip.Siglip.texts", texts)
    for number in range(5):
        Image.new("L", (2, 2), number).save(data / NAMES[number])
    report = json.loads(score(RESULTS[::-1], "--metrics", "clipscore", "--json")[1])
    assert report["clipscore"] == pytest.approx(-250)


def test_score_loads_no_slow_library(score, data, tmp_path):
    score(RESULTS)
    words = ["score", tmp_path / "results.json", "--data", data, "--metrics", "cider,rouge_l,chair"]
    command = [sys.executable, "-X", "importtime", "-m", "hybridcap_tools", *words]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "hybridcap_utils.metrics.rouge" in imported
    assert not imported & {"nltk", "sklearn", "scipy.stats", "tensorflow"}
