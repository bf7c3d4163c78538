"""Every mark goes to the right student, in the file that a platform imports."""

import random
from zipfile import ZipFile

import pytest
from tools.classroom import table
from tools.marked_class import CANVAS, MOODLE, add_up, edit, filled, result

from hybridcap_tools.grading.reports import write_reports
from hybridcap_utils import HybridcapError

TEAMS = "Identifier,Full name,Status,Group,Grade,Maximum Grade,Last modified (grade)\n" + "".join(
    f"Participant {number},{name},Submitted for grading,{group},,4.00,-\n"
    for number, name, group in [
        (11, "Ana Roe", "Team_Red"),
        (12, "Ben Poe", "Team_Red"),
        (13, "Cy Loe", "Team Blue"),
        (14, "Di Moe", "Default group"),
    ]
)
GROUPS = """\
name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id
"One, Ünal",11,0071,u1,A,Team 1,501,
"Two, B",12,0072,b2,A,Team 2,502,
"Three, C",13,0073,c3,A,Team 1,501,
"Four, D",14,0074,d4,A,,,
=Five,15,0075,e5,A,Team 1,501,
"""


@pytest.fixture
def graded(tmp_path):
    """A folder of marks, from each row's name, number and points."""

    def write(*rows):
        write_reports([result(*row, "") for row in rows], tmp_path / "marks")
        return tmp_path / "marks"

    return write


def test_canvas_gets_back_only_the_cells_that_we_fill(marks):
    out, said = add_up(marks, CANVAS)
    assert out.read_bytes().decode().split("\r\n") == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Week 4 (8)",
        "    Points Possible,,,,,8.00",
        '"One, Ünal",11,0071,u1,A,7.00',
        '"Two, B",12,0072,b2,A,0.00',
        "",
    ]
    assert "4 points to 8" in said and "gives 0): 'Four, D'" in said
    assert "roster.csv: 'Two, B'" in said  # whose 1.00 is replaced

    assert [row["status"] for row in table(marks / "grades.csv")[3:]] == ["missing"] * 2
    assert table(marks / "grades.csv")[4]["student"] == "'=Five"
    edit(marks / "grades.csv", 2, new_score="4")
    edit(marks / "grades.csv", 4, new_score="4")  # but Canvas has them excused
    wanted = {"11": "7.00", "12": "0.00", "13": "8.00", "14": "0.00"}
    assert filled(marks, CANVAS, zero_missing=True) == wanted


def test_an_absent_student_keeps_a_mark_from_the_platform(marks):
    roster = CANVAS.replace("d4,A,,,,", "d4,A,,,6.00,")
    assert "14" not in filled(marks, roster, zero_missing=True)


def test_moodle_gets_its_worksheet_and_a_zip_of_feedback(marks):
    out, _ = add_up(marks, MOODLE, zero_missing=True)
    rows = table(out)
    assert [row["Grade"] for row in rows] == ["87.50", "0.00", "", "0.00"]
    assert {row["Last modified (grade)"] for row in rows} == {"-"}
    with ZipFile(out.with_name(f"{out.stem}-feedback.zip")) as archive:
        said = {tuple(n.split("_", 4)[1:]): archive.read(n).decode() for n in archive.namelist()}
    one, two, absent = (
        said.pop((n, "assignfeedback", "file", "feedback.txt")) for n in ("11", "12", "14")
    )
    assert "Say why." in one and "hint for two" in two and "hint" not in absent and not said


@pytest.mark.parametrize(
    "status",
    [
        "Submitted for grading - 2 hours late",
        "Draft (not submitted)",
        "No submission - Extension granted until: Monday",
    ],
)
def test_no_zero_goes_to_one_for_whom_moodle_has_work_or_an_extension(marks, status):
    assert "14" not in filled(marks, MOODLE.replace("No submission", status), zero_missing=True)


def test_a_long_cell_is_written_back_and_stays_text(marks):
    text = "=" + "a pasted picture " * 20_000
    lines = MOODLE.splitlines()
    roster = "\n".join([f"{lines[0]},Online text", f"{lines[1]},{text}", *lines[2:]])
    out, _ = add_up(marks, roster)
    assert f"87.50,100.00,-,'{text}" in out.read_text("utf-8")


@pytest.mark.parametrize(
    "worksheet",
    [
        'ID,Vollständiger Name,Bewertung,Bestwertung\nTeilnehmer/in11,"Ünal One",,"50,00"\n',
        'Identifiant;Nom complet;Note;Note maximale\n"Participant 11";Ünal One;;20,00\n',
    ],
)
def test_a_worksheet_in_another_language_is_refused_as_that(marks, worksheet):
    with pytest.raises(HybridcapError, match=r"in another language\. Switch Moodle to English"):
        add_up(marks, worksheet)


