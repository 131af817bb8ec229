"""One call to the service, apart from how it is sent: its request, its answer, and when to try again."""

import json
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Generic, TypeVar
from uuid import UUID

import httpx

from twodoors import errors
from twodoors.errors import InvalidError, ThrottledError, TwodoorsError, UnavailableError

T = TypeVar("T")

OUTAGES = (UnavailableError, ThrottledError)
_MAX_ATTEMPTS = 4
_FIRST_PAUSE_SECONDS = 0.1
_JSON = {"content-type": "application/json"}
_BY_STATUS = {
    kind.status: kind
    for kind in (
        errors.MalformedError,
        errors.UnauthorizedError,
        errors.ForbiddenError,
        errors.NotFoundError,
        errors.ConflictError,
        errors.TooLargeError,
        errors.InvalidError,
        errors.ThrottledError,
    )
}


@dataclass(slots=True)
class Call(Generic[T]):
    method: str
    path: str
    body: object = None
    query: Mapping[str, Any] | None = None
    read: Callable[[Any], T] | None = None
    """Turns the answer's JSON into the result, where the two differ."""
    timeout: float | None = None
    repeatable: bool = False
    in_outage: Callable[[TwodoorsError], T] | None = None
    """Gives a result in place of an outage's error."""

    def request(self, http: httpx.Client | httpx.AsyncClient, seconds: float) -> httpx.Request:
        query = {name: value for name, value in (self.query or {}).items() if value is not None} or None
        content, headers = (None, None) if self.body is None else (_encode(self.body), _JSON)
        return http.build_request(
            self.method, self.path, params=query, content=content, headers=headers, timeout=seconds
        )

    def result(self, response: httpx.Response) -> T:
        if not response.is_success:
            raise refusal(response)
        answer: Any = None
        if response.headers.get("content-type", "").startswith("text/plain") and self.path == "/metrics":
            answer = response.text
        elif response.status_code != httpx.codes.NO_CONTENT:
            answer = _decode(response)
        result: T = self.read(answer) if self.read else answer
        return result


class Attempts(Generic[T]):
    """A call's time and tries."""

    def __init__(self, call: Call[T], seconds: float) -> None:
        self._call = call
        self.seconds = seconds if call.timeout is None else call.timeout
        self._deadline = time.monotonic() + self.seconds
        self._failures = 0

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.0)

    def pause_after(self, response: httpx.Response | None) -> float | None:
        """How long to wait after an outage before the next try, or None if there is to be none."""
        self._failures += 1
        if not self._call.repeatable or self._failures == _MAX_ATTEMPTS:
            return None
        asked = "" if response is None else response.headers.get("retry-after", "")
        pause = max(
            _FIRST_PAUSE_SECONDS * 3.0 ** (self._failures - 1), int(asked) if asked.isdecimal() else 0
        )
        # Spread out, so that callers who failed together do not return together.
        pause *= random.uniform(1, 1.25)
        return pause if pause < self.seconds_left else None

    def give_up(self, error: TwodoorsError) -> T:
        if self._call.in_outage is None:
            raise error
        return self._call.in_outage(error)


def refusal(response: httpx.Response) -> TwodoorsError:
    problem = _decode(response)
    return as_error(problem) if is_problem(problem) else _unexpected(response)


def is_problem(document: object) -> bool:
    return isinstance(document, dict) and type(document.get("status")) is int and "code" in document


def as_error(problem: Mapping[str, Any]) -> TwodoorsError:
    status = problem["status"]
    kind = UnavailableError if status >= 500 else _BY_STATUS.get(status, InvalidError)
    error = kind(problem["code"], problem.get("detail", ""))
    error.status = status
    return error


def unanswered(cause: Exception, url: httpx.URL, seconds: float) -> UnavailableError:
    address = _shown(url)
    if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
        return UnavailableError(
            "cannot_connect",
            f"Cannot connect to {address} ({str(cause) or 'timed out'}). "
            "Start the service with `twodoors serve`, or set TWODOORS_URL to its address.",
        )
    if isinstance(cause, TimeoutError | httpx.TimeoutException):
        return UnavailableError("timed_out", f"The service at {address} did not answer within {seconds:g} s.")
    return UnavailableError(
        "connection_lost", f"The connection to {address} broke before the answer was complete. Try again."
    )


def _decode(response: httpx.Response) -> Any:
    try:
        return json.loads(response.content)
    except ValueError:
        raise _unexpected(response) from None


def _unexpected(response: httpx.Response) -> UnavailableError:
    """An outage whatever its status: a proxy with nothing behind it may say 404, or show a page."""
    return UnavailableError(
        "unexpected_response",
        f"{_shown(response.url)} answered {response.status_code}, but not as twodoors does. "
        "Check TWODOORS_URL, and any proxy in front of the service.",
    )


def _shown(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b"")).rstrip("/")


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not JSON")


_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_plain)


def _encode(body: object) -> bytes:
    try:
        return _ENCODER.encode(body).encode()
    except (TypeError, ValueError) as error:
        raise InvalidError("invalid_request", f"The request cannot be sent: {error}.") from None
