"""What Label Studio, LLaVA, img2dataset and Hugging Face write, with the keys that they write."""

import io
import json
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from hybridcap_utils import HybridcapError
from hybridcap_utils.course import start
from hybridcap_utils.data import read_corpus
from hybridcap_utils.data.check import check_data
from hybridcap_utils.data.columns import Columns
from hybridcap_utils.data.results import match_results, read_for_scoring

CAPTIONS = {"a.jpg": ["A heron wades", "A grey bird"], "b c.jpg": ["A kite"]}
PHOTOS = list(CAPTIONS)


def picture(number):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), (number * 6, 90, 200)).save(file, "PNG")
    return file.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


def archive(kind, files):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED)
        if kind == "zip"
        else tarfile.open(fileobj=file, mode="w") as box
    ):
        for name, content in files.items():
            if kind == "zip":
                box.writestr(name, content)
            else:
                (member := tarfile.TarInfo(name)).size = len(content)
                box.addfile(member, io.BytesIO(content))
    return file.getvalue()


def typed(name, texts, **more):
    return {"from_name": name, "type": "textarea", "value": {"text": texts, **more}}


def task(address, *results):
    return {
        "id": 1,
        "data": {"captioning": address, "caption": "What a model wrote first"},
        "predictions": [{"result": [typed("story", ["A model's guess"])]}],
        "annotations": [
            {"was_cancelled": True, "result": [typed("story", ["Skipped"])]},
            {"was_cancelled": False, "result": [*results, typed("part", ["A wing"], x=3)]},
        ],
    }


ADDRESSES = {
    "uploaded": lambda name: f"/data/upload/3/0badf00d-{name.replace(' ', '_')}",
    "local": lambda name: f"/data/local-files/?d={name.replace(' ', '%20')}",
    "signed": lambda name: f"https://bucket.example/set/{name.replace(' ', '%20')}?expires=9",
}


@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("export", ["JSON", "JSON-MIN", "CSV"])
def test_label_studio(export, address, make_data, captions_of):
    rows = []
    for name, texts in CAPTIONS.items():
        several = json.dumps({"text": texts}) if export == "CSV" else {"text": texts}
        about = {"annotation_id": 5, "annotator": 1, "id": 1, "lead_time": 4.5}
        caption = texts[0] if len(texts) == 1 else several
        rows.append(about | {"caption": caption, "captioning": ADDRESSES[address](name)})
    tasks = [task(ADDRESSES[address](name), typed("story", CAPTIONS[name])) for name in CAPTIONS]
    files = {
        "JSON": {"project-3.json": json.dumps(tasks)},
        "JSON-MIN": {"project-3.json": json.dumps(rows)},
        "CSV": {"project-3.csv": pd.DataFrame(rows).to_csv(index=False)},
    }
    corpus = read_corpus(make_data(files[export], PHOTOS))
    assert (captions_of(corpus), corpus.problems) == (CAPTIONS, [])


def test_label_studio_with_two_text_areas(make_data, captions_of):
    tasks = [task("a.jpg", typed("en", ["A heron"]), typed("fr", ["Un héron"]))]
    folder = make_data({"export.json": json.dumps(tasks)}, ["a.jpg"])
    with pytest.raises(HybridcapError, match="any of 'en', 'fr'"):
        read_corpus(folder)
    assert captions_of(read_corpus(folder, caption_column="fr")) == {"a.jpg": ["Un héron"]}


def text(words):
    return {"type": "text", "text": words}


CHATS = {
    "LLaVA": lambda name, answers: {
        "image": name,
        "conversations": [
            {"from": speaker, "value": words}
            for answer in answers
            for speaker, words in [("human", "<image>\nDescribe it."), ("gpt", answer)]
        ],
    },
    "a list of images": lambda name, answers: {
        "images": [name],
        "messages": [{"role": "user", "content": "Describe it."}]
        + [{"role": "assistant", "content": answer} for answer in answers],
    },
    "the image in the prompt": lambda name, answers: {
        "dialog": [
            {"role": "system", "content": [text("Be brief.")]},
            {"role": "user", "content": [text("Describe it."), {"image_url": {"url": name}}]},
            *({"role": "assistant", "content": [text(answer)]} for answer in answers),
        ]
    },
}


@pytest.mark.parametrize("shape", CHATS)
@pytest.mark.parametrize("suffix", ["json", "jsonl", "parquet"])
def test_a_chats_one_answer_is_its_caption(suffix, shape, make_data, captions_of):
    chats = [CHATS[shape](*pair) for pair in CAPTIONS.items()]
    content = {"json": json.dumps(chats), "jsonl": "\n".join(map(json.dumps, chats))}
    corpus = read_corpus(make_data({f"x.{suffix}": content.get(suffix) or parquet(chats)}, PHOTOS))
    assert captions_of(corpus) == {"b c.jpg": ["A kite"]}
    assert "a conversation has 2 answers" in corpus.problems[0].message


