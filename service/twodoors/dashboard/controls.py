"""A form's controls, made from a model's fields. They turn text into values; the model judges those."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from twodoors.api.bodies import decode, require_shallow
from twodoors.dashboard.figures import UNITS, in_units
from twodoors.errors import InvalidError, MalformedError

Kind = Literal["text", "prose", "number", "duration", "flag", "choice", "lines", "pairs", "json"]
Typed = Mapping[str, str]
"""What a browser sends: text, by the name of the input."""

_KINDS: dict[str | None, Kind] = {
    "string": "text",
    "number": "number",
    "integer": "number",
    "boolean": "flag",
    "array": "lines",
    "object": "pairs",
}


@dataclass(frozen=True)
class Control:
    name: str
    """The field's dotted path, as validation reports it."""
    kind: Kind
    label: str
    help: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()

    def shown(self, value: Any) -> dict[str, str]:
        if self.kind == "duration":
            amount, unit = ("", "days") if value is None else in_units(value)
            return {self.name: str(amount), f"{self.name}.unit": unit}
        if value is None or (self.kind == "flag" and not value):
            text = ""
        elif self.kind == "lines":
            text = "\n".join(value)
        elif self.kind == "pairs":
            text = "\n".join(f"{name}: {_text(part)}" for name, part in value.items())
        elif self.kind == "json":
            text = json.dumps(value, ensure_ascii=False, indent=2)
        else:
            text = _text(value)
        return {self.name: text}

    def read(self, typed: Typed) -> Any:
        """The value that was typed, or None if nothing was. Raises ValueError if it cannot be read."""
        text = typed.get(self.name, "").replace("\r\n", "\n").strip()
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        match self.kind:
            case "flag":
                return bool(text)
            case _ if not text:
                return None
            case "number":
                return _number(text)
            case "duration":
                seconds = _number(text) * UNITS.get(typed.get(f"{self.name}.unit", ""), 1)
                return round(seconds) if abs(seconds) < 1e18 else seconds
            case "lines":
                return lines
            case "pairs":
                return _pairs(lines)
            case "json":
                return _json(text)
        return text


def control_of(model: type[BaseModel], field: str, prefix: str = "", **overrides: Any) -> Control:
    """A control for one of a model's fields, which supplies whatever is not overridden."""
    document = model.model_json_schema()
    schema = document["properties"][field]
    shape = schema.get("anyOf", [schema])[0]
    shape = document["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
    choices = tuple(shape.get("enum", ()))
    kind = "choice" if choices else _KINDS.get(shape.get("type"), "json")
    hint = " One a line, as name: value." if kind == "pairs" else ""
    found = {
        "kind": kind,
        "label": field.replace("_", " ").capitalize().replace(" q", " Q"),
        "help": schema.get("description", "").replace("`", "") + hint,
        "default": schema.get("default"),
        "choices": choices,
    }
    return Control(prefix + field, **found | overrides)


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _number(text: str) -> float:
    with suppress(ValueError):
        return int(text) if re.fullmatch(r"[+-]?\d{1,18}", text) else float(text)
    raise ValueError("Write a plain number, such as 0.25 or 1000.")


def _pairs(lines: list[str]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.rpartition(":"))
        if not colon or name in pairs:
            raise ValueError(f'Write each name once, as name: value. "{line[:80]}" does not fit.')
        pairs[name] = value
        with suppress(ValueError):
            pairs[name] = _number(value)
    return pairs


def _json(text: str) -> Any:
    try:
        document = decode(text.encode())
        require_shallow(document)
    except MalformedError:
        raise ValueError('This is not JSON. Put text in double quotes, as in {"color": "green"}.') from None
    except InvalidError as error:
        raise ValueError(error.detail) from None
    return document
