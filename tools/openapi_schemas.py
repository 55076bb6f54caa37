"""The JSON schemas of request and response types, as docs/openapi.yaml spells them."""

import re
from typing import get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from labspawner.core.base.fields import Cores, End, Name, ShortText, Size
from labspawner.core.model.job_spec import Names
from labspawner.core.model.variables import SecretValue, VariableName, Variables
from labspawner.hub.web import api

_AMOUNT = {"type": ["number", "string"]}
# These types have a parser of our own, so pydantic cannot tell what they take.
_PARSED_TYPES = [
    (Cores, {**_AMOUNT, "description": "Cores, or text such as 500m."}),
    (Size, {**_AMOUNT, "description": "MiB, or text such as 4Gi."}),
    (End, {"type": "string", "description": "A date such as 2030-01-31, or a time in ISO 8601."}),
    (Name, {"type": "string"}),
    (Names, {"type": ["string", "array"], "items": {"type": "string"}}),
    (ShortText, {"type": "string"}),
    (SecretValue, {"type": "string"}),
    (VariableName, {"type": "string"}),
    (Variables, {"type": "object", "additionalProperties": {"type": "string"}}),
]
_SCHEMA_OF_PARSER = {get_args(alias)[1].func: schema for alias, schema in _PARSED_TYPES}


class _Generator(GenerateJsonSchema):
    def function_plain_schema(self, schema):
        parser = schema["function"]["function"]
        if parser not in _SCHEMA_OF_PARSER:
            raise LookupError(f"Add the type that {parser} parses to _PARSED_TYPES.")
        return dict(_SCHEMA_OF_PARSER[parser])

    def nullable_schema(self, schema):
        """A plain type that can be null, as a list of types in place of an `anyOf`."""
        inner = self.generate_inner(schema["schema"])
        if "type" not in inner or inner.keys() & {"enum", "const"}:
            return super().nullable_schema(schema)
        types = inner["type"] if isinstance(inner["type"], list) else [inner["type"]]
        return {**inner, "type": [*types, "null"]}

    def default_schema(self, schema):
        """A field with its default, unless that is None, which only means "not given"."""
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def model_schema(self, schema):
        """A model, with its docstring only if that was written for the API's readers."""
        described = super().model_schema(schema)
        if not schema["cls"].__module__.startswith(api.__name__):
            described.pop("description", None)
        return described

    def field_title_should_be_set(self, schema):
        return False

    def normalize_name(self, name):
        """JobModel is called Job, and Items[JobModel] is called JobList."""
        name = re.sub(r"^Items\[(\w+)Model\]$", r"\1List", name)
        return super().normalize_name(name.removesuffix("Model"))

    def sort(self, value, parent_key=None):
        return value


def schemas_of(types):
    """A schema for each of the types, and by name, the schemas that those refer to."""
    found, shared = TypeAdapter.json_schemas(
        [(each, "validation", TypeAdapter(each)) for each in types],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Generator,
    )
    named = {name: _tidied(schema) for name, schema in sorted(shared["$defs"].items())}
    return {each: schema for (each, _mode), schema in found.items()}, named


def _tidied(schema):
    """A named schema without its title, and with its description first and on one line."""
    rest = {key: value for key, value in schema.items() if key not in ("title", "description")}
    # Every enum is the core's, and its docstring is not for the API's readers.
    if "description" not in schema or "enum" in schema:
        return rest
    return {"description": " ".join(schema["description"].split()), **rest}