@pytest.mark.parametrize("form", ["files", "webdataset", "parquet"])
def test_img2dataset(form, make_data, captions_of):
    files, wanted = {}, {}
    for number, shard in enumerate(["00000", "00001"]):
        key, caption = f"{shard}0000", f"A boat,\nnumber {number}"
        row = {
            "caption": caption,
            "url": "https://x.example/1.jpg",
            "key": key,
            "status": "success",
        }
        rows = [row, row | {"key": f"{shard}0001", "status": "failed_to_download"}]
        rows = [each | {"error_message": None} for each in rows]
        own = {f"{key}.jpg": picture(number), f"{key}.txt": caption.encode(), f"{key}.json": b"{}"}
        if form == "files":
            files |= {f"{shard}/{name}": content for name, content in own.items()}
        elif form == "webdataset":
            files[f"{shard}.tar"] = archive("tar", own)
        else:
            rows = [rows[0] | {"jpg": picture(number)}, rows[1] | {"jpg": None}]
        files |= {f"{shard}.parquet": parquet(rows), f"{shard}_stats.json": '{"count": 2}'}
        wanted[f"{key}.jpg"] = [f"A boat, number {number}"]
    folder = make_data(files, [])
    for corpus in read_corpus(folder), read_corpus(folder, need_photos=False):
        assert captions_of(corpus) == wanted
        assert [p.message[:29] for p in corpus.problems] == ["img2dataset did not download "] * 2


def test_a_webdataset_needs_no_table(make_data):
    own = {"0.jpg": picture(0), "0.txt": b"A boat"}
    folder = make_data({f"{s}/0.tar": archive("tar", own) for s in ("train", "test")}, [])
    corpus = read_corpus(folder)
    assert (corpus.train.names, corpus.test.names) == (["train/0/0.jpg"], ["test/0/0.jpg"])


NAMES = [f"{number:012}.jpg" for number in range(36)]
SPLITS = ["train"] * 24 + ["val"] * 6 + ["test"] * 6


def said(number):
    return [f"Boat number {number} , moored", "A boat"]


def image(number, named=True):
    return {"bytes": picture(number), "path": NAMES[number] if named else None}


def shards(row, splits=SPLITS):
    """Two files for each split, as `push_to_hub` names them."""
    files = {"README.md": "# Boats", "dataset_infos.json": '{"default": {"description": "Boats"}}'}
    for split in set(splits):
        rows = [each for n in range(36) if splits[n] == split for each in row(n)]
        for part, some in enumerate([rows[:3], rows[3:]]):
            files[f"data/{split}-0000{part}-of-00002-9f3c.parquet"] = parquet(some)
    return files


def coco_row(number, answer):
    name = NAMES[number % 36]
    about = {"question_id": name, "question": "Write a caption of it.", "id": 900 + number}
    photo = {"bytes": picture(number), "path": None}
    return about | {
        "image": photo,
        "answer": answer,
        "file_name": name,
        "coco_url": f"http://x/{name}",
    }


def karpathys(number):
    name = NAMES[number]
    about = {"filepath": "val2014", "filename": name, "imgid": number + 50, "cocoid": number}
    return about | {"split": SPLITS[number], "sentences": said(number), "url": f"http://x/{name}"}


def zipped(folder):
    files = {f"{folder}/{name}": picture(number) for number, name in enumerate(NAMES)}
    return archive("zip", files | {f"__MACOSX/{folder}/._{NAMES[0]}": b"\0"})


FLICKR30K = pd.DataFrame(
    {"raw": [json.dumps(said(n)) for n in range(36)], "sentids": "[0, 1]", "split": SPLITS}
).assign(filename=NAMES, img_id=range(36))
DOWNLOADS = {  # the files, and whether they give the splits
    "nlphuji/flickr30k": (
        {
            "flickr_annotations_30k.csv": FLICKR30K.to_csv(index=False),
            "flickr30k-images.zip": zipped("flickr30k-images"),
        },
        True,
    ),
    "lmms-lab/flickr30k": (
        shards(
            lambda n: [
                {
                    "image": image(n),
                    "caption": said(n),
                    "sentids": ["0", "1"],
                    "img_id": str(n),
                    "filename": NAMES[n],
                }
            ],
            ["test"] * 36,
        ),
        False,
    ),
    "lmms-lab/COCO-Caption2017": (
        shards(lambda n: [coco_row(n, said(n))], ["val"] * 36)
        | {"data/test-00000-of-00001.parquet": parquet([coco_row(40, ["None"])])},
        False,
    ),
    "jxie/flickr8k": (
        shards(lambda n: [{"image": image(n), "caption_0": said(n)[0], "caption_1": said(n)[1]}]),
        True,
    ),
    "sayakpaul/coco-30-val-2014": (
        shards(lambda n: [{"image": image(n), "caption": c} for c in said(n)], ["train"] * 36),
        False,
    ),
    "jxie/coco_captions": (
        shards(lambda n: [{"image": image(n), "cocoid": n, "caption": each} for each in said(n)]),
        True,
    ),
    "yerevann/coco-karpathy": (
        shards(lambda n: [karpathys(n)]) | {"val2014.zip": zipped("val2014")},
        True,
    ),
    "Karpathy's file beside photos in Parquet": (
        shards(lambda n: [{"image": image(n), "caption": "Not this"}], ["test"] * 36)
        | {"dataset_coco.json": json.dumps({"images": [*map(karpathys, range(36))]})},
        True,
    ),
}


