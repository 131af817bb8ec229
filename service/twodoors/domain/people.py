"""Linked unit ids, and which of their decisions speaks for each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from twodoors.domain.decisions import Decision
from twodoors.domain.runs import Run

MAX_LINKED_IDS = 1000


class Person(NamedTuple):
    first_id: str
    """The id that the person was first known by. It places them in or out of each holdout."""
    ids: Sequence[str]
    """An account's id, then the ids that were linked to it, in that order."""

    def joined_by(self, other: "Person") -> "Person":
        """Signing in for the first time keeps the guest's holdout."""
        first_id = self.first_id if len(self.ids) > 1 else other.first_id
        return Person(first_id, list(dict.fromkeys((*self.ids, *other.ids))))


class People:
    def __init__(self, linked: Mapping[str, Person]) -> None:
        self.linked = linked

    def person(self, unit_id: str) -> Person:
        return self.linked.get(unit_id) or Person(unit_id, (unit_id,))

    def first_id(self, unit_id: str) -> str:
        return self.linked[unit_id].first_id if unit_id in self.linked else unit_id


class Holdings:
    """The decision that each of some people's ids holds in some runs."""

    def __init__(self, people: People, decisions: Iterable[Decision]) -> None:
        self._people = people
        self._held = {(decision.run_id, decision.unit_id): decision for decision in decisions}
        self._shared: dict[tuple[int, str], Decision | None] = {}

    def hold(self, decision: Decision) -> None:
        self._held[decision.run_id, decision.unit_id] = decision
        if decision.unit_id and decision.unit_id in self._people.linked:
            self._shared.pop((decision.run_id, self._people.first_id(decision.unit_id)), None)

    def decision(self, run: Run, unit_id: str) -> Decision | None:
        """In a sticky run an id keeps an arm that it was shown. Otherwise it has its person's decision."""
        own, person = self._held.get((run.id, unit_id)), self._people.linked.get(unit_id)
        if person is None or (run.spec.sticky and own and own.counted_at):
            return own
        key = (run.id, person.first_id)
        if key not in self._shared:
            found = [decision for other in person.ids if (decision := self._held.get((run.id, other)))]
            if run.spec.sticky:
                # The first that was shown, so that linking a further id never moves the account.
                self._shared[key] = min(found, key=lambda each: each.counted_at is None, default=None)
            else:
                self._shared[key] = max(found, key=lambda each: each.counted_at or 0, default=None)
        return self._shared[key]
