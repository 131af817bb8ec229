"""Send a scenario's visitors to an experiment, many at a time."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Sequence
from itertools import islice

import numpy as np

from twodoors.client import Choice, ChooseRequest, RewardRequest
from twodoors.client.shapes import Slot
from twodoors.simulator.live.books import Books
from twodoors.simulator.live.connections import Address, Connection, Meter, connections
from twodoors.simulator.live.outbox import Earned, Outbox
from twodoors.simulator.live.plan import Plan
from twodoors.simulator.live.visitors import Visitor, visitors_of
from twodoors.simulator.world import World

# A learner hears nothing of visitors in flight. As in process, they are at most 1 in 50 of those before.
_DONE_FOR_EACH_IN_FLIGHT = 50
# At a set pace, a batch holds this much traffic at most, and a stall is made up for by no more.
_BURST_SECONDS = 0.1
_REMEMBERED = 10_000


class Traffic:
    def __init__(self, plan: Plan, key: str, unit_prefix: str = "visitor") -> None:
        self.plan, self.key = plan, key
        self.pace = plan.pace
        """It may be changed on the way."""
        self.books, self.meter = Books(), Meter()
        self.world = World(plan.scenario, 1, np.random.default_rng(plan.seed).spawn(1)[0])
        self._unit_prefix = unit_prefix
        self._most_together = plan.most_together()
        self._places = {arm: place for place, arm in enumerate(plan.scenario.keys)}
        self._chance = random.Random(plan.seed)
        self.outbox = Outbox()
        self._earlier: deque[tuple[ChooseRequest, Choice]] = deque(maxlen=_REMEMBERED)
        self._idle: list[Connection] = []
        self._freed = asyncio.Event()
        self._sent = self._done = 0

    async def send(self, address: Address) -> None:
        """Every visitor, and then every reward."""
        async with connections(address, self.plan.concurrency, self.plan.batch_size, self.meter) as opened:
            self._idle = list(opened)
            try:
                await self._send_visitors()
                # No decision is left for these to sway, so they need not wait.
                rest = self.outbox.take()
                async with asyncio.TaskGroup() as tasks:
                    for place, connection in enumerate(opened):
                        tasks.create_task(self._reward(connection, rest[place :: len(opened)]))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None

    async def _send_visitors(self) -> None:
        scenario, visitors = self.plan.scenario, visitors_of(self.world)
        next_at = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            while self._sent < scenario.visitors:
                if (early := next_at - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                while not (size := self._room()):
                    self._freed.clear()
                    await self._freed.wait()
                now = time.monotonic()
                due = self.outbox.take(scenario.time_of(self._sent), now)
                group = list(islice(visitors, size))
                self._sent += len(group)
                tasks.create_task(self._serve(self._idle.pop(), due, group))
                if self.pace:
                    next_at = max(next_at, now - _BURST_SECONDS) + len(group) / self.pace

    def _room(self) -> int:
        """How many visitors may set off now, as one request."""
        allowed = max(self._done // _DONE_FOR_EACH_IN_FLIGHT, self.plan.first_together)
        allowed = min(allowed, self._most_together)
        size = min(self.plan.batch_size, allowed)
        if self.pace:
            size = min(size, max(int(self.pace * _BURST_SECONDS), 1))
        return size if self._idle and self._sent - self._done + size <= allowed else 0

    async def _serve(self, connection: Connection, due: Sequence[Earned], group: Sequence[Visitor]) -> None:
        await self._reward(connection, due)
        requests = [self._request(visitor) for visitor in group]
        choices = await connection.choose(requests)
        await self._reward(connection, self._respond(group, choices))
        if not self.plan.slates:
            counted = [pair for pair in zip(requests, choices, strict=True) if pair[1]["counted"]]
            await self._ask_again(connection, counted)
        self._done += len(group)
        self._idle.append(connection)
        self._freed.set()

    def _request(self, visitor: Visitor) -> ChooseRequest:
        request = ChooseRequest(experiment=self.key, unit_id=f"{self._unit_prefix}-{visitor.number}")
        if visitor.context:
            request["context"] = visitor.context
        if self.plan.slates:
            request["count"] = len(self.plan.scenario.slots)
        return request

    def _respond(self, group: Sequence[Visitor], choices: Sequence[Choice]) -> list[Earned]:
        """Give the prompt rewards, and hold back the others. Visitors who pay nothing stay silent."""
        prompt, deadline = [], time.monotonic() + self.plan.longest_wait
        for visitor, choice in zip(group, choices, strict=True):
            means = {}
            items: Sequence[Choice | Slot] = choice["items"] if self.plan.slates else (choice,)
            for slot, item in enumerate(items):
                # An arm that somebody adds meanwhile does as well as the control.
                cell = slot, self._places.get(item["arm"], 0)
                means[item["arm"]] = visitor.means.item(cell)
                if not (item["decision_id"] and (amount := visitor.rewards.item(cell))):
                    continue
                reward = Earned(item["decision_id"], item["arm"], amount)
                if delay := visitor.delays.item(cell):
                    self.outbox.hold(reward, self.plan.scenario.time_of(visitor.number) + delay, deadline)
                else:
                    prompt.append(reward)
            self.books.served(visitor, means, counted=bool(choice["counted"]))
        return prompt

    async def _reward(self, connection: Connection, rewards: Sequence[Earned]) -> None:
        requests = [RewardRequest(decision_id=each.decision_id, reward=each.amount) for each in rewards]
        for reward, receipt in zip(rewards, await connection.reward(requests), strict=True):
            self.books.rewarded(reward.arm, reward.amount, receipt)
        retried = [request for request in requests if self._chance.random() < self.plan.retries]
        self.books.retries += len(retried)
        for receipt in await connection.reward(retried):
            self.books.rewarded_again(receipt)

    async def _ask_again(self, connection: Connection, fresh: list[tuple[ChooseRequest, Choice]]) -> None:
        plan, chance = self.plan, self._chance
        self._earlier.extend(fresh)
        retried = [pair for pair in fresh if chance.random() < plan.retries]
        returning = [chance.choice(self._earlier) for _ in fresh if chance.random() < plan.returning]
        self.books.retries += len(retried)
        self.books.returns += len(returning)
        pairs = retried + returning
        answers = await connection.choose([request for request, _ in pairs])
        for (_, first), again in zip(pairs, answers, strict=True):
            self.books.asked_again(first, again)
