"""The replay's connections to the service. Each request is sent until its outcome is known."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import httpx

from twodoors.client import AsyncClient, Choice, ChooseRequest, Receipt, RewardRequest
from twodoors.client.calls import OUTAGES
from twodoors.errors import TwodoorsError, UnavailableError
from twodoors.simulator.live.latency import Latencies

Request = TypeVar("Request")
Answer = TypeVar("Answer")

_REQUEST_SECONDS = 10.0
_PAUSE_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    api_key: str | None = None
    """Unset, it is TWODOORS_API_KEY."""
    patience: float = 15.0
    """The longest outage to wait out, in seconds."""

    def client(self, transport: httpx.AsyncHTTPTransport | None = None) -> AsyncClient:
        """With a transport of its own, httpx ignores HTTP_PROXY, whose latency is not the service's."""
        return AsyncClient(self.url, self.api_key, transport=transport or httpx.AsyncHTTPTransport())


@dataclass(slots=True)
class Meter:
    choose: Latencies = field(default_factory=Latencies)
    reward: Latencies = field(default_factory=Latencies)
    resent: int = 0
    """Chooses that fell back, and calls that got no answer."""
    lost: int = 0
    """Chooses that the service may have committed, though it never said so."""


class Connection:
    def __init__(self, client: AsyncClient, batch: int, patience: float, meter: Meter) -> None:
        self._client = client
        self._batch = batch
        self._patience = patience
        self._meter = meter

    async def choose(self, requests: Sequence[ChooseRequest]) -> list[Choice]:
        """For a sticky unit, asking again after a fallback finds the decision if one was committed."""
        return await self._all(requests, self._choose, self._meter.choose)

    async def reward(self, requests: Sequence[RewardRequest]) -> list[Receipt]:
        return await self._all(requests, self._reward, self._meter.reward)

    async def _choose(self, requests: Sequence[ChooseRequest]) -> list[Choice | TwodoorsError]:
        try:
            if self._batch > 1:
                answers = await self._client.choose_batch(requests, timeout=_REQUEST_SECONDS)
            else:
                answers = [await self._client.choose(**requests[0], timeout=_REQUEST_SECONDS)]
        except OUTAGES:
            self._meter.lost += len(requests)
            raise
        self._meter.lost += sum(
            isinstance(each, TwodoorsError) or each["counted"] is None for each in answers
        )
        return [
            UnavailableError("fallback", "It cannot reach its database.")
            if not isinstance(answer, TwodoorsError) and answer["reason"] == "fallback"
            else answer
            for answer in answers
        ]

    async def _reward(self, requests: Sequence[RewardRequest]) -> list[Receipt | TwodoorsError]:
        if self._batch > 1:
            return await self._client.reward_batch(requests, timeout=_REQUEST_SECONDS)
        return [await self._client.reward(**requests[0], timeout=_REQUEST_SECONDS)]

    async def _all(
        self,
        requests: Sequence[Request],
        send: Callable[[Sequence[Request]], Awaitable[list[Answer | TwodoorsError]]],
        latencies: Latencies,
    ) -> list[Answer]:
        answers: dict[int, Answer] = {}
        for start in range(0, len(requests), self._batch):
            places = list(range(start, min(start + self._batch, len(requests))))
            deadline = time.monotonic() + self._patience
            while places:
                sent_at = time.perf_counter()
                try:
                    replies = await send([requests[place] for place in places])
                    latencies.add(time.perf_counter() - sent_at)
                except OUTAGES as outage:
                    replies = [outage] * len(places)
                for place, reply in zip(places, replies, strict=True):
                    if isinstance(reply, TwodoorsError):
                        self._tolerate(reply, deadline)
                    else:
                        answers[place] = reply
                if places := [place for place in places if place not in answers]:
                    await asyncio.sleep(_PAUSE_SECONDS)
        return [answers[place] for place in range(len(requests))]

    def _tolerate(self, error: TwodoorsError, deadline: float) -> None:
        if not isinstance(error, OUTAGES):
            raise error
        if time.monotonic() > deadline:
            raise UnavailableError(
                error.code, f"The replay stopped, as the service was out for {self._patience:g} s. {error}"
            )
        self._meter.resent += 1


@asynccontextmanager
async def connections(
    address: Address, count: int, batch: int, meter: Meter
) -> AsyncIterator[list[Connection]]:
    """A client for each, because one httpx pool searches all of its connections on every request."""
    certificates = httpx.create_ssl_context()
    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(address.client(httpx.AsyncHTTPTransport(verify=certificates)))
            for _ in range(count)
        ]
        yield [Connection(client, batch, address.patience, meter) for client in clients]
