"""Writes docs/openapi.yaml from the routes' own declarations and types. `make docs` runs it."""

import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Union, get_args, get_origin, get_type_hints

import yaml

from labspawner.hub.web.api import PATHS
from labspawner.hub.web.api.operation import BYTES
from labspawner.hub.web.api.responses.refusals import RefusalModel
from tools.openapi_schemas import schemas_of

PATH = Path(__file__).parents[1] / "docs" / "openapi.yaml"

_START = "# Written by `make docs` from labspawner/hub/web/api.\n"
_METHODS = ("get", "post", "put", "patch", "delete")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def text():
    return _START + yaml.dump(
        document(), Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100
    )


def document():
    types = [RefusalModel]
    for handler in PATHS.values():
        for method in _methods_of(handler).values():
            types += [method.operation.body, _response_type(method)]
    schemas, named = schemas_of(dict.fromkeys(each for each in types if each not in (None, BYTES)))
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "labspawner",
            "version": "1",
            "description": "Labs for JupyterHub. Fields and routes may be added. "
            "api.md explains them.",
        },
        "servers": [{"url": "/hub/api"}],
        "security": [{"token": []}],
        "paths": {
            re.sub(r"[?*]", "", path): _path_item(path, handler, schemas)
            for path, handler in PATHS.items()
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                "Refusal": {
                    "description": "Why not, and what would work",
                    "content": _json(schemas[RefusalModel]),
                }
            },
            "schemas": named,
        },
    }


def _methods_of(handler):
    """The handler's methods that declare an operation, by name."""
    methods = {name: getattr(handler, name) for name in _METHODS}
    return {name: method for name, method in methods.items() if hasattr(method, "operation")}


def _response_type(method):
    """The type of the JSON that a method returns, or None if it never returns any."""
    returned = get_type_hints(method)["return"]
    if get_origin(returned) in (Union, UnionType):
        (returned,) = set(get_args(returned)) - {NoneType}
    return None if returned is NoneType else returned


def _path_item(path, handler, schemas):
    item = {}
    if names := re.findall(r"{(\w+)", path):
        item["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in names
        ]
    for name, method in _methods_of(handler).items():
        item[name] = _operation(method, schemas)
    return item


def _operation(method, schemas):
    declared = method.operation
    operation = {"summary": declared.summary}
    if declared.query:
        operation["parameters"] = [_query_parameter(each) for each in declared.query]
    if declared.body == BYTES:
        operation["requestBody"] = {"content": {BYTES: {}}}
    elif declared.body:
        operation["requestBody"] = {"content": _json(schemas[declared.body])}
    operation["responses"] = {
        str(declared.status): _response(method, schemas),
        "default": {"$ref": "#/components/responses/Refusal"},
    }
    return operation


def _query_parameter(query):
    parameter = {"name": query.name, "in": "query", "description": query.description}
    if query.required:
        parameter["required"] = True
    return {**parameter, "schema": {"type": query.type}}


def _response(method, schemas):
    content = {}
    if returned := _response_type(method):
        content |= _json(schemas[returned])
    if media := method.operation.media:
        content[media] = {"schema": {"type": "string"}} if media.startswith("text/") else {}
    response = {"description": "Accepted" if method.operation.status == 202 else "Done"}
    if content:
        response["content"] = content
    return response


def _json(schema):
    return {"application/json": {"schema": schema}}


if __name__ == "__main__":
    PATH.write_text(text())
