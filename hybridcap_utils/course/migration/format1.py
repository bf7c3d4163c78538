"""Workspaces from before release 0.1.0.

Their keys held the data in another form, so today's cannot be worked out from them. Migration lists
the results as unfiled, and each is filed by the first run that has its data and its settings.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hybridcap_utils.course.descriptions import settings_in
from hybridcap_utils.course.encoding import Encoding
from hybridcap_utils.course.keys import ResultKey, fingerprint, key_of
from hybridcap_utils.course.migration.format2 import file_under, read_label, with_features
from hybridcap_utils.course.recipes import Recipe
from hybridcap_utils.course.workspace import (
    ANY_VERSIONS,
    FORMAT,
    Workspace,
    label_of,
    read_if_whole,
    stored_key,
    write_manifest,
)
from hybridcap_utils.data.corpus import SPLITS, Corpus
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.plumbing.versions import FIRST_VERSIONS
from hybridcap_utils.systems import Consensus, Neural, Reranked, Rewarded, System
from hybridcap_utils.systems.base import LEARNED

UNFILED = "unfiled.json"
# The fingerprints that stood for the package's code in its keys.
NIC = "281a11ac0da8d291"
ATTENTION = "f80eb9ae68cf90b4"
SELF_CRITICAL = "0ed82f6dee7e7c94"
BEAM = "ec688b3e1457dcf4"
NEIGHBOURS = "6168d8e9a8b72e19"
POOLS = "9306a5b4fe641114"
SMALL_CNN = "small-cnn-" + fingerprint("291ae1dca6da20ae")
# The systems that stored anything of their own.
SYSTEMS = "nic knn attention attention-joint better-knn better-attention self-critical best".split()


class OpenRun(Protocol):
    """What filing needs of a `Run`."""

    workspace: Workspace
    corpus: Corpus
    systems: dict[str, System]

    def encoding(self, system: System) -> Encoding:
        """How a system's features are stored."""

    def key(self, system: System, product: str = "fit", split: str | None = None) -> ResultKey:
        """Today's key of a result."""


def upgraded(old: Recipe, work: Path) -> Recipe:
    """A recipe in today's format."""
    parts = [upgraded(part, work) for part in old.get("parts") or old.get("pooled", [])]
    members = [part["system"] for part in parts]
    recipe: Recipe = {"format": FORMAT, "parts": parts}
    if "selector" in old:
        system = _ours("Hybrid", name="hybrid", neural=members[0], neighbours=members[1])
        return recipe | {"system": system} | _in_an_item("hybrid", "selector", old, work)
    if "weights" in old:
        pool = _ours("PoolSettings", **old["pool"])
        system = _ours("Reranked", name="best", members={"list": members}, pool=pool)
        return recipe | {"system": system} | _in_an_item("best", "weights", old, work)

    seeing = {"encoder": old["encoder"]["name"], "features": old["features"]}
    if "consensus" in old:
        consensus = _ours("ConsensusSettings", **old["consensus"])
        system = _ours("Consensus", name="knn", consensus=consensus, **seeing)
    else:
        saved = read_json(work / "items" / Path(old["item"]).name / "model.json")
        name = saved["architecture"]
        model = _ours("NICSettings" if name == "nic" else "AttentionSettings", **saved["settings"])
        search = _ours("SearchSettings", **old["search"])
        decoder = {"ours": name}
        system = _ours("Neural", name=name, decoder=decoder, model=model, search=search, **seeing)
    encoder = with_features(old["encoder"], work)
    return recipe | seeing | {"system": system, "encoder": encoder, "item": old["item"]}


def _ours(kind: str, /, **fields: object) -> dict[str, object]:
    return {"ours": kind, "fields": fields}


def _in_an_item(label: str, name: str, old: Recipe, work: Path) -> Recipe:
    """A selector's or a ranker's weights were in the recipe alone. Now they have an item too."""
    learned = {name: old[name]}
    folder = work / "items" / f"{label}-{fingerprint(learned)}"
    write_json(folder / LEARNED, learned)
    write_manifest(folder, _no_runs_key(folder))
    return learned | {"item": folder.name}


def _no_runs_key(folder: Path) -> ResultKey:
    return ResultKey(folder.name, FIRST_VERSIONS)


