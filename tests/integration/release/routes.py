"""What a later OpenAPI document breaks of an earlier one."""

import re

from tests.integration.release.schemas import Comparison, resolve, shapes_of

_METHODS = ("get", "put", "post", "patch", "delete")


def api_breaks(old, new):
    sent, read = Comparison(old, new, is_input=True), Comparison(old, new, is_input=False)
    servers = [each["url"] for each in new["servers"]]
    found = [f"{each['url']}: it is gone" for each in old["servers"] if each["url"] not in servers]
    later = _operations(new)
    for key, before in _operations(old).items():
        where = before["name"]
        if after := later.get(key):
            found += _of_parameters(before["parameters"], after["parameters"], sent, where)
            found += _of_contents(before["body"], after["body"], sent, f"{where} body")
            if after["needs_body"] and not before["needs_body"]:
                found.append(f"{where} body: it is newly required")
            found += _of_responses(before["responses"], after["responses"], read, where)
        else:
            found.append(f"{where}: it is gone")
    return found


def _operations(document):
    """By method and path. What a path's parameters are called means nothing to a program."""
    return {
        (method, re.sub(r"{\w+}", "{}", path)): _operation(document, path, method)
        for path, item in document["paths"].items()
        for method in _METHODS
        if method in item
    }


def _operation(document, path, method):
    item = document["paths"][path]
    operation, in_path, parameters = item[method], re.findall(r"{(\w+)}", path), {}
    for each in [*item.get("parameters", ()), *operation.get("parameters", ())]:
        parameter = resolve(each, document)
        place, name = parameter["in"], parameter["name"]
        parameters[f"{place} {in_path.index(name) if place == 'path' else name}"] = parameter
    body = resolve(operation.get("requestBody", {}), document)
    return {
        "name": f"{method.upper()} {path}",
        "parameters": parameters,
        "body": body.get("content", {}),
        "needs_body": body.get("required") or _needs_a_field(body, document),
        "responses": {
            str(status): resolve(response, document).get("content", {})
            for status, response in operation["responses"].items()
        },
    }


def _needs_a_field(body, document):
    schema = body.get("content", {}).get("application/json", {}).get("schema", {})
    shape = shapes_of(schema, document).get("object")
    return shape is not None and all(shape.required)


def _of_parameters(old, new, comparison, where):
    for name, before in old.items():
        if name in new:
            yield from comparison.breaks(before["schema"], new[name]["schema"], f"{where} {name}")
        else:
            yield f"{where} {name}: it is gone"
    for name, after in new.items():
        if after.get("required") and not old.get(name, {}).get("required"):
            yield f"{where} {name}: it is newly required"


def _of_responses(old, new, comparison, where):
    for status, before in old.items():
        if status in new:
            yield from _of_contents(before, new[status], comparison, f"{where} {status}")
        else:
            yield f"{where} {status}: it is gone"


def _of_contents(old, new, comparison, where):
    for media, before in old.items():
        if media not in new:
            yield f"{where} {media}: it is gone"
        elif "schema" in before:
            yield from comparison.breaks(before["schema"], new[media].get("schema", {}), where)
