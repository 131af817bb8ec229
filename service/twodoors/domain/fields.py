"""The field types that every request is built from, and how a refusal is worded."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationError,
)
from pydantic_core import CoreSchema, core_schema, to_json

from twodoors.errors import InvalidError

MAX_TEXT = 256
MAX_CONTEXT_FIELDS = 100
MAX_CONTEXT_TEXT = 2048
MAX_CONTEXT_BYTES = 32 * 1024
MAX_PAYLOAD_BYTES = 16 * 1024
MAX_REWARD = 1e12
_MAX_FAULTS_SHOWN = 5


class Model(BaseModel):
    """Strict, so that `true` is no number and a misspelt field is no silent default."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


def _identifier(value: object) -> object:
    if type(value) is int:
        return str(value)
    if value in ("", "undefined", "null"):
        raise ValueError(f'"{value}" is a missing value turned into text; send the real id or leave it out')
    return value


def _payload(value: Any) -> Any:
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except ValueError:
        raise ValueError("must hold only finite numbers and valid Unicode") from None
    if len(encoded) > MAX_PAYLOAD_BYTES:
        raise ValueError("must be at most 16 KiB of JSON; store a reference to anything larger")
    return value


def _small_context(context: object) -> object:
    """Each slot of a slate stores its own copy."""
    if len(to_json(context)) > MAX_CONTEXT_BYTES:
        raise ValueError("must be at most 32 KiB of JSON; send only what you will analyse by")
    return context


def _with_one_error(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    message = (
        f"must be a number within 1e100, a boolean, null, or up to {MAX_CONTEXT_TEXT} characters without NUL"
    )
    return core_schema.custom_error_schema(handler(source), "not_scalar", custom_error_message=message)


Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT), AfterValidator(_without_nul)]
Prose = Annotated[str, Field(max_length=4096), AfterValidator(_without_nul)]
Identifier = Annotated[Text, BeforeValidator(_identifier, json_schema_input_type=Text | int)]
Payload = Annotated[Any, AfterValidator(_payload)]
# Checked by pattern, since a call into Python for each field would cost more than the rest of the request.
_NO_NUL = r"^[^\x00]*$"
Scalar = Annotated[
    Annotated[int, Field(ge=-(2**63), lt=2**63)]
    | Annotated[str, Field(max_length=MAX_CONTEXT_TEXT, pattern=_NO_NUL)]
    | Annotated[float, Field(ge=-1e100, le=1e100)]
    | bool
    | None,
    GetPydanticSchema(_with_one_error),
]
Context = Annotated[
    dict[Annotated[str, Field(min_length=1, max_length=MAX_TEXT, pattern=_NO_NUL)], Scalar],
    Field(max_length=MAX_CONTEXT_FIELDS, fail_fast=True),
    AfterValidator(_small_context),
]

M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], document: object) -> M:
    try:
        return model.__pydantic_validator__.validate_python(document)  # type: ignore[no-any-return]
    except ValidationError as error:
        raise refusal(error.errors(include_input=False)) from None


def refusal(faults: Iterable[Mapping[str, Any]]) -> InvalidError:
    """One error that names each bad field. It never echoes a value, which may not be printable."""
    return InvalidError("invalid_request", " ".join(map(_sentence, islice(faults, _MAX_FAULTS_SHOWN))))


def _sentence(fault: Mapping[str, Any]) -> str:
    field = ".".join(str(part)[:MAX_TEXT] for part in fault["loc"])
    message = {
        "extra_forbidden": "unknown field; check its spelling against /docs",
        "missing": "this field is required",
        "model_type": "expected a JSON object",
        "model_attributes_type": "expected a JSON object",
        "string_unicode": "must be valid Unicode, without lone surrogates",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{field}: {message.rstrip('.')}." if field else f"{message[0].upper()}{message[1:].rstrip('.')}."
