"""OpenFeature's remote evaluation protocol, which has its own shapes for answers and errors."""

import json
from typing import Any, Literal, NotRequired

from fastapi import Response
from pydantic import BaseModel
from typing_extensions import TypedDict

from twodoors.api.bodies import require_shallow
from twodoors.api.problems import problem, problem_response
from twodoors.api.public import Endpoint
from twodoors.domain.callers import Caller
from twodoors.domain.choices import Choice, ChooseRequest, Reason
from twodoors.domain.fields import parse
from twodoors.engine.engine import Engine
from twodoors.engine.serving.offers import offer_all, previewing
from twodoors.errors import InvalidError, TwodoorsError

FlagReason = Literal["SPLIT", "STATIC", "TARGETING_MATCH", "UNKNOWN"]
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
_PREVIEW = "twodoors."
_ERROR_CODES = {
    "unknown_experiment": "FLAG_NOT_FOUND",
    "malformed_json": "PARSE_ERROR",
    "missing_targeting_key": "TARGETING_KEY_MISSING",
}


class EvaluationRequest(BaseModel):
    """`targetingKey` is the unit and `user_agent` its browser. `twodoors.KEY` previews an arm of that
    experiment. Other scalars are the decision's context."""

    context: dict[str, Any] | None = None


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
    template, previews = _request(document, key, defer=False)
    request = previewing(template, key, previews) if previews else template
    [result] = await engine.traffic.choose([request], caller)
    if isinstance(result, TwodoorsError):
        raise result
    return _evaluation(result, ("decision_id", "probability", "reason", "counted"))


async def _evaluate_all(engine: Engine, document: object, caller: Caller, _: str) -> Evaluations:
    """Defers, because web providers fetch every flag whether or not the page shows it."""
    offers = await offer_all(engine, *_request(document, "any", defer=True), caller)
    return Evaluations(
        flags=[
            _failure(offer, key) if isinstance(offer, TwodoorsError) else _evaluation(offer, _steady(offer))
            for key, offer in offers.items()
        ]
    )


def _steady(choice: Choice) -> tuple[str, ...]:
    """The facts that stay the same from poll to poll. Providers take any difference for a changed flag."""
    return ("decision_id", "probability") if choice["decision_id"] else ("reason",)


def _request(document: object, key: str, *, defer: bool) -> tuple[ChooseRequest, dict[str, object]]:
    """The request, and the arm to preview for each experiment that has one."""
    require_shallow(document)
    context = dict(parse(EvaluationRequest, document).context or {})
    unit_id = context.pop("targetingKey", None)
    if unit_id in (None, ""):
        raise InvalidError("missing_targeting_key", "Set targetingKey in the context to the visitor's id.")
    request = {"experiment": key, "unit_id": unit_id, "user_agent": context.pop("user_agent", None)}
    previews = {
        name.removeprefix(_PREVIEW): context.pop(name) for name in list(context) if name.startswith(_PREVIEW)
    }
    scalars = {name: value for name, value in context.items() if not isinstance(value, dict | list)}
    return parse(ChooseRequest, request | {"context": scalars, "defer": defer}), previews


def _evaluation(choice: Choice, facts: tuple[str, ...]) -> Evaluation:
    return Evaluation(
        key=choice["experiment"],
        value=choice["arm"] if choice["payload"] is None else choice["payload"],
        variant=choice["arm"],
        reason=_REASONS[choice["reason"]],
        metadata={name: value for name in facts if isinstance(value := choice.get(name), str | bool | float)},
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
        tagged=True,
    ),
)
