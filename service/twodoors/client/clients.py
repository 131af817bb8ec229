"""The two clients. They differ only in how they wait."""

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import aclosing, closing
from typing import Any, NamedTuple, Self, TypeVar

import httpx

from twodoors.client.admin import AdminRoutes, experiment_page, export_call
from twodoors.client.calls import OUTAGES, Attempts, Call, refusal, unanswered
from twodoors.client.shapes import Experiment, ExportFormat
from twodoors.client.traffic import TrafficRoutes
from twodoors.errors import InvalidError

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_SECONDS = 10.0
# Further calls wait here and not in httpx, whose queue takes quadratic time when a crowd times out.
_CALLS_AT_ONCE = 50
# How long a request may go on after its caller has given up.
_GRACE_SECONDS = 30.0
_UNANSWERED = (httpx.RequestError, TimeoutError)


class _Pool(NamedTuple):
    http: httpx.Client
    free_connections: threading.Semaphore


class Client(TrafficRoutes, AdminRoutes):
    """Make one and share it between threads. `url` and `api_key` default to TWODOORS_URL and
    TWODOORS_API_KEY. `timeout` bounds a whole call, retries included."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = DEFAULT_SECONDS,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._settings: dict[str, Any] = _settings(url, api_key) | {"transport": transport}
        self._pools = {os.getpid(): self._new_pool()}
        self._timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.http.close()

    def experiments(self) -> list[Experiment]:
        """All of them, in the order of their keys."""
        pages = [self._send(experiment_page(None))]
        while after := pages[-1]["next"]:
            pages.append(self._send(experiment_page(after)))
        return [experiment for page in pages for experiment in page["experiments"]]

    def export(self, key: str, format: ExportFormat = "csv", *, run: int | None = None) -> Iterator[bytes]:  # noqa: A002
        """The file, piece by piece. The timeout bounds each wait, and a file that is cut short raises."""
        http = self._pool.http
        request = export_call(key, format, run).request(http, self._timeout)
        try:
            with closing(http.send(request, stream=True)) as response:
                if not response.is_success:
                    response.read()
                    raise refusal(response)
                yield from response.iter_bytes()
        except _UNANSWERED as cause:
            raise unanswered(cause, http.base_url, self._timeout) from cause

    @property
    def _pool(self) -> _Pool:
        # Forked workers that shared a connection would read each other's answers.
        pid = os.getpid()
        return self._pools.get(pid) or self._pools.setdefault(pid, self._new_pool())

    def _new_pool(self) -> _Pool:
        return _Pool(httpx.Client(**self._settings), threading.Semaphore(_CALLS_AT_ONCE))

    def _send(self, call: Call[T]) -> T:
        attempts = Attempts(call, self._timeout)
        while True:
            response = None
            try:
                response = self._exchange(call, attempts)
                return call.result(response)
            except OUTAGES as error:
                if (pause := attempts.pause_after(response)) is None:
                    return attempts.give_up(error)
            time.sleep(pause)

    def _exchange(self, call: Call[T], attempts: Attempts[T]) -> httpx.Response:
        """On a thread of its own, because httpx times each read apart and a name's look-up not at all."""
        http, free_connections = self._pool
        request = call.request(http, attempts.seconds_left)
        answer: Future[httpx.Response] = Future()

        def send() -> None:
            try:
                answer.set_result(http.send(request))
            except Exception as error:
                answer.set_exception(error)
            finally:
                free_connections.release()

        try:
            if not free_connections.acquire(timeout=attempts.seconds_left):
                raise TimeoutError
            threading.Thread(target=contextvars.copy_context().run, args=(send,), daemon=True).start()
            return answer.result(attempts.seconds_left)
        except _UNANSWERED as cause:
            raise unanswered(cause, http.base_url, attempts.seconds) from cause


class AsyncClient(TrafficRoutes, AdminRoutes):
    """`Client` for asyncio: the same arguments and methods, awaited."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = DEFAULT_SECONDS,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._http = httpx.AsyncClient(transport=transport, **_settings(url, api_key))
        self._timeout = timeout
        self._sending: set[asyncio.Task[object]] = set()
        self._free_connections = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        for sending in self._sending:
            sending.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)
        await self._http.aclose()

    async def experiments(self) -> list[Experiment]:
        pages = [await self._send(experiment_page(None))]
        while after := pages[-1]["next"]:
            pages.append(await self._send(experiment_page(after)))
        return [experiment for page in pages for experiment in page["experiments"]]

    async def export(
        self,
        key: str,
        format: ExportFormat = "csv",  # noqa: A002
        *,
        run: int | None = None,
    ) -> AsyncIterator[bytes]:
        request = export_call(key, format, run).request(self._http, self._timeout)
        try:
            async with aclosing(await self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    await response.aread()
                    raise refusal(response)
                async for piece in response.aiter_bytes():
                    yield piece
        except _UNANSWERED as cause:
            raise unanswered(cause, self._http.base_url, self._timeout) from cause

    async def _send(self, call: Call[T]) -> T:
        attempts = Attempts(call, self._timeout)
        while True:
            response = None
            try:
                response = await self._exchange(call, attempts)
                return call.result(response)
            except OUTAGES as error:
                if (pause := attempts.pause_after(response)) is None:
                    return attempts.give_up(error)
            await asyncio.sleep(pause)

    async def _exchange(self, call: Call[T], attempts: Attempts[T]) -> httpx.Response:
        """In a task of its own, because httpx loses a connection for good if it is cancelled as it opens."""
        request = call.request(self._http, attempts.seconds_left)
        try:
            async with asyncio.timeout(attempts.seconds_left):
                await self._free_connections.acquire()
                sending = asyncio.create_task(self._see_through(request, attempts.seconds_left))
                self._sending.add(sending)
                sending.add_done_callback(self._sending.discard)
                answer = await asyncio.shield(sending)
            if isinstance(answer, Exception):
                raise answer
            return answer
        except _UNANSWERED as cause:
            raise unanswered(cause, self._http.base_url, attempts.seconds) from cause

    async def _see_through(self, request: httpx.Request, seconds: float) -> httpx.Response | Exception:
        """Gives its error back, since nobody may be waiting for it any more."""
        try:
            async with asyncio.timeout(seconds + _GRACE_SECONDS):
                return await self._http.send(request)
        except Exception as error:
            return error
        finally:
            self._free_connections.release()


def _settings(url: str | None, api_key: str | None) -> dict[str, Any]:
    try:
        base_url = httpx.URL((url or os.environ.get("TWODOORS_URL") or DEFAULT_URL).strip())
    except httpx.InvalidURL:
        base_url = httpx.URL()
    if base_url.scheme not in ("http", "https") or not base_url.host:
        raise InvalidError(
            "invalid_url", f"The service's address (TWODOORS_URL) must look like {DEFAULT_URL}."
        )
    secret = (os.environ.get("TWODOORS_API_KEY", "") if api_key is None else api_key).strip()
    if not secret.isprintable():
        raise InvalidError(
            "invalid_key", "The key (TWODOORS_API_KEY) holds a control character. Copy it again."
        )
    # Logs and tracing tools know to hide Authorization, but a proxy's password may need the place.
    name, value = ("x-api-key", secret) if base_url.userinfo else ("authorization", f"Bearer {secret}")
    return {"base_url": base_url, "headers": {name: value.encode()} if secret else {}}
