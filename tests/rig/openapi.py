"""Every answer of ours that any test gets is held against docs/openapi.yaml."""

import re
from contextlib import contextmanager
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator

DOCUMENT = yaml.safe_load((Path(__file__).parents[2] / "docs" / "openapi.yaml").read_text())


def closed(schema):
    """Programs must expect new fields, but the document must have all of today's."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {**inner, "additionalProperties": False} if "properties" in schema else inner


def _prepared(document):
    routes = {
        re.sub(r"{\w+}", "[^/]+", path.replace("{path}", ".*")): item
        for path, item in document["paths"].items()
    }
    return routes, closed(document["components"])


_in_force = [_prepared(DOCUMENT)]


@contextmanager
def answers_follow(document):
    """Hold answers against another document for a while, such as a released hub's own."""
    _in_force.append(_prepared(document))
    try:
        yield
    finally:
        _in_force.pop()


def hold_against_the_document(method, path, answer):
    routes, components = _in_force[-1]
    address = "/" + path.partition("?")[0]
    for pattern, item in routes.items():
        # Other answers than ours can come from the proxy, or from a hub without labs.
        if re.fullmatch(pattern, address) and (answer.status < 300 or '"reasons"' in answer.text):
            responses = item[method.lower()]["responses"]
            response = (
                responses[str(answer.status)]
                if answer.status < 300
                else components["responses"]["Refusal"]
            )
            content = response.get("content", {}).get("application/json")
            if content and "format=csv" not in path and not answer.is_a_file:
                schema = {**closed(content["schema"]), "components": components}
                Draft202012Validator(schema).validate(answer.body)
