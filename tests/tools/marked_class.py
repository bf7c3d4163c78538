"""A folder of marks, and rosters for it.

The rosters have the columns of Canvas's lib/gradebook_exporter.rb and Moodle's
mod/assign/gradingtable.php, and are read back by the rules of their importers.
"""

import csv

from tools.classroom import BOOK, table

from hybridcap_tools.assigning.keys import read_key
from hybridcap_tools.grading.marking import Check
from hybridcap_tools.grading.reports import Result, write_reports
from hybridcap_tools.grading.students import Student
from hybridcap_tools.marks.gradebook import gradebook

KEY = read_key(BOOK / "book" / "my_assignment.ipynb")  # 3 points for a check, and 1 for a question
ESSAY = '=1+1; see "a.jpg",\n' + "and so on\n" * 120
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Notes,Quiz (7),Week 4 (8),Current Score
,,,,,,,Manual Posting,
    Points Possible,,,,,,5.00,8.00,(read only)
"One, Ünal",11,0071,u1,A,- ill,4.00,,80.00
"Two, B",12,0072,b2,A,,EX,1.00,
"Three, C",13,0073,c3,A,,,,
"Four, D",14,0074,d4,A,,,,
=Five,15,0075,e5,A,,,EX,
"""
MOODLE = """\
\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade","Last modified (grade)"
"Participant 11","Ünal_One",u1@example.org,Submitted,,100.00,-
"Participant 12","B Two",b2@example.org,Submitted,,100.00,-
"Participant 13","C Three",c3@example.org,Submitted,,100.00,-
"Participant 14","B Two",d4@example.org,"No submission",,100.00,-
"""


def result(name, number, points, answer, key=KEY, **troubles):
    checks = [Check("exercise-1", points, 3.0, f"A hint for {name}.")]
    return Result(Student(name, number), key, troubles, "x.ipynb", checks, {"question-1": answer})


def edit(path, row, separator=",", **cells):
    """Change some cells, and save as a spreadsheet does."""
    rows = table(path)
    rows[row] |= cells
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[row]), delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)


def three_students(tmp_path):
    """One with full points and half a mark for an essay, one late with none, and one corrupt."""
    broken = Result(Student("threec", "13"), KEY, {"corrupt": "It is cut short."})
    results = [
        result("oneünal", "11", 3.0, ESSAY),
        result("twob", "12", 0.0, "", late="Late."),
        broken,
    ]
    write_reports(results, tmp_path / "marks")
    edit(tmp_path / "marks" / "written.csv", 0, mark="0.5", comment="Say why.")
    return tmp_path / "marks"


def add_up(marks, roster=None, **options):
    out = marks.parent / f"{len(list(marks.parent.iterdir()))}.csv"
    if roster:
        (marks.parent / "roster.csv").write_text(roster, "utf-8")
    roster_file = marks.parent / "roster.csv" if roster else None
    return out, gradebook(marks, out, roster_file, "week 4", **options)


def totals(marks, **options):
    return [row["total"] for row in table(add_up(marks, **options)[0])]


def filled(marks, roster, **options):
    """The marks that the platform's importer would set, by each student's number."""
    rows = table(add_up(marks, roster, **options)[0])
    if "Identifier" in rows[0]:  # Moodle skips an empty grade
        return {row["Identifier"].split()[1]: row["Grade"] for row in rows if row["Grade"]}
    return {row["ID"]: row["Week 4 (8)"] for row in rows if row["ID"]}
