"""OpenFeature's remote evaluation protocol, which has its own shapes for answers and errors."""

import json
from typing import Any, Literal, NotRequired

from fastapi import Response
from pydantic import BaseModel
from typing_extensions import TypedDict

from twodoors.api.bodies import require_shallow
from twodoors.api.problems import problem, problem_response
from twodoors.api.public import MAX_BATCH, Endpoint
from twodoors.domain.callers import Caller
from twodoors.domain.choices import Choice, ChooseRequest, Reason
from twodoors.domain.fields import parse
from twodoors.engine.engine import Engine
from twodoors.errors import InvalidError, TwodoorsError

FlagReason = Literal["SPLIT", "STATIC", "DISABLED", "TARGETING_MATCH", "UNKNOWN"]
_REASONS: dict[Reason, FlagReason] = {
    "assigned": "SPLIT",
    "sticky": "SPLIT",
    "forced": "TARGETING_MATCH",
    "bot": "TARGETING_MATCH",
    "holdout": "TARGETING_MATCH",
    "unavailable": "TARGETING_MATCH",
    "paused": "STATIC",
    "concluded": "STATIC",
    "fallback": "UNKNOWN",
}
_ERROR_CODES = {
    "unknown_experiment": "FLAG_NOT_FOUND",
    "malformed_json": "PARSE_ERROR",
    "missing_targeting_key": "TARGETING_KEY_MISSING",
}


class EvaluationRequest(BaseModel):
    """`targetingKey` is the unit. The context's other scalar fields are stored with the decision."""

    context: dict[str, Any] = {}


class Evaluation(TypedDict):
    key: str
    value: Any
    variant: str
    reason: FlagReason
    metadata: dict[str, str | bool | float]


class EvaluationFailure(TypedDict):
    key: NotRequired[str]
    errorCode: str
    errorDetails: str


class Evaluations(TypedDict):
    flags: list[Evaluation | EvaluationFailure]


async def _evaluate(engine: Engine, document: object, caller: Caller, key: str) -> Evaluation:
    [result] = await engine.traffic.choose([_request(document, key, defer=False)], caller)
    if isinstance(result, TwodoorsError):
        raise result
    return _evaluation(result)


async def _evaluate_all(engine: Engine, document: object, caller: Caller, _: str) -> Evaluations:
    """Defers, because web providers fetch every flag whether or not the page shows it."""
    template = _request(document, "any", defer=True)
    runs = engine.catalogs.catalog.current
    keys = [key for key, run in runs.items() if caller.trusted or run.spec.listed]
    flags: list[Evaluation | EvaluationFailure] = []
    for start in range(0, len(keys), MAX_BATCH):
        requests = [
            template.model_copy(update={"experiment": key}) for key in keys[start : start + MAX_BATCH]
        ]
        for request, result in zip(requests, await engine.traffic.choose(requests, caller), strict=True):
            if isinstance(result, TwodoorsError):
                flags.append(_failure(result, request.experiment))
            else:
                flags.append(_evaluation(result))
    return Evaluations(flags=flags)


def _request(document: object, key: str, *, defer: bool) -> ChooseRequest:
    require_shallow(document)
    context = dict(parse(EvaluationRequest, document).context)
    unit_id = context.pop("targetingKey", None)
    if unit_id in (None, ""):
        raise InvalidError("missing_targeting_key", "Set targetingKey in the context to the visitor's id.")
    scalars = {name: value for name, value in context.items() if not isinstance(value, dict | list)}
    return parse(ChooseRequest, {"experiment": key, "unit_id": unit_id, "context": scalars, "defer": defer})


def _evaluation(choice: Choice) -> Evaluation:
    facts = {name: choice.get(name) for name in ("decision_id", "probability", "reason", "counted")}
    return Evaluation(
        key=choice["experiment"],
        value=choice["arm"] if choice["payload"] is None else choice["payload"],
        variant=choice["arm"],
        reason=_REASONS[choice["reason"]],
        metadata={name: value for name, value in facts.items() if isinstance(value, str | bool | float)},
    )


def _failure(error: TwodoorsError, key: str) -> EvaluationFailure:
    code = _ERROR_CODES.get(error.code, "INVALID_CONTEXT" if isinstance(error, InvalidError) else "GENERAL")
    failure = EvaluationFailure(errorCode=code, errorDetails=problem(error)["detail"])
    if key:
        failure["key"] = key
    return failure


def _refuse(error: TwodoorsError, key: str) -> Response:
    headers = {
        name: value for name, value in problem_response(error).headers.items() if "content" not in name
    }
    status = 400 if isinstance(error, InvalidError) else error.status
    return Response(json.dumps(_failure(error, key)), status, headers, "application/json")


_EXAMPLE = {"context": {"targetingKey": "u-17"}}

ENDPOINTS = (
    Endpoint(
        "/ofrep/v1/evaluate/flags/{key}",
        "Evaluate one experiment as a flag, and count it",
        _evaluate,
        EvaluationRequest,
        Evaluation,
        _EXAMPLE,
        _refuse,
        EvaluationFailure,
    ),
    Endpoint(
        "/ofrep/v1/evaluate/flags",
        "Evaluate every listed experiment, without counting",
        _evaluate_all,
        EvaluationRequest,
        Evaluations,
        _EXAMPLE,
        _refuse,
        EvaluationFailure,
    ),
)
