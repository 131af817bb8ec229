"""Errors as RFC 9457 problem documents."""

import json
import logging
import math
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from twodoors.domain.fields import refusal
from twodoors.errors import ThrottledError, TwodoorsError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}

# The driver's own words may hold the database's address, or a value from someone else's request.
_OUT_OF_REACH = "The database is out of reach; the service's log says why. Try again."


class TooSoonError(ThrottledError):
    """A refusal that knows how long its caller should wait."""

    def __init__(self, code: str, detail: str, seconds: float) -> None:
        super().__init__(code, detail)
        self.seconds = seconds


class Problem(TypedDict):
    """`code` is stable, and `detail` names the cause and the remedy."""

    type: str
    title: str
    status: int
    code: str
    detail: str


def problem(error: TwodoorsError) -> Problem:
    # A detail may quote a field name that is not valid Unicode.
    detail = error.detail.encode(errors="replace").decode()
    if error.code == "database_unavailable":
        log.warning("request failed: %s", error)
        detail = _OUT_OF_REACH
    title = HTTPStatus(error.status).phrase
    return Problem(type="about:blank", title=title, status=error.status, code=error.code, detail=detail)


def problem_response(error: TwodoorsError) -> Response:
    headers = _HEADERS.get(error.status)
    if isinstance(error, TooSoonError):
        headers = {"retry-after": str(math.ceil(error.seconds))}
    return Response(json.dumps(problem(error)), error.status, headers, MEDIA_TYPE)


def with_status(status: int, code: str, detail: str) -> TwodoorsError:
    """A failure of HTTP itself, which no use case can raise."""
    error = TwodoorsError(code, detail)
    error.status = status
    return error


def internal_error() -> TwodoorsError:
    return TwodoorsError("internal_error", "The service failed. Its log says why.")


def routing_response(status: int, allow: str = "") -> Response:
    if status == HTTPStatus.METHOD_NOT_ALLOWED:
        error = with_status(status, "method_not_allowed", "This path does not take that method. See /docs.")
    else:
        error = with_status(status, "unknown_route", "Nothing is served at this path. See /docs.")
    response = problem_response(error)
    if allow:
        response.headers["allow"] = allow
    return response


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(TwodoorsError)
    async def refused(_: Request, error: TwodoorsError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem_response(
            refusal({**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors())
        )

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        return routing_response(error.status_code, (error.headers or {}).get("Allow", ""))

    @app.exception_handler(Exception)
    async def failed(_: Request, __: Exception) -> Response:
        return problem_response(internal_error())
