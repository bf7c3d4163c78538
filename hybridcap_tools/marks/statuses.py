"""Which statuses keep a score out of the gradebook until the instructor has looked at it."""

from collections.abc import Iterable

from hybridcap_tools.marks.sheets import SheetRow

# With any other status, the score may not be the one that the work deserves.
HARMLESS = {"graded", "late", "renamed", "several", "edited"}
# Regrading gives these where something that the instructor entered was for the earlier work.
OUTDATED = ANSWER_CHANGED, SCORE_CHANGED = "answer changed", "score changed"


def statuses_of(row: SheetRow) -> list[str]:
    """Those of a row of grades.csv."""
    return [status.strip() for status in row["status"].lower().split(";") if status.strip()]


def held_back(statuses: Iterable[str]) -> list[str]:
    """Those that have to be accepted."""
    return [status for status in statuses if status not in HARMLESS]