def list_results(work: Path) -> None:
    """Note which results are unfiled, and give each item a manifest in today's format."""
    unfiled = set(read_if_whole(work / UNFILED).get("results", []))
    items = [folder for folder in work.glob("items/*") if read_label(folder).get("format") == 1]
    features = [folder for folder in work.glob("features/*") if not label_of(folder).exists()]
    unfiled.update(folder.relative_to(work).as_posix() for folder in items + features)
    _keep_list(work, unfiled)
    for folder in items:
        old = read_label(folder)
        key = _no_runs_key(folder)
        owner = ""
        match old.get("key"):
            case {"counts": counts}:  # drawn scenes, which need no data
                key = ResultKey(key_of(counts).inputs, FIRST_VERSIONS)
            case [{"item": model}, *_] | [{"pooled": [_, {"item": model}, _]}, *_]:
                owner = model
        write_json(label_of(folder), old | {"format": FORMAT, "key": key, "of": owner})


def _keep_list(work: Path, unfiled: set[str]) -> None:
    unfiled = {name for name in unfiled if not name.startswith("items/scenes-")}
    if unfiled:
        write_json(work / UNFILED, {"format": FORMAT, "results": sorted(unfiled)})
    else:
        (work / UNFILED).unlink(missing_ok=True)


def file_results(run: OpenRun) -> None:
    """File any unfiled results that this run would have made."""
    work = run.workspace.folder
    if not (work / UNFILED).exists():
        return
    handed_out = (work.parent / "materials.json").exists()
    versions = ANY_VERSIONS if handed_out else FIRST_VERSIONS
    with run.workspace.locked(UNFILED):
        unfiled = set(read_if_whole(work / UNFILED).get("results", []))
        for system in SYSTEMS:
            for name, key in _results(run, run.systems[system]):
                folder = work / name
                if name in unfiled and folder.is_dir():
                    if stored_key(folder) in (None, _no_runs_key(folder)):
                        file_under(folder, ResultKey(key.inputs, versions))
                    unfiled.remove(name)
        _keep_list(work, {name for name in unfiled if (work / name).is_dir()})


def _results(run: OpenRun, system: System) -> Iterator[tuple[str, ResultKey]]:
    """The old folder and today's key of everything that a system may have left."""
    encoding = run.encoding(system)
    if encoding.quantised:  # its features were in floats
        return
    recipe = _recipe(run, system)
    yield f"features/{_features(run, system)}", encoding.key()
    if encoding.trains:
        yield f"items/{SMALL_CNN}", encoding.key()
    if "item" in recipe:
        yield f"items/{recipe['item']}", run.key(system)
    if isinstance(system, Reranked):
        product = "pools"
        code = POOLS
    else:
        product = "candidates"
        code = NEIGHBOURS if isinstance(system, Consensus) else BEAM
    for split in SPLITS:
        old = fingerprint([recipe, _data(run, system, split), code])
        yield f"items/{product}-{old}", run.key(system, product, split)


def _encoder(run: OpenRun, system: System) -> dict[str, object]:
    encoding = run.encoding(system)
    item = SMALL_CNN if encoding.trains else None
    return {"name": encoding.name, "pretrained": encoding.pretrained, "item": item}


def _features(run: OpenRun, system: System) -> str:
    entry = _encoder(run, system)
    design = run.encoding(system).design
    scaling = design.preprocess(np.arange(6.0).reshape(2, 3)).round(5).tolist()
    return f"{entry['name']}-{fingerprint([entry, design.image_size, scaling, 1])}"


def _data(run: OpenRun, system: System, *splits: str) -> list[str]:
    data = [(run.corpus[split].digests, run.corpus[split].captions) for split in splits]
    return [_features(run, system), fingerprint(data)]


def _recipe(run: OpenRun, system: System) -> dict[str, Any]:
    """The recipe that a system had."""
    recipe = {"encoder": _encoder(run, system), "features": system.primary.features}
    train = run.corpus.train
    key: object
    if isinstance(system, Reranked):
        pooled = [_recipe(run, part) for part in system.parts]
        return recipe | {"pooled": pooled, "pool": settings_in(system.pool)}
    if isinstance(system, Consensus):
        label = "knn"
        key = [_data(run, system, "train"), fingerprint(train.words)]
        recipe["consensus"] = settings_in(system.consensus)
    elif isinstance(system, Rewarded):
        label = "self-critical"
        recipe = _recipe(run, system.base)
        reward = settings_in(system.reward) | {"training": settings_in(system.training)}
        key = [recipe["item"], reward, SELF_CRITICAL]
    else:
        assert isinstance(system, Neural)
        label = system.decoder.__name__
        vocabulary = system.vocabulary(train)
        recipe["search"] = settings_in(system.search)
        key = {
            "data": _data(run, system, "train", "validation"),
            "words": fingerprint([vocabulary.words, system.encoded(train, vocabulary)]),
            "settings": [settings_in(system.model), settings_in(system.training), system.seed],
            "source": NIC if label == "nic" else ATTENTION,
        }
    return recipe | {"format": 1, "item": f"{label}-{fingerprint(key)}"}
