"""The comparers, on the first release's surface with one thing changed on purpose."""

from copy import deepcopy

import pytest

from tests.integration.release.answers import losses
from tests.integration.release.calls import call_breaks, command_breaks
from tests.integration.release.releases import RELEASES, Release
from tests.integration.release.routes import api_breaks
from tests.integration.release.schemas import Comparison

FIRST = RELEASES[0]
API = FIRST.openapi
GONE = object()
LAB = "components schemas Lab"
OPTIONS = "components schemas LaunchOptions"
NULL, TEXT = {"type": "null"}, {"type": "string"}
BODY = "requestBody content application/json schema"


def changed(document, path, value):
    """A copy, with `value` at the keys that `path` lists."""
    copy = node = deepcopy(document)
    *steps, last = path.split() if isinstance(path, str) else path
    for step in steps:
        node = node[step]
    if value is GONE:
        del node[last]
    else:
        node[last] = value
    return copy


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=list(table))


@cases(
    {
        "path lost": ("paths /labs/{lab}/restore", GONE, "restore: it is gone"),
        "method lost": ("paths /labs post", GONE, "POST /labs: it is gone"),
        "status lost": ("paths /labs post responses 201", GONE, "201: it is gone"),
        "refusals lost": ("paths /labs get responses default", GONE, "default: it is gone"),
        "prefix moved": ("servers", [{"url": "/api"}], "/hub/api: it is gone"),
        "format lost": (
            "paths /lab-admin/usage get responses 200 content text/csv",
            GONE,
            "text/csv: it is gone",
        ),
        "parameter renamed": ("components parameters searchQuery name", "q", "search: it is gone"),
        "parameter retyped": ("components parameters limitQuery schema", TEXT, "its type was"),
        "parameter required": ("components parameters limitQuery required", True, "newly required"),
        "body required": (
            "paths /labs/{lab}/suspension put requestBody required",
            True,
            "body: it is newly required",
        ),
        "request field lost": (f"{OPTIONS} properties gpus", GONE, "body.gpus: it is gone"),
        "request field required": (f"{OPTIONS} required", ["cpu"], "cpu: it is newly required"),
        "request type narrowed": ("components schemas Amount type", "number", "cpu: its type was"),
        "request value lost": (f"{OPTIONS} properties gpu_vendor enum", ["amd"], "['nvidia']"),
        "request text restricted": (f"{OPTIONS} properties profile enum", ["a"], "takes only"),
        "field of an item lost": (
            f"{OPTIONS} properties volumes items properties size",
            GONE,
            "volumes[].size: it is gone",
        ),
        "every alternative needs a field": (
            "components schemas Sizing required",
            ["size"],
            "PATCH /labs/{lab} body.size: it is newly required",
        ),
        "response field lost": (f"{LAB} properties ends", GONE, "200.ends: it is gone"),
        "response field optional": (f"{LAB} required", [], "name: it is no longer always there"),
        "response field retyped": (f"{LAB} properties suspended", TEXT, "suspended: its type was"),
        "response field untyped": (f"{LAB} properties name", {}, "name: its type was"),
        "response field nullable": (
            f"{LAB} properties name",
            {"anyOf": [TEXT, NULL]},
            "name: its type was",
        ),
        "response value lost": (f"{LAB} properties state enum", ["ready"], "'pending'"),
        "field of a nullable object lost": (
            "components schemas Problem properties fixes",
            GONE,
            "problem.fixes: it is gone",
        ),
    }
)
def test_a_break_of_the_api_is_found(case):
    path, value, words = case
    assert words in "\n".join(api_breaks(API, changed(API, path, value)))


@cases(
    {
        "new path": ("paths /new", {"get": {"responses": {}}}),
        "new status": ("paths /labs post responses 202", {}),
        "new request field": (f"{OPTIONS} properties colour", TEXT),
        "new response field": (f"{LAB} properties colour", TEXT),
        "new value": (f"{OPTIONS} properties gpu_vendor enum", ["amd", "intel", "nvidia"]),
        "wider request": (f"{OPTIONS} properties gpus", {"anyOf": [{"type": "number"}, NULL]}),
        "limit written down": (f"{OPTIONS} properties gpus maximum", 64),
        "needed body marked so": ("paths /labs post requestBody required", True),
        "response always there": ("components schemas Member required", ["role", "ends"]),
        "null as an alternative": (f"{LAB} properties size", {"anyOf": [TEXT, NULL]}),
        "values as constants": (
            f"{OPTIONS} properties gpu_vendor",
            {"oneOf": [{"const": "amd"}, {"const": "nvidia", "type": "string"}]},
        ),
        "alternatives as one object": (
            f"paths /labs/{{lab}} patch {BODY}",
            changed(API["components"]["schemas"]["Sizing"], "properties tenant", TEXT),
        ),
    }
)
def test_an_addition_or_another_spelling_is_no_break(case):
    assert api_breaks(API, changed(API, *case)) == []


