"""Every answer of ours that any test gets is held against docs/openapi.yaml."""

import re
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator

DOCUMENT = yaml.safe_load((Path(__file__).parents[2] / "docs" / "openapi.yaml").read_text())


def closed(schema):
    """Programs must expect new fields, but the document must have all of today's."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {**inner, "additionalProperties": False} if "properties" in schema else inner


_COMPONENTS = closed(DOCUMENT["components"])
_ROUTES = {re.sub(r"{\w+}", "[^/]+", path): item for path, item in DOCUMENT["paths"].items()}


def hold_against_the_document(method, path, answer):
    address = "/" + path.partition("?")[0]
    for pattern, item in _ROUTES.items():
        # Other answers than ours can come from the proxy, or from a hub without labs.
        if re.fullmatch(pattern, address) and (answer.status < 300 or '"reasons"' in answer.text):
            responses = item[method.lower()]["responses"]
            response = (
                responses[str(answer.status)]
                if answer.status < 300
                else _COMPONENTS["responses"]["Refusal"]
            )
            content = response.get("content", {}).get("application/json")
            if content and "format=csv" not in path:
                schema = {**closed(content["schema"]), "components": _COMPONENTS}
                Draft202012Validator(schema).validate(answer.body)
