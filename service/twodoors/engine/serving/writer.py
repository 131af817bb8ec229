"""Group commit: requests queue, and one task commits whatever is waiting before it answers any of it."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from twodoors.engine.serving.batch import Item
from twodoors.engine.serving.ledger import Ledger
from twodoors.errors import TwodoorsError, UnavailableError
from twodoors.store.database import ContendedError, Database, UnknownOutcomeError

log = logging.getLogger(__name__)

MAX_QUEUED_ITEMS = 10_000
_SMALL_BATCH_ITEMS, _MAX_BATCH_ITEMS = 16, 1000
# Short enough that service resumes within 2 s of the database's return, even from a dead connection.
_TRANSACTION_SECONDS = 1.8
_WATCH_SECONDS = 0.05
_ATTEMPTS_IN_A_RACE = 20
# The first failure may only be a connection that had gone stale.
_ATTEMPTS_IN_AN_OUTAGE = 2


class _Job:
    """The items of one HTTP request, which are committed together or not at all."""

    __slots__ = ("deadline", "done", "failures", "items")

    def __init__(self, items: Sequence[Item[Any, Any]], deadline: float, done: asyncio.Future[None]) -> None:
        self.items = items
        self.deadline = deadline
        self.done = done
        self.failures = 0

    def finish(self, error: TwodoorsError | None = None) -> None:
        if self.done.done():
            return
        if error is None:
            self.done.set_result(None)
        else:
            self.done.set_exception(error)


class Writer:
    def __init__(self, database: Database, ledger: Ledger) -> None:
        self.queued_items = 0
        self.batch_sizes: Counter[int] = Counter()
        self._failing = False
        self._database = database
        self._ledger = ledger
        self._loop = asyncio.get_running_loop()
        self._queue: deque[_Job] = deque()
        self._taken: list[_Job] = []
        self._committing = False
        self._last_size = 0
        self._suspects = 0
        self._work = asyncio.Event()
        self._watching = False

    def submit(self, items: Sequence[Item[Any, Any]], patience: float) -> asyncio.Future[None]:
        """Done once the items' results are on disk. After `patience` seconds, the work is dropped instead.

        Fails with `UnknownOutcomeError` if they may be on disk, and with another error if they are not.
        """
        if self.queued_items + len(items) > MAX_QUEUED_ITEMS:
            raise UnavailableError("overloaded", "The service has more work than it can take. Try again.")
        job = _Job(items, self._loop.time() + patience, self._loop.create_future())
        self._queue.append(job)
        self.queued_items += len(items)
        self._work.set()
        if not self._watching:
            self._watching = True
            self._loop.call_later(_WATCH_SECONDS, self._expire)
        return job.done

    async def run(self) -> None:
        while True:
            await self._work.wait()
            try:
                await self._commit_batch()
            except UnknownOutcomeError as error:
                log.warning("commit unconfirmed: %s", error.__cause__)
                self._finish(error)
            except ContendedError as error:
                self._retry(error, _ATTEMPTS_IN_A_RACE)
            except UnavailableError as error:
                log.warning("batch failed: %s", error)
                self._failing = True
                self._retry(error, _ATTEMPTS_IN_AN_OUTAGE)
            except Exception:
                log.exception("batch failed")
                self._isolate()
            else:
                self._finish(None)
                if self._failing:
                    log.info("the database is taking writes again")
                    self._failing = False
            self._taken, self._committing = [], False
            if not self._queue:
                self._work.clear()
            # Let the answers go out, and their callers' next requests come in.
            await asyncio.sleep(0)

    async def _commit_batch(self) -> None:
        async with self._database.write(_TRANSACTION_SECONDS) as connection:
            # Taken only now, so that what arrived during the wait for the database comes along.
            self._take()
            items = [item for job in self._taken for item in job.items]
            batch = await self._ledger.apply(connection, items)
            if any(job.done.done() for job in self._taken):
                # Someone has been told that their request was dropped, so it must not be committed.
                raise ContendedError
            self._committing = True
        self._ledger.keep(batch)
        if items:
            self.batch_sizes[len(items)] += 1

    def _take(self) -> None:
        """Callers who all share one commit would all wait for the disk at once, with this process idle.

        So a crowd is split in two: while one half is written, the other is answered and asks again.
        """
        half = (self.queued_items + self._last_size + 1) // 2
        most = min(max(half, _SMALL_BATCH_ITEMS), _MAX_BATCH_ITEMS)
        self._last_size = min(most, self.queued_items)
        size = 0
        while self._queue and size < most:
            job = self._queue.popleft()
            self.queued_items -= len(job.items)
            if not job.done.done():
                self._taken.append(job)
                size += len(job.items)
            if self._suspects:
                self._suspects -= 1
                return

    def _finish(self, error: TwodoorsError | None) -> None:
        for job in self._taken:
            job.finish(error)

    def _requeue(self, jobs: Sequence[_Job]) -> None:
        waiting = [job for job in jobs if not job.done.done()]
        self._queue.extendleft(reversed(waiting))
        self.queued_items += sum(len(job.items) for job in waiting)

    def _retry(self, error: UnavailableError, attempts: int) -> None:
        if not self._taken:
            self._take()
        for job in self._taken:
            job.failures += 1
            if job.failures >= attempts:
                job.finish(error)
        self._requeue(self._taken)

    def _isolate(self) -> None:
        """After a fault of the program's own, run each job alone, so that only its cause fails."""
        if len(self._taken) > 1:
            self._suspects = len(self._taken)
            self._requeue(self._taken)
            return
        if not self._taken:
            self._take()
        self._finish(TwodoorsError("internal_error", "The service failed on this request. Its log says why."))

    def _expire(self) -> None:
        now = self._loop.time()
        for job in self._taken:
            if job.deadline <= now:
                job.finish(UnknownOutcomeError() if self._committing else _timed_out())
        if expired := [job for job in self._queue if job.deadline <= now]:
            for job in expired:
                job.finish(_timed_out())
                self.queued_items -= len(job.items)
            self._queue = deque(job for job in self._queue if job.deadline > now)
        self._watching = bool(self._queue or self._taken)
        if self._watching:
            self._loop.call_later(_WATCH_SECONDS, self._expire)


def _timed_out() -> UnavailableError:
    return UnavailableError(
        "timed_out", "The database did not take this in time, and nothing was saved. Try again."
    )
