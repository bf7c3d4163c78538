"""Nothing is guessed: ambiguity stops and is named, and so is input past a limit."""

import json

import openpyxl
import pandas as pd
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import read_corpus, rows

WRITERS = {
    "csv": pd.DataFrame.to_csv,
    "json": pd.DataFrame.to_json,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": pd.DataFrame.to_excel,
}


@pytest.fixture(params=WRITERS)
def saved(request, make_data):
    def save(**columns):
        folder = make_data({}, ["a.jpg", "b.jpg", "small/a-1.jpg", "small/b-1.jpg"])
        WRITERS[request.param](pd.DataFrame(columns), folder / f"x.{request.param}")
        return folder

    return save


FILES, SMALL = ["a.jpg", "b.jpg"], ["small/a-1.jpg", "small/b-1.jpg"]
ONE, OTHER = ["A heron wades in", "A kite flies high"], ["Un héron au quai", "Un cerf qui vole"]


@pytest.mark.parametrize("rival", ["description", "caption_fr", "generated_caption"])
def test_two_columns_of_captions(rival, saved):
    folder = saved(file=FILES, caption=ONE, **{rival: OTHER})
    with pytest.raises(HybridcapError, match=f"'caption', '{rival}'. Say which with --caption-col"):
        read_corpus(folder)
    assert read_corpus(folder, caption_column=rival).captions()["b.jpg"] == OTHER[1:]


def test_a_misspelt_column_is_not_passed_over(saved):
    with pytest.raises(HybridcapError, match="no column 'legnd' among"):
        read_corpus(saved(file=FILES, caption=ONE, legend=OTHER), caption_column="legnd")


def test_two_columns_of_photos(saved):
    folder = saved(image=FILES, thumbnail_file_name=SMALL, caption=ONE)
    with pytest.raises(HybridcapError, match=r"'image', 'thumbnail_file_name'.*--photo-column"):
        read_corpus(folder)
    corpus = read_corpus(folder, photo_column="Thumbnail_file_name")
    assert corpus.captions() == {"a-1.jpg": ONE[:1], "b-1.jpg": ONE[1:]}


def test_what_cannot_be_the_caption_or_the_photo_is_no_rival(saved):
    paths = [f"/old/place/{name}" for name in FILES]
    about = {"image_id": [7, 8], "name": "Harbour", "comment": None, "caption_source": "human"}
    folder = saved(file=FILES, path=paths, caption=ONE, messages="Seen by two people", **about)
    assert read_corpus(folder).captions() == {"a.jpg": ONE[:1], "b.jpg": ONE[1:]}


def test_an_unusual_heading_has_to_be_named(saved):
    folder = saved(image=FILES, question=OTHER, legend=ONE)
    with pytest.raises(HybridcapError, match=r"'question', 'legend'.*--caption-column"):
        read_corpus(folder)
    assert read_corpus(folder, caption_column="legend").captions()["a.jpg"] == ONE[:1]


@pytest.mark.parametrize(
    "document",
    [
        {"raw": {"a.jpg": "Wrong"}, "text": {"a.jpg": "Right"}},
        {"raw": [{"file": "a.jpg", "caption": "Wrong"}], "text": [["a.jpg", "Right"]]},
        [{"file": "a.jpg", "captions": [{"raw": "Wrong", "text": "Right"}]}],
        {
            "images": [{"id": 1, "file_name": "a.jpg"}],
            "annotations": [{"image_id": 1, "raw": "Wrong", "text": "Right"}],
        },
    ],
)
def test_two_keys_at_any_depth(document, make_data):
    folder = make_data({"x.json": json.dumps(document)})
    with pytest.raises(HybridcapError, match="any of 'raw', 'text'"):
        read_corpus(folder)
    assert read_corpus(folder, caption_column="text").captions() == {"a.jpg": ["Right"]}


@pytest.mark.parametrize("keys", [("birds", "toys"), ("2019", "2020")])
def test_groups_of_different_photos_are_no_rivals(keys, make_data):
    groups = {k: [{"file": f, "caption": c}] for k, f, c in zip(keys, FILES, ONE, strict=True)}
    corpus = read_corpus(make_data({"x.json": json.dumps(groups)}))
    assert corpus.captions() == {"a.jpg": ONE[:1], "b.jpg": ONE[1:]}


