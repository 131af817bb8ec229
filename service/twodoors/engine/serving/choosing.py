"""Answering a batch's choose requests."""

from collections.abc import Sequence

from twodoors.domain import choices
from twodoors.domain.choices import Choice, ChooseRequest
from twodoors.domain.decisions import Decision, traffic_position
from twodoors.domain.people import Holdings
from twodoors.domain.runs import Run
from twodoors.engine.holdings import read_holdings
from twodoors.engine.serving.assigning import Assignments
from twodoors.engine.serving.batch import Batch, Item
from twodoors.engine.serving.exposing import Exposures
from twodoors.errors import TwodoorsError

Ask = Item[ChooseRequest, Choice]
Open = tuple[Ask, Run, tuple[int, ...]]
"""A request that needs the ledger, its run, and the arms that it may be served."""


class Choosing:
    def __init__(self, batch: Batch, items: Sequence[Ask]) -> None:
        self._batch = batch
        self._items = items
        self._open: list[Open] = []
        self._exposures = Exposures(batch)
        self._assignments = Assignments(batch)

    async def plan(self) -> None:
        batch = self._batch
        for item in self._items:
            try:
                run = batch.catalog.run(item.request.experiment)
                usable = choices.usable_arms(run, item.request)
                if choices.is_overridden(run, item.request, item.caller):
                    item.result = choices.overridden(run, item.request, usable)
                else:
                    self._open.append((item, batch.need(run), usable))
            except TwodoorsError as error:
                batch.refuse(item, error)

    async def apply(self) -> None:
        batch = self._batch
        units = [
            (run, unit) for item, run, _ in self._open if run.spec.sticky and (unit := item.request.unit_id)
        ]
        holdings = await read_holdings(batch.connection, batch.people, units)
        waiting = self._open
        while waiting:
            waiting = self._answer(waiting, holdings)
        await self._assignments.write()
        await self._exposures.write()

    def _answer(self, asks: Sequence[Open], holdings: Holdings) -> list[Open]:
        """Answer these, but give back any whose person is being assigned by an earlier one of them."""
        people = self._batch.people
        alike: dict[tuple[Run, tuple[int, ...] | None, int], list[Ask]] = {}
        assigning: set[tuple[int, str]] = set()
        repeats = []
        for ask in asks:
            item, run, usable = ask
            request, spec = item.request, run.spec
            person = request.unit_id and people.first_id(request.unit_id)
            sticky = spec.sticky and request.unit_id
            if sticky and (decision := holdings.decision(run, sticky)):
                item.result = self._return_to(ask, decision, holdings)
            elif spec.traffic < 1 and self._position(run, person) >= spec.traffic:
                item.result = choices.unrecorded(run, request, "holdout", usable)
            elif sticky and (run.id, person) in assigning:
                repeats.append(ask)
            else:
                if person:
                    assigning.add((run.id, person))
                # None stands for every arm in service, to spare hashing a thousand of them.
                eligible = None if usable is run.in_service else usable
                alike.setdefault((run, eligible, min(request.count or 1, len(usable))), []).append(item)
        for (run, eligible, count), items in alike.items():
            slates = self._assignments.draw(
                run, eligible or run.in_service, count, [item.request for item in items]
            )
            for item, slate in zip(items, slates, strict=True):
                item.result = choices.recorded(run, item.request, "assigned", slate)
                if repeats:
                    holdings.hold(slate[0])
        return repeats

    def _position(self, run: Run, person: str | None) -> float:
        return traffic_position(run.spec.key, person) if person else self._batch.rng.random()

    def _return_to(self, ask: Open, decision: Decision, holdings: Holdings) -> Choice:
        item, run, usable = ask
        request = item.request
        if run.spec.arms[decision.arm].retired or (request.eligible and decision.arm not in usable):
            return choices.unrecorded(run, request, "unavailable", usable)
        if decision.counted_at is None and not request.defer:
            decision = self._exposures.count(decision)
            holdings.hold(decision)
        return choices.recorded(run, request, "sticky", (decision,))
