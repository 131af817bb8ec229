"""Choose, expose and reward: the ways into the writer, and what they answer when it fails."""

from collections.abc import Sequence
from typing import NamedTuple

from twodoors.domain import choices
from twodoors.domain.callers import Caller
from twodoors.domain.choices import Choice, ChooseRequest, ExposeRequest, Exposure
from twodoors.domain.rewards import Receipt, RewardRequest
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.serving.batch import Answer, Item, Request
from twodoors.engine.serving.writer import Writer
from twodoors.errors import NotFoundError, TwodoorsError, UnavailableError
from twodoors.store.database import UnknownOutcomeError


class Patience(NamedTuple):
    """Seconds to wait for the writer: just inside the promised 1 s and 3 s."""

    choose: float = 0.8
    reward: float = 2.5


class Traffic:
    def __init__(self, catalogs: CatalogCache, writer: Writer, patience: Patience) -> None:
        self._catalogs = catalogs
        self._writer = writer
        self._patience = patience

    async def choose(self, requests: Sequence[ChooseRequest], caller: Caller) -> list[Choice | TwodoorsError]:
        items: list[Item[ChooseRequest, Choice]] = [Item(request, caller) for request in requests]
        if waiting := [item for item in items if not self._answer_from_catalog(item)]:
            try:
                await self._writer.submit(waiting, self._patience.choose)
            except UnknownOutcomeError:
                for item in waiting:
                    if isinstance(item.result, dict) and item.result["decision_id"]:
                        item.result["counted"] = None
            except UnavailableError as error:
                for item in waiting:
                    item.result = self._fallback(item.request, error)
        return [item.result for item in items]

    async def expose(
        self, requests: Sequence[ExposeRequest], caller: Caller
    ) -> list[Exposure | TwodoorsError]:
        return await self._commit(requests, caller)

    async def reward(
        self, requests: Sequence[RewardRequest], caller: Caller
    ) -> list[Receipt | TwodoorsError]:
        return await self._commit(requests, caller)

    async def _commit(self, requests: Sequence[Request], caller: Caller) -> list[Answer | TwodoorsError]:
        items: list[Item[Request, Answer]] = [Item(request, caller) for request in requests]
        await self._writer.submit(items, self._patience.reward)
        return [item.result for item in items]

    def _answer_from_catalog(self, item: Item[ChooseRequest, Choice]) -> bool:
        """Previews, crawlers and experiments that have stopped need not wait for the database."""
        request = item.request
        run = self._catalogs.catalog.current.get(request.experiment)
        if not (run and choices.is_overridden(run, request, item.caller) and self._catalogs.is_recent):
            return False
        try:
            item.result = choices.overridden(run, request, choices.usable_arms(run, request))
        except TwodoorsError:
            # It may name an arm that was added a moment ago, which the batch will find out.
            return False
        return True

    def _fallback(self, request: ChooseRequest, cause: UnavailableError) -> Choice | TwodoorsError:
        try:
            run = self._catalogs.catalog.run(request.experiment)
            usable = choices.usable_arms(run, request)
            if request.force is not None:
                return choices.overridden(run, request, usable)
            return choices.unrecorded(run, request, "fallback", usable, run.winner)
        except NotFoundError:
            return cause
        except TwodoorsError as error:
            return error
