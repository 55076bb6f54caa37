"""Checking JSON input with pydantic, and turning its findings into our own sentences."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator, ValidationError

from labspawner.core.base.amounts import BadInput, parse_amount
from labspawner.core.base.names import parse_name
from labspawner.core.base.refusals import Refusal, bad_field
from labspawner.core.base.resources import Resource, Resources
from labspawner.core.base.text import Text, _, quoted

_MOST_FINDINGS = 10
_LONGEST_TEXT = 255


def _above_zero(amount: int) -> int:
    if amount == 0:
        raise BadInput(_("It must be more than zero."))
    return amount


def _short_text(given: object) -> str:
    if not isinstance(given, str) or not given.isprintable():
        raise BadInput(_("It must be one line of text."))
    if not 0 < len(given) <= _LONGEST_TEXT:
        raise BadInput(_("It must have 1 to {most} characters.", most=_LONGEST_TEXT))
    return given


def _end(given: object) -> datetime:
    """The time at which something ends. A bare date lasts to the end of that day in UTC."""
    try:
        text = given if isinstance(given, str) else ""
        time = datetime.fromisoformat(text if len(text) > len("2030-01-31") else f"{text}T23:59:59")
        return (
            (time if time.tzinfo else time.replace(tzinfo=UTC))
            .astimezone(UTC)
            .replace(microsecond=0)
        )
    except (OverflowError, ValueError):
        raise BadInput(_("{given} is not a date. Write 2030-01-31.", given=quoted(given))) from None


def parse_time(given: str) -> datetime:
    """A time in ISO 8601. Without a zone it is in UTC."""
    try:
        time = datetime.fromisoformat(given)
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC)
    except (OverflowError, ValueError):
        raise BadInput(
            _("{given} is not a time. Write 2030-01-31T22:00Z.", given=quoted(given))
        ) from None


End = Annotated[datetime, PlainValidator(_end)]
Cores = Annotated[int, PlainValidator(partial(parse_amount, Resource.CPU))]
Size = Annotated[int, PlainValidator(partial(parse_amount, Resource.MEMORY))]
SomeCores = Annotated[Cores, AfterValidator(_above_zero)]
SomeSize = Annotated[Size, AfterValidator(_above_zero)]
Name = Annotated[str, PlainValidator(parse_name)]
ShortText = Annotated[str, PlainValidator(_short_text)]


class Fields(BaseModel):
    """Input in which an unknown key or a wrong type is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Budget(Fields):
    cpu: SomeCores
    memory: SomeSize
    vram: Size = 0
    disk: SomeSize

    def resources(self) -> Resources:
        return Resources(self.cpu, self.memory, self.vram, self.disk)


FieldsT = TypeVar("FieldsT", bound=Fields)


def read(model: type[FieldsT], given: object, *, strict: bool | None = None) -> FieldsT:
    """Validate input as a model, or raise a refusal that names every field at fault."""
    try:
        return model.model_validate(given, strict=strict)
    except ValidationError as error:
        raise Refusal(bad_field(path or "body", text) for path, text in findings(error)) from None


def take(model: type[FieldsT], body: Mapping[str, Any]) -> tuple[FieldsT, dict[str, Any]]:
    """Read the model's own keys of a body, and return the other keys beside it."""
    own = read(model, {key: body[key] for key in model.model_fields if key in body})
    return own, {key: value for key, value in body.items() if key not in model.model_fields}


def findings(error: ValidationError) -> list[tuple[str, Text]]:
    return [
        (".".join(quoted(step)[1:-1] for step in finding["loc"]), _in_words(finding))
        for finding in error.errors(include_url=False)[:_MOST_FINDINGS]
    ]


def _in_words(finding: Mapping[str, Any]) -> Text:
    context = finding.get("ctx", {})
    if isinstance(cause := context.get("error"), BadInput):
        return cause.text
    match finding["type"]:
        case "missing":
            return _("It is required.")
        case "extra_forbidden":
            return _("There is no such option.")
        case "string_type":
            return _("It must be one line of text.")
        case "int_type" | "int_parsing":
            return _("It must be a whole number.")
        case "bool_type" | "bool_parsing":
            return _("It must be true or false.")
        case "list_type":
            return _("It must be a list.")
        case "dict_type" | "model_type":
            return _("It must be an object of names and values.")
        case "greater_than_equal":
            return _("It must be at least {least}.", least=context["ge"])
        case "less_than_equal":
            return _("It must be at most {most}.", most=context["le"])
        case "too_short":
            return _("It is required.")
        case "too_long":
            return _("It can have at most {most} entries.", most=context["max_length"])
        case "enum" | "literal_error":
            choices = context["expected"].replace(" or ", ", ").replace("'", "")
            return _("It must be one of: {choices}.", choices=choices)
    return _("{given} cannot be used here.", given=quoted(finding["input"]))
