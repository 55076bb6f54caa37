"""The words that class lists have for their columns and roles, and what a login looks like."""

import re
import unicodedata

from labspawner.core.model.labs import Role


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


LOGIN_HEADINGS = _words(
    "user users username usernames login logins loginid sisloginid netid githubusername "
    "githublogin usuario usuarios nombredeusuario nomedeusuario utilizador"
)
# Beside one of the above, a "User ID" is the course system's own number.
LESSER_LOGIN_HEADINGS = _words("userid member members")
ADDRESS_HEADINGS = _words(
    "email emailaddress mail correo correoelectronico direcciondecorreo "
    "direcciondecorreoelectronico enderecodeemail"
)
ID_HEADINGS = _words("id studentid idnumber identifier numerodeid numerodeidentificacao")
NAME_HEADINGS = _words("student students name nombre nome")
SURNAME_HEADINGS = _words("surname lastname familyname apellido apellidos sobrenome")
USER_HEADINGS = (
    *LOGIN_HEADINGS,
    *LESSER_LOGIN_HEADINGS,
    *ADDRESS_HEADINGS,
    *NAME_HEADINGS,
    *ID_HEADINGS,
)
"""Those that can be over the logins, the likeliest first."""
OTHER_HEADINGS = {
    "group": _words("group grupo"),
    "role": _words("role roles rol papel funcao"),
    "ends": _words("ends end enddate until lastday fin fim fechadefin datadefim"),
    "lab": _words("lab labname laboratorio"),
    "size": _words("size tamano tamanho"),
    "tenant": _words("tenant"),
}

_ROLES = {
    Role.OWNER: "owner propietario proprietario",
    Role.EDITOR: "editor",
    Role.LAUNCHER: "launcher ejecutor executor lanzador",
    Role.VIEWER: "viewer lector leitor",
}
_COURSE_ROLES = {
    Role.OWNER: "teacher instructor editingteacher teacherenrollment lecturer professor profesor "
    "profesora docente",
    Role.EDITOR: "ta teachingassistant taenrollment noneditingteacher tutor grader ayudante "
    "monitor profesorsinpermisodeedicion",
    Role.LAUNCHER: "student studentenrollment learner estudiante estudante alumno alumna aluno "
    "aluna",
    Role.VIEWER: "observer observerenrollment auditor guest observador invitado",
}
COURSE_ROLE_OF = {word: role for role, words in _COURSE_ROLES.items() for word in words.split()}
ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()} | COURSE_ROLE_OF

_NOT_A_LOGIN = re.compile(
    r"""
      [\s,;|"]
    | ^\d+[.,]\d+(?:e\+?\d+)?$ | ^\d+e\+\d+$  # a number that a spreadsheet has rounded
    | ^[#=']                                  # its error, formula or mark for text
    | (?-i:Ã)[\xa1-\xbf]                      # an accented letter that was saved twice
    """,
    re.IGNORECASE | re.VERBOSE,
)


def could_be_a_login(cell: str) -> bool:
    return not _NOT_A_LOGIN.search(cell)


def folded(cell: str) -> str:
    """A cell as the lists above have it: without case, accents, spaces or punctuation."""
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", cell[:100]).casefold())