def test_every_part_of_a_data_set_must_have_the_named_column(make_data):
    files = {"train.csv": "file,caption,fr\na.jpg,A,Un", "val.csv": "file,caption\nb.jpg,A kite"}
    corpus = read_corpus(make_data(files), caption_column="fr")
    assert corpus.captions() == {"a.jpg": ["Un"]}
    assert "has no column 'fr'" in corpus.problems[0].message


@pytest.mark.parametrize(
    "names",
    [
        ("https://one.example/a.jpg", "https://two.example/a.jpg"),
        ("https://one.example/a.jpg?id=1", "https://one.example/a.jpg?id=2"),
        ("a.jpg", "2020/a.jpg"),
        ("/data/upload/1/00000000-a.jpg", "/data/upload/1/11111111-a.jpg"),
    ],
)
def test_two_names_never_fall_on_one_photo(names, make_data):
    folder = make_data({"x.csv": "file,caption\n{},A heron\n{},A kite\n".format(*names)})
    with pytest.raises(HybridcapError) as refusal:
        read_corpus(folder)
    assert "{!r} and {!r} both lead to".format(*names) in str(refusal.value)
    assert len(read_corpus(folder, need_photos=False).captions()) == 2


def test_spellings_of_one_path_are_one_name(make_data):
    text = "file,caption\na.jpg,One\n./photos/a.jpg,Two\nphotos\\A.JPG,Three\na,Four"
    corpus = read_corpus(make_data({"x.csv": text}, ["photos/a.jpg"]))
    assert corpus.captions() == {"a.jpg": ["One", "Two", "Three", "Four"]}


def test_two_photos_never_share_one_of_cocos_ids(make_data):
    images = [{"id": 1, "file_name": name} for name in FILES]
    document = {"images": images, "annotations": [{"image_id": 1, "caption": "A heron"}]}
    with pytest.raises(HybridcapError, match="have the id 1"):
        read_corpus(make_data({"x.json": json.dumps(document)}))


def test_a_prompt_in_a_reference_is_reported_and_an_end_token_taken_out(make_data):
    text = "file,caption\na.jpg,A heron<|im_end|>\nb.jpg,USER: Describe it. ASSISTANT: A kite"
    corpus = read_corpus(make_data({"x.csv": text}))
    assert corpus.captions() == {"a.jpg": ["A heron"]}
    assert "holds a chat's prompt" in corpus.problems[0].message


@pytest.mark.parametrize("unit", ["rows", "bytes of text"])
def test_a_file_past_a_limit_is_refused(unit, saved, monkeypatch):
    folder = saved(file=FILES * 20, caption=ONE * 20)
    monkeypatch.setitem(rows.LIMITS, unit, 30)
    with pytest.raises(HybridcapError, match=f"has over 30 {unit}"):
        read_corpus(folder)


def test_a_huge_cell_is_refused_before_it_is_taken_apart(make_data, monkeypatch):
    monkeypatch.setitem(rows.LIMITS, "bytes of text in a row", 100)
    monkeypatch.setitem(rows.LIMITS, "rows", 30)
    folder = make_data({"x.json": json.dumps({"a.jpg": ["A heron"] * 31})})
    pd.DataFrame({"file": ["a.jpg"], "caption": ["A heron " * 20]}).to_parquet(folder / "x.parquet")
    for name, limit in {"x.json": "30 rows", "x.parquet": "100 bytes of text in a row"}.items():
        with pytest.raises(HybridcapError, match=f"has over {limit}"):
            read_corpus(folder / name)


def test_a_far_cell_changes_nothing(make_data):
    book, folder = openpyxl.Workbook(), make_data({})
    book.active.append(["file", "caption"])
    book.active.append(["a.jpg", "A heron", None, "blurred"])
    book.active["XFD20000"] = "x"
    book.save(folder / "x.xlsx")
    assert read_corpus(folder).captions() == {"a.jpg": ["A heron"]}