@pytest.mark.parametrize("source", DOWNLOADS)
def test_a_download_is_read_and_scored_against_as_it_comes(
    source, make_data, captions_of, tmp_path
):
    files, gives_splits = DOWNLOADS[source]
    folder = make_data(files, [])
    before = sorted(folder.rglob("*"))
    corpus = read_corpus(folder)
    assert captions_of(corpus) == {name: said(number) for number, name in enumerate(NAMES)}
    assert corpus.seeded != gives_splits
    assert corpus.test.names == NAMES[30:] or not gives_splits
    for name, path in zip(corpus.train.names, corpus.train.paths, strict=True):
        assert path.read_bytes() == picture(NAMES.index(name))
    assert sorted(folder.rglob("*")) == before

    results = dict.fromkeys(corpus.test.names, "A ship")
    (file := tmp_path / "results.json").write_text(json.dumps(results))
    [rows], references = read_for_scoring([file], folder, Columns(results=True))
    assert match_results(rows, references, "test") == results


@pytest.mark.parametrize("path", [None, "image.png"])
def test_photos_inside_are_told_apart_by_their_content(path, make_data, captions_of, capsys):
    rows = [
        {"image": {"bytes": picture(n % 2), "path": path}, "text": f"Boat {n}"} for n in range(4)
    ]
    folder = make_data({"x.parquet": parquet(rows)}, [])
    first = captions_of(read_corpus(folder))
    assert sorted(first.values()) == [["Boat 0", "Boat 2"], ["Boat 1", "Boat 3"]]
    assert captions_of(read_corpus(folder)) == first
    assert capsys.readouterr().err.count("Unpacking") == 1


def test_ambiguous_captions_are_not_blamed_on_the_photos_inside(make_data):
    folder = make_data({"x.parquet": parquet([{"image": image(0), "text": "A", "alt": "B"}])}, [])
    with pytest.raises(HybridcapError, match="any of 'text', 'alt'"):
        read_corpus(folder)


def test_two_versions_of_a_download_are_not_merged(make_data):
    files = {
        f"{n}/train-00000-of-00001.parquet": parquet([{"img": picture(0), "text": n}])
        for n in ("en", "de")
    }
    folder = make_data(files, [])
    with pytest.raises(HybridcapError, match="several files"):
        read_corpus(folder)
    assert read_corpus(folder / "de").train.captions == [["de"]]


def test_a_changed_archive_is_unpacked_again(make_data):
    folder = make_data({"x.csv": "a.jpg,A boat"}, [])
    for content in b"first", b"the second":
        (folder / "photos.zip").write_bytes(archive("zip", {"a.jpg": content}))
        assert read_corpus(folder).train.paths[0].read_bytes() == content


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.zip", archive("zip", {"a.jpg": bytes(1_000_000)}), "would grow over 100 times"),
        ("x.zip", archive("zip", {"a.jpg": b"photo"})[:-30], "not a zip file"),
        ("x.tar", archive("tar", {"../../a.jpg": b"photo"}), "outside the destination"),
    ],
    ids=["swelling", "cut short", "leading out"],
)
def test_a_bad_archive_is_named(name, content, cause, make_data):
    [problem] = check_data(make_data({"x.csv": "a.jpg,A boat", name: content}, []))["problems"]
    assert f"{name} cannot be unpacked" in problem["message"]
    assert cause in problem["message"]


@pytest.mark.slow
def test_photos_inside_parquet_give_the_features_of_the_same_files(make_data, tmp_path):
    def features(folder, work, **columns):
        run = start("quick", folder, tmp_path / work, {"pretrained": False, **columns})
        return run.features("knn", "test")

    loose = {name: picture(number) for number, name in enumerate(NAMES)}
    plain = make_data(loose | {"x.csv": FLICKR30K.to_csv()}, [])
    packed = make_data(shards(lambda n: [{"image": image(n), "text": "A boat", "alt": "Boat"}]), [])
    assert (features(packed, "one", caption_column="alt") == features(plain, "two")).all()
