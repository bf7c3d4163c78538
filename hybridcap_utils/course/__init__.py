"""What ties the chapters together: profiles, the workspace, and the results they share."""

from hybridcap_utils.course.fine_tuning import fine_tuned
from hybridcap_utils.course.photos import (
    EXAMPLES,
    PhotoCaptioner,
    caption_photo,
    captioner_or_note,
)
from hybridcap_utils.course.pipeline import Run, start
from hybridcap_utils.course.profiles import PROFILES, Profile
from hybridcap_utils.course.results import TITLES, both_runs, experiment, reference, report

__all__ = [
    "EXAMPLES",
    "PROFILES",
    "TITLES",
    "PhotoCaptioner",
    "Profile",
    "Run",
    "both_runs",
    "caption_photo",
    "captioner_or_note",
    "experiment",
    "fine_tuned",
    "reference",
    "report",
    "start",
]
