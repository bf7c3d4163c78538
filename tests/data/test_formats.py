"""The published data sets' layouts, and how captions find their photos."""

import io
import json

import openpyxl
import pandas as pd
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import read_corpus
from hybridcap_utils.data.scenes import write_scenes

CAPTIONS = {"a.jpg": ["A heron , wading .", "Un héron"], "b.jpg": ["A kite"], "c.jpg": ["A boat"]}
SPLITS = {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}
PAIRS = [(name, caption) for name, own in CAPTIONS.items() for caption in own]
ENTRIES = [{"file_name": name, "text": caption} for name, caption in PAIRS]
TOKENS = "".join(f"{name}#0\t{caption}\n" for name, caption in PAIRS)
CSV = "image,caption\n" + "".join(f'{name},"{caption}"\n' for name, caption in PAIRS)


def lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def coco(captions, first_id=1):
    numbered = list(enumerate(captions, first_id))
    images = [{"id": number, "file_name": name} for number, name in numbered]
    notes = [{"image_id": n, "caption": c} for n, name in numbered for c in captions[name]]
    return json.dumps({"images": images, "annotations": notes})


def karpathy(splits, **extra):
    images = [
        {"filename": name, "split": splits[name], "sentences": [{"raw": c} for c in own], **extra}
        for name, own in CAPTIONS.items()
    ]
    return json.dumps({"images": images})


def members(corpus):
    return corpus.train.names, corpus.validation.names, corpus.test.names


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes about the photos"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


FRAME = pd.DataFrame(ENTRIES)
LISTS = pd.DataFrame({"image_file_name": list(CAPTIONS), "text": list(CAPTIONS.values())})
ABOUT = {"name": "Harbour", "description": "Photos of a harbour", "images": 3}
NESTED = {
    "under a key": {**ABOUT, "info": ABOUT, "data": ENTRIES},
    "two keys down": {"result": {"rows": [{"row_idx": 7, "row": entry} for entry in ENTRIES]}},
    "by name": CAPTIONS,
    "by name, in objects": {name: {"captions": group} for name, group in CAPTIONS.items()},
    "by name, under a key": {"version": "2", "captions": CAPTIONS},
    "pairs": PAIRS,
    "objects as captions": [
        {"file": name, "captions": [{"id": 1, "text": text} for text in group]}
        for name, group in CAPTIONS.items()
    ],
    "under another key": [
        {"file": name, "annotations": [{"image_id": 9, "caption": text} for text in group]}
        for name, group in CAPTIONS.items()
    ],
    "lists of words": [
        {"file": k, "captions": [c.split() for c in v]} for k, v in CAPTIONS.items()
    ],
    "a photo as an object": [{"image": {"path": name}, "text": text} for name, text in PAIRS],
    "a photo under any key": [{"url": f"https://x/{name}", "text": text} for name, text in PAIRS],
    "TextCaps": {
        "data": [
            {"image_id": name[0], "caption_str": text, "reference_strs": CAPTIONS[name]}
            for name, text in PAIRS
        ]
    },
    "albums": [{"name": "Quay", "description": "By the sea", "photos": ENTRIES}],
    "photos listed too": {"images": [{"file": name} for name in CAPTIONS], "captions": ENTRIES},
    "columns": FRAME.to_dict("list"),
    **{
        f"pandas' {orient}": json.loads(FRAME.to_json(orient=orient))
        for orient in ("columns", "index", "split", "table", "values")
    },
}


@pytest.mark.parametrize("outer", ["", "archive/"])
@pytest.mark.parametrize("inner", ["Flicker8k_Dataset", "Flickr8k_Dataset", "Images"])
def test_official_flickr8k_is_found_among_debris(outer, inner, make_data, captions_of):
    files = {
        "Flickr8k.token.txt": TOKENS,
        "Flickr8k.lemma.token.txt": "a.jpg#0\tA heron wade\n",
        "Flickr_8k.trainImages.txt": "a.jpg\n",
        "Flickr_8k.devImages.txt": "b.jpg\n",
        "Flickr_8k.testImages.txt": "c.jpg\n",
        "ExpertAnnotations.txt": "a.jpg\tb.jpg#0\t1\t1\t1\n",
        "readme.txt": "Hello",
        f"__MACOSX/{inner}/a.jpg": b"\0",
        f"{inner}/._a.jpg": b"\0",
        ".DS_Store": b"\0",
    }
    photos = [f"{outer}{inner}/{name}" for name in CAPTIONS]
    corpus = read_corpus(make_data({outer + k: v for k, v in files.items()}, photos))
    assert captions_of(corpus) == CAPTIONS
    assert members(corpus) == (["a.jpg"], ["b.jpg"], ["c.jpg"])
    assert (corpus.problems, corpus.seeded) == ([], False)


