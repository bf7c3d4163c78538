"""Who sent each file or folder of a download, by the way that its platform names them."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import yaml

from hybridcap_tools.grading.students import Student
from hybridcap_utils.plumbing.errors import HybridcapError

# From Moodle's mod/assign/classes/downloader.php. A team's folder has the group's name and number.
MOODLE = re.compile(r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)", re.I)
# From Canvas's lib/content_zipper.rb. A team's file has the group's name and one member's number.
CANVAS = re.compile(  # anonymous grading gives no name, and the 2 of team_2_1234_5678 is no id
    r"((?P<name>.+?)_)??(?P<late>late_)?(?!\d\d?_\d+_[1-9]\d\d)(?P<id>\d+|anon_[a-z\d]+)"
    r"_(\d+_(?P<file>.+)|(text|link)\.html)",
    re.I,
)
BLACKBOARD = re.compile(r"(?P<name>.+?)_attempt_(?P<time>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)")
BRIGHTSPACE = re.compile(  # the time has a year, and is written as the instructor's language does
    r"(?P<id>\d+-\d+) - (?P<name>.+?) ?- (?P<time>((?!- ).)*20\d\d\D.*?)( - (?P<file>.+))?"
)
GRADESCOPE = "submission_metadata.yml"


class Sender(NamedTuple):
    """What a platform says about one file or folder."""

    students: Sequence[Student]
    file: str = ""  #: the name that the student gave it, if the platform added to that
    late: bool = False
    time: datetime | None = None


def is_record(name: str) -> bool:
    """Whether a file is the platform's own, and says who sent something."""
    attempt = BLACKBOARD.fullmatch(name)
    return name == GRADESCOPE or bool(attempt and not attempt["file"])


def senders_of(files: Mapping[str, str], folders: Sequence[str]) -> dict[str, Sender]:
    """The sender of each of a folder's entries that has one. `files` has each record's text."""
    senders = {}
    for name in [*files, *folders]:
        sender = _moodle(name) or _brightspace(name) or (name in files and _canvas(name))
        if sender:
            senders[name] = sender
    senders |= _blackboard(files)
    if GRADESCOPE in files:
        senders |= _gradescope(files[GRADESCOPE])
    return senders


def _moodle(name: str) -> Sender | None:
    if match := MOODLE.fullmatch(name):
        return Sender([Student(match["name"], match["id"] or "")], match["file"])
    return None


def _canvas(name: str) -> Sender | None:
    if match := CANVAS.fullmatch(name):
        student = Student(match["name"] or match["id"], match["id"])
        return Sender([student], match["file"] or "", late=bool(match["late"]))
    return None


def _brightspace(name: str) -> Sender | None:
    match = BRIGHTSPACE.fullmatch(name)
    if not match:
        return None
    written = re.sub(r"(\d\d?)\W?(\d\d)( [AP]M)?$", r"\1:\2\3", match["time"].replace(",", ""))
    time = None
    for day in ("%b %d %Y", "%d %b %Y", "%d %B %Y"):
        with suppress(ValueError):
            clock = "%I:%M %p" if written.endswith("M") else "%H:%M"
            time = datetime.strptime(written, f"{day} {clock}")
    return Sender([Student(match["name"], match["id"])], match["file"] or "", time=time)


def _blackboard(files: Mapping[str, str]) -> dict[str, Sender]:
    """It joins the assignment to the user name with an underscore, and either may hold more."""
    attempts = [match for match in map(BLACKBOARD.fullmatch, files) if match]
    shared = os.path.commonprefix([match["name"] for match in attempts])  # noqa: RUF071
    assignment = shared.rpartition("_")[0] + "_"
    users = {match["name"]: match["name"].removeprefix(assignment) for match in attempts}
    for match in attempts:  # an attempt's record opens with "Name: Ana Roe (aroe)"
        stated = re.match(r".*\((.+)\)", files[match[0]])
        if stated and match["name"].endswith(f"_{stated[1]}"):
            users[match["name"]] = stated[1]
    senders = {}
    for match in attempts:
        time = None
        with suppress(ValueError):
            time = datetime.strptime(match["time"], "%Y-%m-%d-%H-%M-%S")
        senders[match[0]] = Sender([Student(users[match["name"]])], match["file"] or "", time=time)
    return senders


def _gradescope(metadata: str) -> dict[str, Sender]:
    """Its record lists every member of a team, with the number that the institution gave them."""
    as_text = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # so 0071 keeps its zeros
    senders = {}
    try:
        for name, submission in yaml.load(metadata, as_text).items():
            students = [
                Student(person[":name"], person.get(":sid") or person.get(":email", ""))
                for person in submission.get(":submitters") or []
            ]
            if students:
                senders[name] = Sender(students)
    except (yaml.YAMLError, AttributeError, LookupError, TypeError):
        raise HybridcapError(
            f"{GRADESCOPE} does not list who sent each submission. Export it from Gradescope again."
        ) from None
    return senders