@pytest.mark.parametrize(
    ("roster", "name", "number"),
    [
        *((CANVAS, name, "") for name in ("ünal_one", "Unal One", "u1", "0071", "71")),
        *((MOODLE, name, "") for name in ("u1", "One U\u0308nal", "U1@example.org")),
        *((CANVAS, name, "11") for name in ("oneünal", "ünalone", "u1", "11")),
        (CANVAS, "Ünal One", "0071"),  # Gradescope's number is the institution's
        (MOODLE, "Participant", "11"),
        (CANVAS.replace(",11,", ",11.0,"), "oneünal", "11"),
    ],
)
def test_a_row_finds_its_student(graded, roster, name, number):
    [(found, mark)] = filled(graded((name, number, 3.0)), roster).items()
    assert found == "11" and mark in ("75.00", "6.00")


@pytest.mark.parametrize("roster", [CANVAS, MOODLE])
def test_a_number_is_checked_against_its_name(graded, roster):
    marks = graded(("Bobby", "12", 3.0), ("Ünal One", "13", 1.0))
    with pytest.raises(HybridcapError, match=r"(?s)'Bobby' has the number 12.*row 3.*group"):
        add_up(marks, roster)
    edit(marks / "grades.csv", 0, give_to="12; d4")
    edit(marks / "grades.csv", 1, give_to="One, Ünal")
    given = filled(marks, roster)
    assert given.keys() == {"11", "12", "14"} and given["12"] == given["14"] != given["11"]


@pytest.mark.parametrize(
    "rows",
    [
        [("Team Red", "13", 3.0), ("Team Blue", "12", 1.0)],  # each has another's number
        [("Team Red", "", 3.0), ("team_blue", "", 1.0)],
        [
            ("Team Red-Ana Roe", "11", 3.0),  # before Moodle 4.1
            ("Team Red-Ben Poe", "12", 3.0),
            ("Team Blue-Cy Loe", "13", 1.0),
        ],
    ],
)
def test_each_member_of_a_moodle_group_gets_its_mark(graded, rows):
    assert filled(graded(*rows), TEAMS) == {"11": "3.00", "12": "3.00", "13": "1.00"}


@pytest.mark.parametrize(
    ("name", "number", "roster", "message"),
    [
        ("Team Red", "13", TEAMS.replace("Group", "Tutor"), "that is 'Cy Loe'"),
        ("Team Red", "7", TEAMS.replace("Team Blue", "Team: Red"), "any of the groups"),
        ("Default group", "", TEAMS, "no student is"),
        ("Di Moe", "", TEAMS.replace("Team Blue", "Di Moe"), "may be a group"),
    ],
)
def test_a_group_that_is_in_doubt_is_refused(graded, name, number, roster, message):
    with pytest.raises(HybridcapError, match=message):
        add_up(graded((name, number, 3.0)), roster)


def test_a_canvas_group_needs_the_group_set(graded, tmp_path):
    marks = graded(("team1", "13", 3.0), ("team2", "12", 1.0), ("dfour", "14", 2.0))
    with pytest.raises(HybridcapError, match="--groups"):
        add_up(marks, CANVAS)
    (groups := tmp_path / "groups.csv").write_text(GROUPS, "utf-8")
    wanted = {"11": "6.00", "12": "2.00", "13": "6.00", "14": "4.00"}
    assert filled(marks, CANVAS, groups_file=groups) == wanted
    groups.write_text(GROUPS.replace("c3,A,Team 1", "c3,A,Team 2"), "utf-8")  # another set
    with pytest.raises(HybridcapError, match="'team1' has the number 13"):
        add_up(marks, CANVAS, groups_file=groups)


def test_a_shuffled_class_with_namesakes_gets_its_own_marks(graded):
    choose = random.Random(0)
    words = ["Wei", "Li", "José", "Jose", "Ann", "Anna", "O'Neil", "van der Berg", "李", "Øst"]
    people = {str(n): (choose.choices(words, k=2), choose.randint(0, 3)) for n in range(100, 200)}
    roster = "Student,ID,Section,Week 4 (8)\nPoints Possible,,,4\n" + "".join(
        f'"{last}, {first}",{number},A,\n' for number, ((first, last), _) in people.items()
    )
    rows = [
        ("".join(filter(str.isalpha, last + first)).lower(), number, float(points))
        for number, ((first, last), points) in people.items()
    ]
    choose.shuffle(rows)
    assert filled(graded(*rows), roster) == {n: f"{people[n][1]}.00" for n in people}