FORMATS = {
    "Kaggle": ("captions.txt", CSV),
    "Flickr30k tokens": ("results_20130124.token", TOKENS),
    "COCO": ("annotations/captions_val2017.json", coco(CAPTIONS)),
    "COCO with ids as text": ("mine.json", coco(CAPTIONS).replace('_id": 1', '_id": "1"')),
    "COCO with other keys": (
        "x.json",
        coco(CAPTIONS).replace("annotations", "Captions").replace("image_id", "imageId"),
    ),
    "Karpathy": ("dataset_flickr30k.json", karpathy(SPLITS)),
    "Hugging Face": ("metadata.jsonl", lines(ENTRIES)),
    "blank lines": ("METADATA.JSONL", "\ufeff" + lines(ENTRIES).replace("\n", "\r\n\r\n")),
    "lists": ("x.jsonl", lines({"Image": k, "Captions": v} for k, v in CAPTIONS.items())),
    "a JSON list": ("captions.json", json.dumps(ENTRIES)),
    "a JSON list as .jsonl": ("metadata.jsonl", json.dumps(ENTRIES, indent=1)),
    "half an emoji": ("metadata.jsonl", lines(ENTRIES).replace("kite", r"kite \ud83d")),
    **{shape: ("mine.json", json.dumps(document)) for shape, document in NESTED.items()},
    "JSON lines as .json": ("mine.json", lines(ENTRIES)),
    "Parquet": ("metadata.parquet", FRAME.to_parquet()),
    "Parquet with lists": ("metadata.parquet", LISTS.to_parquet()),
    "any *_file_name": ("metadata.csv", CSV.replace("image,", "scan_file_name,")),
    "a workbook": ("Mine.xlsx", workbook(Sheet1=[["Harbour"], [], ["Photo", "Caption"], *PAIRS])),
    "Excel's line break": (
        "x.xlsx",
        workbook(a=[(n, c.replace(" ", "_x000D_\n")) for n, c in PAIRS]),
    ),
    "Flickr8k-CN": ("flickr8kzhc.caption.txt", TOKENS.replace("#0\t", "#zhc#0 ")),
    "Flickr8k-CN with tabs": ("x.txt", TOKENS.replace("#0", "#enc#0")),
    "tokens with a space": ("x.txt", TOKENS.replace("\t", " ")),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_captions(form, make_data, captions_of):
    corpus = read_corpus(make_data(dict([FORMATS[form]]), [f"Images/{n}" for n in CAPTIONS]))
    assert captions_of(corpus) == CAPTIONS
    assert corpus.problems == []


@pytest.mark.parametrize(
    "pattern", ["{folder}/{stem}.txt", "{folder}/{stem}.jpg.caption", "text/{folder}/{stem}.txt"]
)
def test_a_text_file_for_each_photo(pattern, make_data, captions_of):
    wanted = {"cats/1.jpg": ["A cat, asleep", "A kitten"], "dogs/1.jpg": ["A dog"]}
    files = {pattern.format(folder=k[:4], stem=1): "\r\n".join(v) for k, v in wanted.items()}
    corpus = read_corpus(make_data(files | {"dataset_info.json": '{"size": 2}'}, wanted))
    assert (captions_of(corpus), corpus.problems) == (wanted, [])


def test_a_detectors_labels_are_not_captions(make_data, captions_of):
    labels = {"a.txt": "0 0.5 0.5 0.1 0.1", "b.txt": "1 0.5 0.5 0.1 0.1"}
    assert captions_of(read_corpus(make_data({**labels, "mine.txt": CSV}))) == CAPTIONS
    with pytest.raises(HybridcapError, match="no caption file"):
        read_corpus(make_data(labels))


def test_a_workbook_may_have_a_sheet_for_each_split_but_not_two_versions(make_data):
    sheets = {split: [(name, "A boat")] for name, split in SPLITS.items()}
    corpus = read_corpus(make_data({"x.xlsx": workbook(**sheets)}))
    assert members(corpus) == (["a.jpg"], ["b.jpg"], ["c.jpg"])
    with pytest.raises(HybridcapError, match="several sheets of captions: old, new"):
        read_corpus(make_data({"x.xlsx": workbook(old=PAIRS, new=PAIRS)}))


@pytest.mark.parametrize("flag", ["is_rejected", "is_precanned"])
@pytest.mark.parametrize("suffix", ["json", "csv", "parquet"])
def test_captions_marked_as_bad_are_left_out(flag, suffix, make_data, captions_of):
    frame = FRAME.assign(**{flag: [False, True, False, True]})
    content = {"json": frame.to_json(), "csv": frame.to_csv(), "parquet": frame.to_parquet()}
    corpus = read_corpus(make_data({f"x.{suffix}": content[suffix]}))
    assert captions_of(corpus) == {"a.jpg": ["A heron , wading ."], "b.jpg": ["A kite"]}
    assert "marked as rejected or canned" in corpus.problems[0].message


def test_drawn_scenes_are_read_as_flickr8k_is(tmp_path):
    write_scenes(tmp_path, [3, 2, 1])
    corpus = read_corpus(tmp_path)
    assert [len(names) for names in members(corpus)] == [3, 2, 1]
    assert (len(corpus.test.captions[0]), corpus.problems) == (5, [])


def test_coco_keeps_its_splits_ids_and_any_number_of_captions(make_data):
    train = {f"{number}.jpg": ["A boat"] for number in range(30)}
    files = {
        "annotations/captions_train2017.json": coco(train),
        "annotations/captions_val2017.json": coco({"a.jpg": [f"{n} kites" for n in range(7)]}, 99),
        "annotations/instances_val2017.json": "{}",
    }
    corpus = read_corpus(make_data(files, [*(f"train2017/{n}" for n in train), "val2017/a.jpg"]))
    assert (corpus.validation.names, corpus.coco_ids[99]) == (["a.jpg"], "a.jpg")
    assert (len(corpus.train), len(corpus.test), corpus.seeded) == (25, 5, True)
    assert len(corpus.validation.captions[0]) == 7
    assert len(corpus.part(captions=5).validation.captions[0]) == 5


def test_karpathys_splits_win_over_cocos_and_restval_trains(make_data):
    splits = {"a.jpg": "restval", "b.jpg": " Val ", "c.jpg": "test"}
    files = {
        "dataset_coco.json": karpathy(splits, filepath="val2014"),
        "captions_val2014.json": coco(CAPTIONS),
    }
    corpus = read_corpus(make_data(files, [f"val2014/{name}" for name in CAPTIONS]))
    assert members(corpus) == (["a.jpg"], ["b.jpg"], ["c.jpg"])


def test_hugging_face_folders_may_reuse_a_name(make_data, captions_of):
    splits = ("train", "validation", "test")
    files = {f"{s}/metadata.jsonl": lines([{"file_name": "0.jpg", "text": s}]) for s in splits}
    corpus = read_corpus(make_data(files, [f"{split}/0.jpg" for split in splits]))
    assert members(corpus) == tuple([f"{split}/0.jpg"] for split in splits)
    assert captions_of(corpus) == {f"{split}/0.jpg": [split] for split in splits}


def test_bad_json_lines_are_named(make_data, captions_of):
    text = lines(ENTRIES) + '{"file_name": "a.jpg",\n5\n{"file_name": "a.jpg", "text": null}\n'
    corpus = read_corpus(make_data({"metadata.jsonl": text + "[" * 100_000}))
    assert captions_of(corpus) == CAPTIONS
    assert [problem.line for problem in corpus.problems] == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.json": '{\n"images": [,'}, r"x\.json, line 2: not JSON"),
        ({"x.json": "5"}, 'expected entries with a "file"'),
        (
            {"x.json": '{"images": [{"filename": "a.jpg"}]}'},
            "no column of captions among 'filename'",
        ),
        ({"x.json": coco(CAPTIONS).replace("caption", "bbox")}, "among .*'bbox'"),
        ({"x.jsonl": b'{"text": "\xe9"}'}, r"x\.jsonl, line 1: .*again as UTF-8"),
        ({"captions.xlsx": b"PK"}, "cannot be read as a workbook"),
        ({"metadata.parquet": b"PAR1"}, "cannot be read as Parquet"),
        ({"captions.xls": b"PK"}, "no caption file"),
        ({"x.json": '{"file": ["a.jpg"], "text": ["One", "Two"]}'}, "same length"),
        (
            {"x.json": '[{"file": "a.jpg", "en": {"text": "A"}, "fr": {"text": "Un"}}]'},
            "any of 'en', 'fr'",
        ),
        ({"old.csv": CSV, "new.csv": CSV + "\n"}, "several files.*new.csv, old.csv"),
        ({"metadata.csv": CSV, "metadata.jsonl": lines(ENTRIES)}, "several files"),
    ],
)
def test_unusable_data_is_refused_with_the_cause(files, cause, make_data):
    with pytest.raises(HybridcapError, match=cause):
        read_corpus(make_data(files))


