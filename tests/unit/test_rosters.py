import io
import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from labspawner.cluster.scripts import copy_agent
from labspawner.core.base.refusals import Refusal
from labspawner.core.model.site_storage import folder_name
from labspawner.roster.files import read_roster
from tests.unit.builders import words

CLEAN = "user,role,ends\nnúñez,launcher,2030-01-31\nben,editor,\n"


def members(content):
    (lab,) = read_roster(content if isinstance(content, bytes) else content.encode(), "vision").labs
    return [
        (each.user, each.role, each.ends and each.ends.date().isoformat()) for each in lab.members
    ]


@pytest.mark.parametrize(
    "content",
    [
        *(
            CLEAN.encode(each)
            for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        ),
        *(CLEAN.replace(",", each) for each in (";", "\t", ", ")),
        *(CLEAN.replace("\n", each) for each in ("\r\n", "\r", "\n,,\n\n")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Group,Monday\nName,Physics\n" + CLEAN,
        "\n" * 20_000 + f"```csv\n{CLEAN}```",
        "Physics 101, spring\nLab,vision\n\n" + CLEAN,
        'Name;E-mail;User Name;ROL;End date\n"Núñez; '
        'Ana";a@b.c;núñez;Lanzador;31/01/2030\nBen;;ben;EDITOR',
        "labs:\n- name: vision\n  members: [{user: núñez, role: launcher, ends: 2030-01-31}, "
        "{user: ben, role: editor}]",
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(content):
    assert members(content) == [("núñez", "launcher", "2030-01-31"), ("ben", "editor", None)]


def test_names_alone_are_a_roster_and_stay_text():
    assert (
        members("007\nno\n")
        == members("labs: [{name: vision, members: [007, no]}]")
        == [("007", None, None), ("no", None, None)]
    )
    assert len(members("ana\nben\nstudent\ncarla")) == 4
    assert members("ana;student\nben") == [("ana", "launcher", None), ("ben", None, None)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("user\nana\n\nAna García", "Row 4: user: “Ana García” does not look like"),
        ("user\n1.23457E+11", "Row 2: user:"),
        ("user,role\n,editor", "Row 2: body: Give a user or a group"),
        ("user,role\nana,editor,extra", "Row 2: file: It has a cell under no known heading"),
        ('user,notes\nana,"likes cats\nben,x', "Row 2: A quote is never closed"),
        ("Nome;Matrícula;Grupo\nAna;7;A", "It is not clear which column"),
        ("Name,Surname,Number\nAna,García,7", "It is not clear which column"),
        ("user\nana\0\nben", "Row 2: user: It must be one line of text"),
        ("user\njosé\n".encode() + "núñez".encode("cp1252"), "Row 2: user: “josÃ©” does not"),
        (b"\x89PNG\r\n\x1a\n\x81\x8d\xd8", "It is not text"),
        ("labs:\n- name: a\n  members:\n  - ben smith", "Row 4: user: “ben smith” does not"),
        ("labs:\n- name: a\n  members:\n  - ~", "Row 4: body: Give a user"),
        ('labs: [{name: "\\U99999999"}]', "not valid YAML at line 1"),
        ("user,ends\nana,01/02/2030", "Row 2: ends: “01/02/2030” can be read in two ways"),
        ("user\n", "It lists nobody"),
        (b"PK\x03\x04", "Save it as CSV"),
        ("labs:\n- name: a\n  name: b", "line 2: a key is given twice"),
        ("labs: &a [*a]", "too deep"),
    ],
)
def test_a_bad_file_names_its_row_and_the_cause(content, said):
    with pytest.raises(Refusal) as raised:
        members(content)
    assert said in words(raised.value)


@given(st.text(), st.text())
def test_no_name_leaves_its_folder_or_shares_one(one, other):
    folder = folder_name(one)
    assert folder
    assert "/" not in folder
    assert not folder.startswith(".")
    assert (folder == folder_name(other)) == (one == other)


def test_a_copy_that_is_damaged_or_cut_short_is_not_called_whole(tmp_path, monkeypatch):
    for name in ("from", "to"):
        (tmp_path / name).mkdir()
    (tmp_path / "from" / "data").write_text("precious")
    monkeypatch.chdir(tmp_path / "from")
    copy_agent.send(sent := io.BytesIO())
    monkeypatch.chdir(tmp_path / "to")
    assert (
        copy_agent.receive(io.BytesIO(sent.getvalue().replace(b"precious", b"previous")))["faults"]
        == 1
    )
    with pytest.raises(EOFError):
        copy_agent.receive(io.BytesIO(sent.getvalue().partition(b"cious")[0]))
    assert not (tmp_path / "to" / "data").exists()


def test_what_clashes_goes_beside_once_however_often_it_is_copied(tmp_path, monkeypatch):
    home, workspace = tmp_path / "from", tmp_path / "to"
    (home / "data").mkdir(parents=True)
    (home / "data" / "a").write_text("old")
    (home / "link").symlink_to("data")
    workspace.mkdir()
    for name in ("data", "link"):
        (workspace / name).write_text("new")
    monkeypatch.chdir(home)
    copy_agent.send(sent := io.BytesIO())
    monkeypatch.chdir(workspace)
    for _copy in range(2):
        assert copy_agent.receive(io.BytesIO(sent.getvalue()))["faults"] == 0
    assert sorted(path.name for path in workspace.iterdir()) == [
        "data",
        "data.from-home",
        "link",
        "link.from-home",
    ]
    assert (workspace / "data.from-home" / "a").read_text() == "old"


@pytest.mark.parametrize(
    "listed",
    ["[" + "a," * 990_000 + "]", "\n" + "  - user: someone\n" * 110_000, "[\n" * 990_000],
    ids=["on one line", "a line each", "nested"],
)
def test_a_huge_yaml_file_is_refused_sooner_than_python_parses_a_fifth_of_it(listed):
    head = "labs:\n- name: vision\n  members: "
    began = time.thread_time()
    yaml.compose(head + "\n" + "  - user: someone\n" * 2_000, yaml.BaseLoader)
    measure = time.thread_time() - began
    with pytest.raises(Refusal) as raised:
        read_roster((head + listed).encode(), None)
    assert time.thread_time() - began < 10 * measure
    assert "too deep or too large" in words(raised.value)


def test_the_longest_list_of_members_is_read():
    entry = "  - {{user: u{}, role: editor, ends: 2030-01-31}}\n"
    text = "labs:\n- name: vision\n  members:\n" + "".join(map(entry.format, range(10_000)))
    assert len(members(text)) == 10_000
