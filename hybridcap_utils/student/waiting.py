"""How long a chapter will take, given what a workspace already holds."""

from contextlib import suppress
from pathlib import Path

from hybridcap_utils.course.catalogue import systems_of
from hybridcap_utils.course.pipeline import Run
from hybridcap_utils.course.profiles import Profile
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.home import home

# The systems that each chapter uses. Chapter 2 needs only their features, and 14 needs nearly all.
NEEDS = {
    "01": "",
    "02": "knn",
    "03": "nic",
    "04": "knn",
    "05": "attention attention-joint",
    "06": "nic knn",
    "07": "hybrid",
    "08": "hybrid attention attention-joint",
    "09": "knn attention better-knn self-critical",
    "10": "hybrid attention best",
    "12": "better-attention transformer",
    "13": "transformer retrieval siglip-knn siglip-transformer",
    "14": "hybrid attention best transformer vlm final",
    "15": "smolvlm",
}
# A lab trains a model of its own, on the features of this system.
LAB_FEATURES = {"lab1": "nic", "lab2": "attention", "lab3": "attention", "lab4": "nic"}
# Rough minutes of one core of the speed page's Zen 3, for each encoder and each slow fit.
TIMED_PROFILES = ("quick", "flickr8k-small", "flickr8k")
MINUTES = {
    "small-cnn": (0.4, 1, 1),
    "resnet50": (0, 3, 13),
    "dinov2-pooled": (0, 4, 20),
    "siglip": (0, 12, 50),
    "nic": (0.2, 0.7, 6),
    "attention": (0.4, 1.3, 11),
    "attention-joint": (0.4, 1.3, 11),
    "better-attention": (0.4, 1.2, 10),
    "self-critical": (0.3, 0.6, 6),
    "best": (0.3, 0.6, 5),
    "transformer": (0.4, 1.3, 16),
    "retrieval": (0.2, 0.5, 4),
    "siglip-transformer": (0.4, 1.3, 16),
    "vlm": (0.5, 3, 9),
    "siglip-self-critical": (0.4, 1, 15),
    "smolvlm": (0.5, 15, 32),  # with the sample of photos that it encodes, and chapter 15's tests
    "final": (0.3, 1, 7),
}


def forecast(chapter: str, profile: Profile, data: Path | str | None, work: Path) -> str:
    """A few lines on the work that a chapter needs and the workspace lacks."""
    lines = [f"Slow results are kept in {work}."]
    run = None
    if profile.source == "flickr8k" and not data and not (home() / "flickr8k").exists():
        lines += ["Flickr8k has to be downloaded first: 1.1 GB."]
    else:
        with suppress(HybridcapError):  # the next cell meets the same fault, and reports it
            run = Run(profile, data, work)
    missing = _missing(chapter, profile, run)
    if not missing:
        return "\n".join([*lines, "No slow work is missing."])
    doubt = ", unless it was done before" if run is None and (work / "items").exists() else ""
    lines += [f"Still to do{doubt}: {', '.join(missing.values())}."]
    by_step = {step: dict(zip(TIMED_PROFILES, row, strict=True)) for step, row in MINUTES.items()}
    minutes = {step: by_step.get(step, {}).get(profile.name, 0) for step in missing}
    if not all(minutes.values()):
        return "\n".join([*lines, "We have not timed this work. It may take hours without a GPU."])
    total = max(1, round(sum(minutes.values())))
    timing = f"With the profile's own settings, that takes about {total} min on one core."
    return "\n".join([*lines, timing])


def _missing(chapter: str, profile: Profile, run: Run | None) -> dict[str, str]:
    """A title for each slow step that is not done. Without a run, none is known to be."""
    systems = systems_of(profile)
    missing = {}
    keys = set()
    lab = LAB_FEATURES.get(chapter[:4])
    names = [lab] if lab else NEEDS.get(chapter[:2], " ".join(systems)).split()
    for system in (member for name in names for member in systems[name].family):
        encodes_all = system.encoder and not system.encodes_on_demand
        if encodes_all and (not run or run.encoding(system).lacks(run.corpus.train)):
            missing[str(system.encoder)] = f"encoding the pictures with {system.encoder}"
        key = run.key(system) if run else system.name
        is_done = key in keys or (run and run.workspace.holds(run.key(system)))
        if system.name in MINUTES and not is_done and not lab:
            missing[system.name] = f"training {system.name}"
        keys.add(key)  # two names may stand for one model
    return missing
