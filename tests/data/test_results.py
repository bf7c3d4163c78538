"""A file of results: which column is scored, and what is never scored as words."""

import json

import pandas as pd
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.results import match_results, read_for_scoring, read_results

THEIRS, OURS = "A heron waits by the quay", "A kite is on a table"


@pytest.fixture(params=["json", "jsonl", "csv", "parquet"])
def saved(request, tmp_path):
    def save(**cells):
        frame, file = pd.DataFrame([{"image": "a.jpg", **cells}]), tmp_path / f"r.{request.param}"
        if "json" in request.param:
            frame.to_json(file, orient="records", lines=request.param == "jsonl")
        else:
            getattr(frame, f"to_{request.param}")(file)
        return file

    return save


def captions(file, *names):
    return [row.caption for row in read_results(file, Columns(names, results=True))]


@pytest.mark.parametrize("ours", ["caption", "prediction"])
@pytest.mark.parametrize("theirs", ["captions", "caption_gt", "references", "Ground truth"])
def test_references_beside_a_result_are_not_results(saved, ours, theirs):
    assert captions(saved(**{theirs: [THEIRS], ours: OURS})) == [OURS]


@pytest.mark.parametrize("ours", ["generated_caption", "prediction", "blip", "caption_2", "text"])
def test_two_columns_of_captions_stop_until_one_is_named(saved, ours):
    file = saved(**{"caption": THEIRS, ours: OURS})
    with pytest.raises(HybridcapError, match=f"'caption', '{ours}'. Say which with --caption-col"):
        captions(file)
    assert (captions(file, ours.upper()), captions(file, "caption")) == ([OURS], [THEIRS])


@pytest.mark.parametrize("ours", [{"response": "Kite"}, {"models": {"response": OURS}}])
def test_a_short_or_nested_answer_is_not_overlooked(ours, tmp_path):
    (file := tmp_path / "r.json").write_text(json.dumps([{"id": 1, "caption": THEIRS} | ours]))
    with pytest.raises(HybridcapError, match="could be in any of"):
        captions(file)
    assert captions(file, "response") in (["Kite"], [OURS])


def test_a_prompt_and_a_models_name_are_no_rivals(saved):
    assert captions(saved(prompt="Say what this shows", model="BLIP base", caption=OURS)) == [OURS]


def test_empty_predictions_do_not_hand_over_to_the_references(saved):
    with pytest.raises(HybridcapError, match="'caption', 'prediction'"):
        captions(saved(caption=THEIRS, prediction=""))


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        *((f"{{}}{end}", end) for end in ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "</s>")),
        ("USER: Describe it. ASSISTANT: {}", "chat's prompt"),
        ("[INST] Describe it. [/INST] {}", "chat's prompt"),
        ("system\nBe brief.\nuser\nDescribe it.\nassistant\n{}", "chat's prompt"),
        ("user\n\nDescribe it.\nmodel\n{}", "chat's prompt"),
    ],
)
def test_what_is_left_of_a_chat_is_named(pattern, cause, tmp_path):
    (file := tmp_path / "r.json").write_text(json.dumps({"a.jpg": pattern.format(OURS)}))
    with pytest.raises(HybridcapError) as refusal:
        captions(file)
    assert cause in str(refusal.value)


def test_empty_captions_are_scored_with_a_note(saved, capsys):
    assert captions(saved(caption=" . ")) == ["."]
    assert "1 captions are empty, and score 0: a.jpg" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "noted"),
    [
        ("一只小猫坐在窗台上。", True),
        ("แมวนั่งอยู่บนขอบหน้าต่าง", True),
        ("一只 小猫 坐在 窗台 上", False),
        ("男 が スケートボード に 乗る", False),
    ],
)
def test_words_without_spaces_have_a_note(text, noted, make_data, capsys):
    folder = make_data({"captions.csv": f"a.jpg,{text}", "r.out": f"a.jpg,{text}"}, [])
    read_for_scoring([folder / "r.out"], folder, Columns(results=True))
    assert capsys.readouterr().err.count("no spaces between") == noted


BOTH = f"image,caption,blip_caption\na.jpg,{THEIRS},{OURS}\n"
PLAIN = "image,caption\na.jpg,{}\n"


@pytest.mark.parametrize(
    ("results", "data", "names"),
    [
        (BOTH, PLAIN.format(THEIRS), ["blip_caption"]),
        (PLAIN.format(OURS), BOTH, ["caption"]),
        (PLAIN.format(OURS), f"image,caption,german\na.jpg,Wrong,{THEIRS}", ["german"]),
        (BOTH, BOTH, ["blip_caption", "caption"]),
    ],
)
def test_a_named_column_goes_to_the_file_that_has_it(results, data, names, make_data):
    folder = make_data({"r.csv": results, "d.csv": data}, [])
    columns = Columns(names, results=True)
    [rows], corpus = read_for_scoring([folder / "r.csv"], folder / "d.csv", columns)
    assert match_results(rows, corpus, "all") == {"a.jpg": OURS}
    assert corpus.captions() == {"a.jpg": [THEIRS]}


@pytest.mark.parametrize(
    ("results", "name", "cause"),
    [(BOTH, "blip_caption", "own references"), (PLAIN, "capton", "no column 'capton'")],
)
def test_a_column_that_fits_both_or_neither_is_refused(results, name, cause, make_data):
    folder = make_data({"r.csv": results, "d.csv": results}, [])
    with pytest.raises(HybridcapError, match=cause):
        read_for_scoring([folder / "r.csv"], folder / "d.csv", Columns([name], results=True))