def test_the_names_of_schemas_and_of_a_paths_parameters_mean_nothing():
    def inlined(node):
        if isinstance(node, list):
            return list(map(inlined, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            section, name = node["$ref"].split("/")[2:]
            return inlined(renamed["components"][section][name])
        return {key.replace("{lab}", "{which}"): inlined(value) for key, value in node.items()}

    renamed = changed(API, "components parameters lab name", "which")
    other = changed(inlined(renamed), "components", GONE)
    assert api_breaks(API, other) == api_breaks(other, API) == []


def test_a_schema_may_contain_itself():
    tree = {"type": "object", "properties": {"child": {"$ref": "#"}}}
    assert list(Comparison(tree, tree, is_input=False).breaks(tree, tree, "tree")) == []


@cases(
    {
        "default": ("wait_hours", "default", 24, "default is no longer"),
        "type": ("wait_hours", "type", "integer", "its type was"),
        "minimum": ("wait_hours", "minimum", 1, "minimum rose"),
        "maximum": ("wait_hours", "maximum", 100, "maximum fell"),
        "choice": ("no_lab", "enum", ["on", "off"], "cpu-only"),
        "nested key": ("tenants", "$defs LimitShape properties vram", GONE, "[].limit.vram"),
        "nested default": ("launch_defaults", "properties cpu default", 2, "cpu: its default"),
        "nested key required": ("partitions", "$defs PartitionShape required", ["hours"], "newly"),
    }
)
def test_a_changed_setting_is_found(case):
    name, path, value, words = case
    old = FIRST.recorded("settings")[name]
    new = changed(old, path, value)
    assert words in "\n".join(Comparison(old, new, is_input=True).breaks(old, new, name))


@cases(
    {
        "command lost": ([], GONE, "share: it is gone"),
        "flag lost": (["flags", "--group"], GONE, "--group: it is gone"),
        "flag required": (["flags", "--role", "required"], True, "newly required"),
        "switch takes a value": (["flags", "--group", "values"], 1, "values was 0"),
        "default changed": (["flags", "--role", "default"], "viewer", "default was 'editor'"),
        "choice lost": (["flags", "--role", "choices"], ["owner"], "takes only"),
        "argument lost": (["positionals", 1], GONE, "share 2: it is gone"),
    }
)
def test_a_changed_command_is_found(case):
    path, value, words = case
    old = FIRST.recorded("commands")
    new = changed(old, ["labspawner labs share", *path], value)
    assert words in "\n".join(command_breaks(old, new))


@cases(
    {
        "lost": ([], GONE, "it is gone"),
        "coroutine": (["async"], True, "coroutine"),
        "parameter renamed": (["parameters", 0, "name"], "config", "config is newly required"),
        "keyword only": (["parameters", 0, "kind"], "KEYWORD_ONLY", "no longer taken"),
    }
)
def test_a_changed_function_is_found(case):
    path, value, words = case
    old = FIRST.recorded("python")["calls"]
    assert words in "\n".join(call_breaks(old, changed(old, ["setup", *path], value)))


@cases(
    {
        "new field": ({"a": 1}, {"a": 1, "b": 2}, False, 0),
        "null field lost": ({"a": None}, {}, False, 1),
        "deep value changed": ({"a": [{"b": 1}]}, {"a": [{"b": 2}]}, False, 1),
        "new member": (["ana"], ["ana", "eve"], False, 1),
        "history grows": ([{"hours": 1}], [{"new": 0}, {"hours": 2}], True, 0),
        "history shrinks": ([{"hours": 2}], [{"hours": 1}], True, 1),
        "one of two like events lost": (["ran", "ran"], ["ran"], True, 1),
    }
)
def test_an_answer_may_gain_and_never_lose(case):
    old, new, grows, count = case
    assert len(list(losses(old, new, grows=grows))) == count


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_a_missing_commit_fails_in_ci_and_skips_elsewhere(monkeypatch, tmp_path, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="full git") as caught:
        Release("0.0.0", "0" * 40).unpack(tmp_path / "tree")
    assert caught.type is outcome.Exception


def test_only_an_events_message_may_gain_sentences_and_only_at_its_end():
    def lost(message, grows=True, kind="action"):
        old, new = ({kind: "x", "message": each} for each in ("It began.", message))
        return bool(list(losses(old, new, grows=grows)))

    assert not lost("It began. It got 1 CPU.")
    assert lost("It began. It got 1 CPU.", grows=False)
    assert lost("It began. It got 1 CPU.", kind="answers")
    assert lost("It has begun.")
