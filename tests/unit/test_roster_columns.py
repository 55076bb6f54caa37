"""Finding the logins in what course systems export."""

import pytest

from labspawner.core.base.refusals import Refusal
from labspawner.roster.files import read_roster
from tests.unit.builders import words

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),Final Score
    Points Possible,,,,,5.00,(read only)
"Lopez, Ana",5001,N77,alopez,A,4,80
"Stone, Ben",5002,N78,bstone,A,5,100
"Student, Test",5003,,0f3a9c1e77d2b4a6,A,,
"""
FIRST_NAMES = "Name,Student ID\nAna,500123\nBen,500124"


def users(text, column=None):
    (lab,) = read_roster(text.encode(), "vision", column).labs
    return [each.user for each in lab.members]


def choices_after(text, column=None):
    with pytest.raises(Refusal) as refused:
        users(text, column)
    return words(refused.value), [fix.options["column"] for fix in refused.value.fixes]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text",
    [
        CANVAS,
        "OrgDefinedId,Username,End-of-Line Indicator\n#51,#alopez,#\n#52,#bstone,#",
        "identifier,github_username,github_id,name\nn77,alopez,51,Ana\nn79,,,\nn78,bstone,52,Ben",
        "id,first_name,email,lms_user_id\nalopez,Ana,a@x.y,\nbstone,Ben,b@x.y,",
        "Last Name,Username,Student ID\nLopez,alopez,500123\nStone,bstone,500124",
        "User ID,Username\n500123,alopez\n500124,bstone",
        "Username,NetID\nalopez,ALopez\nbstone,bstone",
        "NetID,user\nn77,alopez\nn78,bstone",
        "name,section\nalopez,one\nbstone,one",
        "Physics101\nusername\nalopez\nbstone",
        "student\nalopez\nbstone",
    ],
)
def test_the_logins_are_found(text, separator):
    assert users(text.replace(",", separator).replace(f"{separator} ", ", ")) == [
        "alopez",
        "bstone",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Last Name,First Name,Email Address,Quiz\nDate,,,3-May-2030\nLopez,Ana,ana@uni.example,4",
        'Nombre,Apellido(s),"Número de ID","Dirección de correo"\nAna,López,,ana@uni.example',
        "Nome,Número de identificação,Endereço de e-mail\nAna,n5001,ana@uni.example",
    ],
)
def test_addresses_come_before_names_and_student_numbers(text):
    assert users(text) == ["ana@uni.example"]


def test_rows_about_nobody_are_skipped_and_listed():
    reading = read_roster(f"Grades, spring\n{CANVAS}".encode(), "vision")
    skipped = [(number, cells[0]) for number, cells in reading.skipped]
    assert skipped == [(1, "Grades"), (3, "Points Possible"), (6, "Student, Test")]
    assert str(reading.chosen.label) == "column “SIS Login ID” (alopez, bstone)"


def test_a_tutorial_group_of_someone_without_a_login_is_no_member():
    text = "Name,Username,Group\nAna Lopez,alopez,monday\nBen Stone,,monday"
    assert users(text) == ["alopez"]


def test_a_groups_row_can_have_a_note():
    (lab,) = read_roster("user,group,role,notes\n,readers,viewer,tutors", "vision").labs
    assert [each.group for each in lab.members] == ["readers"]


def test_a_very_wide_table_is_refused():
    assert "at most 1000 columns" in choices_after("email," * 2000 + "\na@x.y")[0]


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        (FIRST_NAMES, ["Name", "Student ID"]),
        ("name,number\nana,500123\nben,500124", ["name", "number"]),
        ("Name,Advisor\nAna,prof@uni.example", ["Name", "Advisor"]),
        ("identifier,github_username,name\nn5001,,", ["identifier"]),
        ("Username,NetID\nana,alopez", ["Username", "NetID"]),
        ("ID,Email\nalopez,ana@uni.example", ["ID", "Email"]),
        ("Email,Email\nana@uni.example,ana@home.example", ["Email", "2"]),
        ("Lopez,Ana,alopez\nStone,Ben,bstone", ["1", "2", "3", "Lopez", "Ana", "alopez"]),
    ],
)
def test_an_unclear_column_is_asked_for_and_each_choice_works(text, choices):
    said, offered = choices_after(text)
    assert said.startswith("column: It is not clear which column")
    assert offered == choices
    assert len({tuple(users(text, each)) for each in choices}) == len(choices)


@pytest.mark.parametrize("column", ["Student ID", "student id", "student_id", "2"])
def test_a_column_is_chosen_by_its_heading_or_number(column):
    assert users(FIRST_NAMES, column) == ["500123", "500124"]


@pytest.mark.parametrize("column", ["NetID", "0", "3", "9" * 200])
def test_a_column_that_is_not_there_is_refused_with_those_that_are(column):
    said, offered = choices_after(FIRST_NAMES, column)
    assert ("The file has no column" in said, offered) == (True, ["Name", "Student ID"])


def test_a_bad_row_comes_with_the_other_columns():
    said, offered = choices_after("Username,Kennung\nAna Lopez,alopez")
    assert (said.startswith("Row 2: user:"), offered) == (True, ["Kennung"])


def test_a_list_can_be_read_with_its_first_line_as_a_name_or_as_a_heading():
    assert users("ana\nstudent\nben") == ["ana", "student", "ben"]
    assert users("student\nana", "none") == ["student", "ana"]
    assert "name" in [each.column for each in read_roster("Physics101\nname\nana", "a").choices]
    titled = "Physics101\nana\nben"
    reading = read_roster(titled, "vision")
    assert [each.column for each in reading.choices] == ["none", "Physics101"]
    assert users(titled, "Physics101") == ["ana", "ben"]


def test_a_courses_roles_are_mapped_and_listed():
    text = "user,role\na,Teacher\nb,TA\nc,StudentEnrollment\nd,ta\ne,viewer"
    reading = read_roster(text, "vision")
    roles = [each.role for each in reading.labs[0].members]
    assert roles == ["owner", "editor", "launcher", "editor", "viewer"]
    assert reading.roles == {"Teacher": "owner", "TA": "editor", "StudentEnrollment": "launcher"}
