"""A form as it was filled in, with each fault beside the control that caused it."""

from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from twodoors.dashboard.controls import Control, Typed
from twodoors.domain.fields import refusal
from twodoors.errors import InvalidError

M = TypeVar("M", bound=BaseModel)


class Form:
    def __init__(self, typed: Typed) -> None:
        self.typed = typed
        self.errors: dict[str, str] = {}
        """By control. A fault of the whole form is under the empty name."""
        self._names: set[str] = set()

    def read(self, controls: Iterable[Control]) -> dict[str, Any]:
        """Values by control, with its default for one that is empty or unreadable."""
        values = {}
        for control in controls:
            self._names.add(control.name)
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
                self._blame([str(part) for part in fault["loc"]], refusal([{**fault, "loc": ()}]).detail)
        else:
            if not self.errors:
                return valid
        raise InvalidError("invalid_form", self.errors.get("", "Correct the marked fields and try again."))

    def _blame(self, path: list[str], message: str) -> None:
        names = (".".join(path[:length]) for length in range(len(path), 0, -1))
        self.errors.setdefault(next((name for name in names if name in self._names), ""), message)
