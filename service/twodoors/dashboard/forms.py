"""A form as it was filled in, with each fault beside the control that caused it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from twodoors.dashboard.controls import Control, Kind, Typed
from twodoors.dashboard.figures import span
from twodoors.domain.fields import refusal
from twodoors.errors import InvalidError

M = TypeVar("M", bound=BaseModel)
_PLAINER = {
    "missing": "Fill this in.",
    "too_short": "List at least one.",
    "int_type": "Write a whole number.",
    "string_pattern_mismatch": "This has a character that is not allowed there.",
}


class Form:
    def __init__(self, typed: Typed) -> None:
        self.typed = typed
        self.errors: dict[str, str] = {}
        """By control. A fault of the whole form is under the empty name."""
        self._kinds: dict[str, Kind] = {}

    def read(self, controls: Iterable[Control]) -> dict[str, Any]:
        """Values by control, with its default for one that is empty or unreadable."""
        values = {}
        for control in controls:
            self._kinds[control.name] = control.kind
            try:
                value = control.read(self.typed)
            except ValueError as error:
                self.errors[control.name], value = str(error), None
            values[control.name] = control.default if value is None else value
        return values

    def validated(self, model: type[M], document: dict[str, Any]) -> M:
        try:
            valid = model.model_validate(document)
        except ValidationError as error:
            for fault in error.errors(include_input=False):
                self._blame(fault)
        else:
            if not self.errors:
                return valid
        raise InvalidError("invalid_form", self.errors.get("", "Correct the marked fields and try again."))

    def _blame(self, fault: Mapping[str, Any]) -> None:
        path = [str(part) for part in fault["loc"]]
        names = (".".join(path[:length]) for length in range(len(path), 0, -1))
        name = next((name for name in names if name in self._kinds), "")
        message = _PLAINER.get(fault["type"]) if name else None
        message = message or refusal([{**fault, "loc": () if name else path}]).detail
        if self._kinds.get(name) == "duration":
            message = re.sub(r"[1-9]\d*", lambda seconds: span(int(seconds[0])), message)
        self.errors.setdefault(name, message.replace("Input should", "This must"))