def test_a_caption_file_may_stand_in_for_its_folder(make_data, captions_of):
    folder = make_data({"old.csv": "file,caption\na.jpg,Wrong\n", "new.csv": CSV})
    assert captions_of(read_corpus(folder / "new.csv")) == CAPTIONS


def test_captions_without_photos_can_be_scored_against_but_not_learnt(make_data, captions_of):
    folder = make_data({"captions.csv": CSV}, photos=[])
    assert captions_of(read_corpus(folder, need_photos=False)) == CAPTIONS
    with pytest.raises(HybridcapError, match="has no photos"):
        read_corpus(folder)


@pytest.mark.parametrize("name", ["\ud83d.jpg", "a\0.jpg"], ids=ascii)
def test_a_name_that_is_not_text_is_left_out(name, make_data, captions_of):
    text = lines([*ENTRIES, {"file_name": name, "text": "A gull"}])
    corpus = read_corpus(make_data({"metadata.jsonl": text}, photos=[]), need_photos=False)
    assert (captions_of(corpus), corpus.problems[0].line) == (CAPTIONS, 5)


def test_an_unrelated_photo_does_not_stop_scoring(make_data, captions_of):
    folder = make_data({"captions.csv": CSV}, photos=["screenshot.png"])
    assert captions_of(read_corpus(folder, need_photos=False)) == CAPTIONS


