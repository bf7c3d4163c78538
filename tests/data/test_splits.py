"""Splits that the data gives, and those that we draw."""

import json

import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.data import read_corpus
from hybridcap_utils.data.corpus import complete_splits

ROWS = {"train": "a.jpg,A heron", "val": "b.jpg,A kite", "test": "c.jpg,A boat"}
TABLE = "file,caption\n" + "\n".join(ROWS.values())
WITH_SPLITS = "".join(f"{row},{split}\n" for split, row in ROWS.items())
LISTS = {"captions.csv": TABLE, "train.txt": "a.jpg", "val.txt": "b.jpg", "test.txt": "c.jpg"}


def entries(row):
    return json.dumps([dict(zip(("file", "caption"), row.split(","), strict=True))])


GIVEN = {
    "lists": LISTS,
    "lists without suffixes": {**LISTS, "train.txt": "a\n"},
    "lists from Windows": {**LISTS, "train.txt": "\ufeff\r\n A.JPG \r\n\r\n"},
    "lists from a spreadsheet": {**LISTS, "train.txt": 'File name,\n"a.jpg",\n,\n'},
    "a column": {"x.csv": "file,caption,Split\n" + WITH_SPLITS.replace("val", " DEV ")},
    "a column without a header": {"x.csv": WITH_SPLITS},
    "a file each": {f"{split}.csv": row for split, row in ROWS.items()},
    "a longer name each": {f"captions_{split}.csv": row for split, row in ROWS.items()},
    "text files of captions": {f"{split}.txt": row for split, row in ROWS.items()},
    "COCO's three files": {f"captions_{s}2017.json": entries(row) for s, row in ROWS.items()},
    "eval for test": {f"{s.replace('test', 'eval')}.csv": row for s, row in ROWS.items()},
    "a year in the column": {"x.csv": "file,caption,split\n" + WITH_SPLITS.replace("\n", "2017\n")},
    "keys": {"x.json": json.dumps({s: json.loads(entries(row)) for s, row in ROWS.items()})},
    "a key of each group": {
        "x.json": json.dumps(
            [{"split": s, "items": json.loads(entries(row))} for s, row in ROWS.items()]
        )
    },
    "lists beside a file named for a split": {
        k.replace("captions.csv", "train_all.txt"): v for k, v in LISTS.items()
    },
    **{
        pattern: {"captions.csv": TABLE, "training_log.txt": "loss 3"}
        | {pattern.format(split): row[0] for split, row in ROWS.items()}
        for pattern in ("flickr8k{}.txt", "{}_ids.csv", "{}2017.txt")
    },
}


def members(corpus):
    return corpus.train.names, corpus.validation.names, corpus.test.names


def numbered(make_data, count, order=1, extra=None):
    names = [f"{number}.jpg" for number in range(count)]
    rows = [f"{name},{caption}\n" for caption in ("A boat", "A ship") for name in names][::order]
    return read_corpus(make_data({"captions.csv": "".join(rows), **(extra or {})}, names))


@pytest.mark.parametrize("form", GIVEN)
def test_given_splits_are_kept(form, make_data):
    corpus = read_corpus(make_data(GIVEN[form]))
    assert members(corpus) == (["a.jpg"], ["b.jpg"], ["c.jpg"])
    assert (corpus.seeded, corpus.problems) == (False, [])


def test_folders_of_photos_give_splits_unless_a_file_does(make_data):
    photos = ["test/a.jpg", "val/birds/b.jpg", "Train/c.jpg"]
    by_folder = read_corpus(make_data({"captions.csv": TABLE}, photos))
    assert members(by_folder) == (["c.jpg"], ["b.jpg"], ["a.jpg"])
    assert members(read_corpus(make_data(LISTS, photos))) == (["a.jpg"], ["b.jpg"], ["c.jpg"])


@pytest.mark.parametrize("with_photos", [True, False])
@pytest.mark.parametrize(
    "pattern", ["{}_images/{}", "{}2017/{}", "my-{}.set/{}", "{}/test_tubes/{}", "COCO_{}2014_{}"]
)
def test_a_photos_path_gives_its_split(pattern, with_photos, make_data):
    photos = [
        pattern.format(*pair)
        for pair in zip(("train", "dev", "eval"), ("a.jpg", "b.jpg", "c.jpg"), strict=True)
    ]
    files = {"x.csv": "".join(f"{photo},A boat\n" for photo in photos)}
    corpus = read_corpus(make_data(files, photos if with_photos else []), with_photos)
    assert [[name[-5] for name in names] for names in members(corpus)] == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize(
    "folders", [["val2017"], ["train_station", "beach"], ["contest", "trainers", "interval"]]
)
def test_folders_that_only_sound_like_splits_change_nothing(folders, make_data):
    names = [f"{number}.jpg" for number in range(30)]
    photos = [f"{folders[n % len(folders)]}/{name}" for n, name in enumerate(names)]
    corpus = read_corpus(make_data({"x.csv": "".join(f"{n},A boat\n" for n in names)}, photos))
    assert members(corpus) == members(numbered(make_data, 30))


def test_a_test_folder_is_held_out_though_there_is_no_train_folder(make_data):
    corpus = read_corpus(make_data({"x.csv": TABLE}, ["a.jpg", "b.jpg", "test/c.jpg"]))
    assert members(corpus) == (["a.jpg", "b.jpg"], [], ["c.jpg"])


def test_a_split_may_come_in_numbered_files(make_data):
    names = [f"train-0000{n}-of-00002.csv" for n in range(2)] + ["test_0.csv"]
    corpus = read_corpus(make_data(dict(zip(names, ROWS.values(), strict=True))))
    assert members(corpus) == (["a.jpg", "b.jpg"], [], ["c.jpg"])


