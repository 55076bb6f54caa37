"""Two JSON schemas compared by what they mean, however each is spelled."""

from dataclasses import dataclass, field

_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_EVERY_TYPE = ("string", "boolean", "number", "null", "array", "object")
_UNSAID = object()


@dataclass
class Shape:
    """What a schema says of its values of one type."""

    values: set | None = None
    fields: dict = field(default_factory=dict)
    # One set for each alternative.
    required: list = field(default_factory=lambda: [set()])
    # An array's items, or the values of a map.
    members: dict | None = None
    minimum: float | None = None
    maximum: float | None = None


def resolve(node, document):
    while "$ref" in node:
        target = document
        for step in node["$ref"].split("/")[1:]:
            target = target[step]
        node = target | {key: value for key, value in node.items() if key != "$ref"}
    return node


def shapes_of(schema, document):
    """A shape for each type that the schema allows."""
    schema = resolve(schema, document)
    shapes = _plain_shapes(schema)
    for part in schema.get("allOf", ()):
        shapes = _intersection(shapes, shapes_of(part, document))
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        union = {}
        for part in alternatives:
            for kind, shape in shapes_of(part, document).items():
                union[kind] = _either(union[kind], shape) if kind in union else shape
        shapes = _intersection(shapes, union)
    return shapes


def _plain_shapes(schema):
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    kinds = schema.get("type") or [_TYPE_OF[type(each)] for each in values or ()] or _EVERY_TYPE
    members = [schema.get("items"), schema.get("additionalProperties")]
    members += schema.get("patternProperties", {}).values()

    def values_of(kind):
        if values is None or kind == "null":
            return None
        return {each for each in values if _is_a(_TYPE_OF[type(each)], kind)}

    return {
        kind: Shape(
            values_of(kind),
            schema.get("properties", {}) if kind == "object" else {},
            [set(schema.get("required", ()) if kind == "object" else ())],
            next((each for each in members if isinstance(each, dict)), None),
            schema.get("minimum"),
            schema.get("maximum"),
        )
        for kind in ([kinds] if isinstance(kinds, str) else kinds)
    }


def _is_a(kind, wider):
    return kind == wider or (kind, wider) == ("integer", "number")


def _intersection(left, right):
    return {
        one if _is_a(one, other) else other: _both(left[one], right[other])
        for one in left
        for other in right
        if _is_a(one, other) or _is_a(other, one)
    }


def _both(one, other):
    lists = [each.values for each in (one, other) if each.values is not None]
    return Shape(
        set.intersection(*lists) if lists else None,
        _joined_fields("allOf", one, other),
        [mine | theirs for mine in one.required for theirs in other.required],
        one.members or other.members,
        other.minimum if one.minimum is None else one.minimum,
        other.maximum if one.maximum is None else one.maximum,
    )


def _either(one, other):
    return Shape(
        one.values and other.values and one.values | other.values,
        _joined_fields("anyOf", one, other),
        one.required + other.required,
        one.members and other.members and {"anyOf": [one.members, other.members]},
    )


def _joined_fields(keyword, one, other):
    shared = one.fields.keys() & other.fields.keys()
    joined = {name: {keyword: [one.fields[name], other.fields[name]]} for name in shared}
    return one.fields | other.fields | joined


class Comparison:
    """Finds what breaks a program that sends a value (`is_input`), or one that reads it."""

    def __init__(self, old_document, new_document, *, is_input):
        self._old_document, self._new_document = old_document, new_document
        self._is_input = is_input

    def breaks(self, old, new, where, parents=()):
        if (old, new) in parents:
            return
        parents = (*parents, (old, new))
        default = resolve(old, self._old_document).get("default", _UNSAID)
        if default not in (_UNSAID, resolve(new, self._new_document).get("default", _UNSAID)):
            yield f"{where}: its default is no longer {default!r}"
        olds, news = shapes_of(old, self._old_document), shapes_of(new, self._new_document)
        # All that was sent must still be taken, and all that is answered must have been expected.
        narrow, wide = (olds, news) if self._is_input else (news, olds)
        for kind in narrow:
            match = next((each for each in wide if _is_a(kind, each)), None)
            if match is None:
                yield f"{where}: its type was {sorted(olds)} and is {sorted(news)}"
                return
            before, after = (kind, match) if self._is_input else (match, kind)
            yield from self._of_values(olds[before], news[after], where)
            yield from self._of_parts(olds[before], news[after], where, parents)

    def _of_values(self, old, new, where):
        if new.values is not None and old.values is not None and old.values - new.values:
            yield f"{where}: the values {sorted(old.values - new.values)} are gone"
        if not self._is_input:
            return
        if new.values is not None and old.values is None:
            yield f"{where}: it took any value, and takes only {sorted(new.values)}"
        # A limit that was not written down may have been enforced all the same.
        if None not in (old.minimum, new.minimum) and new.minimum > old.minimum:
            yield f"{where}: its minimum rose to {new.minimum}"
        if None not in (old.maximum, new.maximum) and new.maximum < old.maximum:
            yield f"{where}: its maximum fell to {new.maximum}"

    def _of_parts(self, old, new, where, parents):
        for name, schema in old.fields.items():
            if name in new.fields:
                yield from self.breaks(schema, new.fields[name], f"{where}.{name}", parents)
            else:
                yield f"{where}.{name}: it is gone"
        if old.members is not None:
            yield from self.breaks(old.members, new.members or {}, f"{where}[]", parents)
        if self._is_input:
            for sent in old.required:
                for name in sorted(min((needed - sent for needed in new.required), key=len)):
                    yield f"{where}.{name}: it is newly required"
        else:
            optional = set.intersection(*old.required) - set.intersection(*new.required)
            for name in sorted(optional & new.fields.keys()):
                yield f"{where}.{name}: it is no longer always there"
