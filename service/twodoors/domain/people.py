"""Linked unit ids, and which of their decisions speaks for each."""

from collections.abc import Mapping, Sequence

from twodoors.domain.decisions import Decision
from twodoors.domain.runs import Run

MAX_LINKED_IDS = 1000


class People:
    def __init__(self, linked: Mapping[str, Sequence[str]]) -> None:
        self._linked = linked

    def ids(self, unit_id: str) -> Sequence[str]:
        """All of this person's ids. The first stands for the person."""
        return self._linked.get(unit_id) or (unit_id,)

    def decision(self, run: Run, unit_id: str, held: Mapping[tuple[int, str], Decision]) -> Decision | None:
        """The unit's decision, given the ones that each id holds.

        In a sticky run an id keeps an arm that it was shown, and otherwise takes the first that the person
        was. In other runs the person's latest decision is the one.
        """
        own = held.get((run.id, unit_id))
        if unit_id not in self._linked or (run.spec.sticky and own and own.counted_at):
            return own
        found = [decision for other in self._linked[unit_id] if (decision := held.get((run.id, other)))]
        if run.spec.sticky:
            return min(found, key=lambda each: (each.counted_at is None, each.id), default=None)
        return max(found, key=lambda each: each.counted_at or 0, default=None)