@pytest.mark.parametrize("need_photos", [True, False])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("{}.json", '{"images": [{"id": 1, "file_name": "c.jpg"}]}'),
        (
            "captions_{}2017.json",
            '{"images": [{"id": 1, "file_name": "c.jpg"}], "annotations": []}',
        ),
        ("{}.json", '{"data": [{"image_id": "c"}]}'),
        ("{}/metadata.jsonl", '{"file_name": "c.jpg", "text": null}'),
        ("{}.csv", "file\nc.jpg"),
        ("{}.txt", "c.jpg"),
    ],
)
def test_a_split_without_captions_spoils_no_other(name, content, need_photos, make_data):
    write = entries if "json" in name else str
    files = {name.format(split): write(row) for split, row in ROWS.items()}
    photos = ["a.jpg", "b.jpg", "c.jpg"] if need_photos else []
    corpus = read_corpus(make_data(files | {name.format("test"): content}, photos), need_photos)
    assert members(corpus) == (["a.jpg"], ["b.jpg"], [])
    assert "test" in corpus.problems[0].file.as_posix().rpartition("data 0")[2]


def test_splits_that_we_cannot_read_are_not_passed_over_in_silence(make_data):
    corpus = numbered(make_data, 30, extra={"splits.json": '{"test": ["7.jpg"]}', "test.py": ""})
    assert [(p.file.name, p.message[:12]) for p in corpus.problems] == [
        ("splits.json", "was not read")
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({**LISTS, "test.txt": "c.jpg\nz.jpg"}, "test.txt, line 2: there is no photo 'z.jpg'"),
        ({**LISTS, "test.txt": "c.jpg\nd.jpg"}, "'d.jpg' has no caption, in the test split"),
        ({**LISTS, "test.txt": "z.jpg"}, "there is no photo 'z.jpg'"),
        ({**LISTS, "test.txt": "a.jpg"}, "a.jpg is in two splits"),
        ({**LISTS, "test.txt": b"\xe9.jpg"}, "test.txt, line 1: .*again as UTF-8"),
        ({"x.csv": WITH_SPLITS + "z.jpg,A gull,test"}, "line 4: there is no photo 'z.jpg'"),
        ({"x.csv": WITH_SPLITS + "d.jpg,A gull,tset"}, "line 4: 'tset' is not a split"),
        ({"train.csv": ROWS["train"], "test.csv": "z.jpg,A gull"}, "no photo 'z.jpg'"),
    ],
)
def test_a_broken_split_is_an_error(files, cause, make_data):
    with pytest.raises(HybridcapError, match=cause):
        read_corpus(make_data(files, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]))


def test_a_photo_in_no_list_is_left_out(make_data):
    files = {**LISTS, "captions.csv": TABLE + "\nd.jpg,A gull"}
    corpus = read_corpus(make_data(files, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]))
    assert members(corpus) == (["a.jpg"], ["b.jpg"], ["c.jpg"])
    assert [(p.file.name, p.message) for p in corpus.problems] == [("d.jpg", "is in no split")]


def test_a_seeded_split_is_by_photo_and_ignores_the_order_of_rows(make_data):
    corpus = numbered(make_data, 60)
    train, validation, test = members(corpus)
    assert corpus.seeded
    assert (len(train), len(validation), len(test)) == (42, 9, 9)
    assert len({*train, *validation, *test}) == 60
    assert members(numbered(make_data, 60, order=-1)) == (train, validation, test)


def test_the_draw_is_the_same_in_every_run_and_version():
    drawn = {"train": list("abcdef"), "validation": [], "test": []}
    complete_splits(drawn)
    assert drawn == {"test": ["d", "f"], "validation": ["c", "b"], "train": ["e", "a"]}


def test_drawn_splits_stop_growing_at_a_thousand():
    drawn = {"train": [str(number) for number in range(9000)], "validation": [], "test": []}
    complete_splits(drawn)
    assert [len(names) for names in drawn.values()] == [7000, 1000, 1000]


def test_only_the_missing_split_is_drawn(make_data):
    corpus = numbered(make_data, 32, extra={"test.txt": "7.jpg\n3.jpg"})
    assert corpus.test.names == ["7.jpg", "3.jpg"]
    assert (len(corpus.train), len(corpus.validation), corpus.seeded) == (25, 5, True)


def test_references_for_the_test_split_alone_are_not_called_seeded(make_data):
    corpus = read_corpus(make_data({"x.csv": "a.jpg,A heron,test"}, []), need_photos=False)
    assert (corpus.test.names, corpus.seeded) == (["a.jpg"], False)


def test_thirty_photos_are_enough_and_fewer_are_told_so(make_data):
    numbered(make_data, 30).require_enough()
    with pytest.raises(HybridcapError, match=r"at least 30 .* has 29"):
        numbered(make_data, 29).require_enough()


def test_a_part_keeps_names_paths_and_captions_together(make_data):
    whole = numbered(make_data, 30)
    part = whole.part(train=4, held_out=2, captions=1)
    assert [len(names) for names in members(part)] == [4, 2, 2]
    assert part.test.names == whole.test.names[:2] == [path.name for path in part.test.paths]
    assert part.test.words == [[["a", "boat"]]] * 2


def test_a_photos_digest_follows_its_content(make_data):
    folder = make_data({**LISTS, "a.jpg": b"first", "b.jpg": b"first"})
    before = read_corpus(folder).train.digests
    assert read_corpus(folder).validation.digests == before
    (folder / "a.jpg").write_bytes(b"other")
    assert read_corpus(folder).train.digests != before
