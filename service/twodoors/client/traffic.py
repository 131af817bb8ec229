"""The calls that an application makes for its visitors."""

import logging
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Unpack

from twodoors.client.calls import OUTAGES, Call, as_error, is_problem
from twodoors.client.route import route
from twodoors.client.shapes import (
    Arm,
    Choice,
    ChooseOptions,
    ChooseRequest,
    Default,
    Exposure,
    Id,
    Receipt,
    RewardRequest,
    Slot,
)
from twodoors.errors import InvalidError, TwodoorsError

# Longer than the second within which the service falls back by itself, since it knows the winner.
CHOOSE_SECONDS = 1.5

_log = logging.getLogger("twodoors.client")


class TrafficRoutes:
    @route
    def choose(
        self,
        experiment: str,
        unit_id: Id | None = None,
        *,
        default: Default | None = None,
        timeout: float = CHOOSE_SECONDS,
        **options: Unpack[ChooseOptions],
    ) -> Call[Choice]:
        """An arm, within `timeout` seconds. `default` is served in an outage; a bad request still raises."""
        request = {"experiment": experiment, "unit_id": unit_id, **options}
        call: Call[Choice] = Call("POST", "/choose", request, timeout=timeout)
        if default is not None:
            arms = _arms(default)
            call.in_outage = lambda error: _fallback(request, arms, error)
        return call

    @route
    def choose_batch(
        self, requests: Sequence[ChooseRequest], *, timeout: float = CHOOSE_SECONDS
    ) -> Call[list[Choice | TwodoorsError]]:
        """A choice or an error for each request, in order. Each may have its own `default`."""
        defaults = [None if (each := request.get("default")) is None else _arms(each) for request in requests]

        def with_defaults(results: Sequence[Choice | TwodoorsError]) -> list[Choice | TwodoorsError]:
            return [
                _fallback(request, arms, result) if arms and isinstance(result, OUTAGES) else result
                for request, arms, result in zip(requests, defaults, results, strict=True)
            ]

        bodies = [{name: value for name, value in each.items() if name != "default"} for each in requests]
        return Call(
            "POST",
            "/choose/batch",
            {"requests": bodies},
            read=lambda answer: with_defaults(_results(answer)),
            timeout=timeout,
            in_outage=(lambda error: with_defaults([error] * len(requests))) if any(defaults) else None,
        )

    @route
    def expose(self, decision_id: str, *, timeout: float | None = None) -> Call[Exposure]:
        """Count a deferred decision, once however often this is called."""
        return Call("POST", "/expose", {"decision_id": decision_id}, timeout=timeout, repeatable=True)

    @route
    def reward(
        self,
        decision_id: str | None = None,
        reward: float | Decimal = 1,
        *,
        unit_id: Id | None = None,
        experiment: str | None = None,
        goal: str | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> Call[Receipt]:
        """Credit a decision, or a unit in an experiment or for a goal.

        It is tried again in an outage only if it has a `decision_id` or an `event_id`.
        """
        request = RewardRequest(
            decision_id=decision_id,
            reward=reward,
            unit_id=unit_id,
            experiment=experiment,
            goal=goal,
            event_id=event_id,
        )
        return Call("POST", "/reward", request, timeout=timeout, repeatable=_is_repeatable(request))

    @route
    def reward_batch(
        self, requests: Sequence[RewardRequest], *, timeout: float | None = None
    ) -> Call[list[Receipt | TwodoorsError]]:
        """A receipt or an error for each request, in order."""
        return Call(
            "POST",
            "/reward/batch",
            {"requests": requests},
            read=_results,
            timeout=timeout,
            repeatable=all(map(_is_repeatable, requests)),
        )


def _is_repeatable(request: RewardRequest) -> bool:
    """By unit alone, a second try could credit a decision that was made after the first."""
    return request.get("decision_id") is not None or request.get("event_id") is not None


def _results(answer: Mapping[str, Any]) -> list[Any]:
    return [as_error(result) if is_problem(result) else result for result in answer["results"]]


def _arms(default: Default) -> list[Arm]:
    """Checked on every call, so that an outage is not the first time that a mistake shows."""
    listed = default if isinstance(default, list | tuple) else [default]
    arms: list[Any] = [{"key": arm} if isinstance(arm, str) else arm for arm in listed]
    if not arms or not all(isinstance(arm, Mapping) and "key" in arm for arm in arms):
        raise InvalidError(
            "invalid_default", 'A default is an arm\'s key, {"key": …, "payload": …}, or a list of those.'
        )
    return arms


def _fallback(request: Mapping[str, Any], arms: Sequence[Arm], error: TwodoorsError) -> Choice:
    _log.warning('Serving the default for "%s". %s', request["experiment"], error)
    choice = Choice(
        experiment=request["experiment"],
        arm=arms[0]["key"],
        payload=arms[0].get("payload"),
        decision_id=None,
        probability=None,
        reason="fallback",
        # The service may have committed a request whose answer never came.
        counted=False if error.code == "cannot_connect" or request.get("defer") else None,
    )
    if count := request.get("count"):
        choice["items"] = [
            Slot(arm=arm["key"], payload=arm.get("payload"), decision_id=None, probability=None, slot=slot)
            for slot, arm in enumerate(arms[:count], 1)
        ]
    return choice
