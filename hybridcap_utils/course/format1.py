"""Workspaces of format 1, whose recipes and keys had another shape. Nothing in them is changed."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hybridcap_utils.captioners import settings
from hybridcap_utils.course.descriptions import describe
from hybridcap_utils.course.keys import Key, fingerprint
from hybridcap_utils.course.workspace import FORMAT, PROVIDED
from hybridcap_utils.data.corpus import SPLITS
from hybridcap_utils.features.encoders import DESIGNS
from hybridcap_utils.plumbing.files import read_json, write_json
from hybridcap_utils.systems import Consensus, Hybrid, Neural, Reranked, Rewarded, System, neural

if TYPE_CHECKING:
    from hybridcap_utils.course.pipeline import Run

# The fingerprints that stood for the package's code in its keys.
NIC, ATTENTION, SELF_CRITICAL = "281a11ac0da8d291", "f80eb9ae68cf90b4", "0ed82f6dee7e7c94"
BEAM, NEIGHBOURS, POOLS = "ec688b3e1457dcf4", "6168d8e9a8b72e19", "9306a5b4fe641114"
SMALL_CNN = "small-cnn-" + fingerprint("291ae1dca6da20ae")
# The systems that stored anything of their own.
SYSTEMS = "nic knn attention attention-joint better-knn better-attention self-critical best".split()


def upgraded(recipe: dict[str, Any], items: Path) -> tuple[System, dict[str, Any]]:
    """The system of an old recipe, and that recipe in today's format."""
    parts = [upgraded(part, items) for part in recipe.get("parts") or recipe.get("pooled", [])]
    members = [member for member, _ in parts]
    system: System
    if "selector" in recipe:
        system = Hybrid("hybrid", members[0], members[1])
    elif "weights" in recipe:
        system = Reranked("best", members, settings.PoolSettings(**recipe["pool"]))
    else:
        seeing = {"encoder": recipe["encoder"]["name"], "features": recipe["features"]}
        if "consensus" in recipe:
            system = Consensus("knn", settings.ConsensusSettings(**recipe["consensus"]), **seeing)
        else:
            saved = read_json(items / Path(recipe["item"]).name / "model.json")
            name, search = saved["architecture"], settings.SearchSettings(**recipe["search"])
            kind = settings.NICSettings if name == "nic" else settings.AttentionSettings
            decoder = neural.nic if name == "nic" else neural.attention
            system = Neural(name, decoder, model=kind(**saved["settings"]), search=search, **seeing)
    today = {"system": describe(system), "parts": [part for _, part in parts]}
    return system, {"item": None} | recipe | today


def adopt(run: "Run") -> None:
    """File an old workspace's results under the keys that this run will look for.

    Each is taken to belong to the code that first meets it, so a later edit makes it again. Those
    that came with an assignment serve any code.
    """
    workspace = run.workspace
    if workspace.format != 1:
        return
    handed_out = (workspace.folder.parent / "materials.json").exists()
    with workspace.locked(PROVIDED):
        provided = workspace.provided()
        known = {name for name, _ in provided.values()}
        for system in map(run.systems.__getitem__, SYSTEMS):
            for shelf, name, key in _results(run, system):
                if name not in known and (workspace.folder / shelf / name).exists():
                    provided[f"{shelf}/{key.inputs}"] = [name, None if handed_out else key.code]
        write_json(workspace.folder / PROVIDED, {"format": FORMAT, "results": provided})


def _results(run: "Run", system: System) -> Iterator[tuple[str, str, Key]]:
    """The old folder's name and today's key of everything that a system may have left."""
    encoding, recipe = run.encoding(system), _recipe(run, system)
    yield "features", _data(run, system)[0], encoding.key()
    if encoding.trains:
        yield "items", SMALL_CNN, encoding.key()
    if "item" in recipe:
        yield "items", recipe["item"], run.key(system)
    label = "pools" if isinstance(system, Reranked) else "candidates"
    code = POOLS if label == "pools" else NEIGHBOURS if isinstance(system, Consensus) else BEAM
    for split in SPLITS:
        old = fingerprint([recipe, _data(run, system, split), code])
        yield "items", f"{label}-{old}", run.key(system, label, split)


def _encoder(run: "Run", system: System) -> dict[str, Any]:
    encoding = run.encoding(system)
    item = SMALL_CNN if encoding.trains else None
    return {"name": encoding.name, "pretrained": encoding.pretrained, "item": item}


def _data(run: "Run", system: System, *splits: str) -> list[str]:
    entry = _encoder(run, system)
    design = DESIGNS[entry["name"]]
    scaling = design.preprocess(np.arange(6.0).reshape(2, 3)).round(5).tolist()
    features = f"{entry['name']}-{fingerprint([entry, design.image_size, scaling, 1])}"
    data = [(run.corpus[split].digests, run.corpus[split].captions) for split in splits]
    return [features, fingerprint(data)]


def _recipe(run: "Run", system: System) -> dict[str, Any]:
    recipe = {"encoder": _encoder(run, system), "features": system.primary.features}
    if isinstance(system, Reranked):
        pooled = [_recipe(run, part) for part in system.parts]
        return recipe | {"pooled": pooled, "pool": asdict(system.pool)}
    key: object
    if isinstance(system, Consensus):
        label, key = "knn", [_data(run, system, "train"), fingerprint(run.corpus.train.words)]
        recipe |= {"consensus": asdict(system.consensus)}
    elif isinstance(system, Rewarded):
        recipe = _recipe(run, system.base)
        label, key = "self-critical", [recipe["item"], asdict(system.reward), SELF_CRITICAL]
    elif isinstance(system, Neural):
        label = system.decoder.__name__
        recipe |= {"search": asdict(system.search)}
        key = {
            "data": _data(run, system, "train", "validation"),
            "words": fingerprint([run.vocabulary(system).words, run.encoded(system, "train")]),
            "settings": [asdict(system.model), asdict(system.training), system.seed],
            "source": NIC if label == "nic" else ATTENTION,
        }
    else:
        return recipe
    return recipe | {"format": 1, "item": f"{label}-{fingerprint(key)}"}
