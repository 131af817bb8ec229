"""The routes that visitors' traffic takes. The gateway calls them directly, since FastAPI's own
handling of a request costs more than committing it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from fastapi import Response
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from twodoors.api.problems import Problem, problem, problem_response
from twodoors.domain.callers import Caller
from twodoors.domain.choices import Choice, ChooseRequest, ExposeRequest, Exposure
from twodoors.domain.fields import Model, parse
from twodoors.domain.rewards import Receipt, RewardRequest
from twodoors.engine.engine import Engine
from twodoors.engine.serving.traffic import Traffic
from twodoors.errors import InvalidError, TwodoorsError

MAX_BATCH = 1000
MAX_KEYLESS_BATCH = 100
_MANY_FIELDS = 16

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Handler = Callable[[Engine, Any, Caller, str], Awaitable[object]]
"""Takes the decoded body, and the rest of the path if the route has a parameter."""
UseCase = Callable[[Traffic, Sequence[M], Caller], Awaitable[list[Any]]]


@dataclass(frozen=True, slots=True)
class Endpoint:
    path: str
    summary: str
    handle: Handler
    request: type[BaseModel]
    response: Any
    example: dict[str, Any]
    refuse: Callable[[TwodoorsError, str], Response] = lambda error, _: problem_response(error)
    refusal: Any = Problem
    tagged: bool = False
    """Whether answers carry an ETag, and a request that repeats it gets 304."""


class Requests(Model, Generic[T]):
    requests: list[T] = Field(
        json_schema_extra={"maxItems": MAX_BATCH},
        description=f"At most {MAX_KEYLESS_BATCH} without a key. Each slot of a slate counts as one.",
    )


class Results(TypedDict, Generic[T]):
    """One result or one problem for each request, in order."""

    results: list[T | Problem]


_AnyRequests = Requests[Any]


def _parse(model: type[M], document: object) -> M:
    """Of a great many unknown fields only the first are looked at, since each fault takes time to word."""
    if type(document) is dict and len(document) > _MANY_FIELDS:
        kept = (*islice(document, _MANY_FIELDS), *document.keys() & model.model_fields.keys())
        document = {name: document[name] for name in kept}
    return parse(model, document)


def _single(model: type[M], use_case: UseCase[M]) -> Handler:
    async def handle(engine: Engine, document: object, caller: Caller, _: str) -> object:
        [result] = await use_case(engine.traffic, (_parse(model, document),), caller)
        if isinstance(result, TwodoorsError):
            raise result
        return result

    return handle


def _batch(model: type[M], use_case: UseCase[M]) -> Handler:
    async def handle(engine: Engine, document: object, caller: Caller, _: str) -> object:
        documents = _parse(_AnyRequests, document).requests
        room = (MAX_BATCH if caller.trusted else MAX_KEYLESS_BATCH) - len(documents)
        if room < 0:
            raise _batch_too_large()
        results: list[Any] = [None] * len(documents)
        valid: dict[int, M] = {}
        for position, each in enumerate(documents):
            try:
                request = _parse(model, each)
                further_slots = (vars(request).get("count") or 1) - 1
                if further_slots > room:
                    raise _batch_too_large()
                room -= further_slots
                valid[position] = request
            except TwodoorsError as error:
                results[position] = problem(error)
        requests = list(valid.values())
        for position, result in zip(valid, await use_case(engine.traffic, requests, caller), strict=True):
            results[position] = problem(result) if isinstance(result, TwodoorsError) else result
        return {"results": results}

    return handle


def _batch_too_large() -> InvalidError:
    return InvalidError(
        "batch_too_large",
        f"A batch holds at most {MAX_BATCH} items with a key and {MAX_KEYLESS_BATCH} without, counting "
        "each slot of a slate. Split it.",
    )


_CHOOSE = {"experiment": "checkout", "unit_id": "u-17"}
_REWARD = _CHOOSE | {"reward": 1}

ENDPOINTS = (
    Endpoint(
        "/choose", "Choose an arm", _single(ChooseRequest, Traffic.choose), ChooseRequest, Choice, _CHOOSE
    ),
    Endpoint(
        "/reward",
        "Reward a decision",
        _single(RewardRequest, Traffic.reward),
        RewardRequest,
        Receipt,
        _REWARD,
    ),
    Endpoint(
        "/expose",
        "Count a deferred decision",
        _single(ExposeRequest, Traffic.expose),
        ExposeRequest,
        Exposure,
        {"decision_id": "the decision_id of a choose with defer: true"},
    ),
    Endpoint(
        "/choose/batch",
        "Choose for many requests",
        _batch(ChooseRequest, Traffic.choose),
        Requests[ChooseRequest],
        Results[Choice],
        {"requests": [_CHOOSE]},
    ),
    Endpoint(
        "/reward/batch",
        "Send many rewards",
        _batch(RewardRequest, Traffic.reward),
        Requests[RewardRequest],
        Results[Receipt],
        {"requests": [_REWARD]},
    ),
)