def test_a_caption_never_goes_to_a_namesake_in_another_folder(make_data, captions_of):
    text = "file,caption\ncats/1.jpg,A cat\ndogs/1.jpg,A dog\ndogs/2.jpg,A pup\n"
    corpus = read_corpus(make_data({"x.csv": text}, ["cats/1.jpg", "cats/2.jpg", "dogs/2.jpg"]))
    assert captions_of(corpus) == {"1.jpg": ["A cat"], "2.jpg": ["A pup"]}
    assert [(p.file.name, p.message) for p in corpus.problems] == [
        ("x.csv", "there is no photo 'dogs/1.jpg'"),
        ("2.jpg", "has no caption"),
    ]


def test_a_name_that_fits_two_photos_is_ambiguous_unless_they_are_copies(make_data, captions_of):
    files = {"x.csv": CSV, "one/a.jpg": b"same", "two/a.jpg": b"same"}
    corpus = read_corpus(make_data(files, ["one/b.jpg", "two/b.jpg", "c.jpg"]))
    assert captions_of(corpus).keys() == {"a.jpg", "c.jpg"}
    assert "'b.jpg' could be" in corpus.problems[0].message
    assert "a.jpg" not in {problem.file.name for problem in corpus.problems}


def test_an_accented_name_matches_as_macos_stores_it(make_data, captions_of):
    folder = make_data({"x.csv": "file,caption\nhéron.jpg,A bird\n"}, ["he\u0301ron.jpg"])
    assert captions_of(read_corpus(folder)) == {"héron.jpg": ["A bird"]}
