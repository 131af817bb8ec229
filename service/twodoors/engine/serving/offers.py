"""Offering a unit every experiment at once, again and again, as OpenFeature's web providers ask."""

import json
from collections.abc import Mapping

from twodoors.domain import choices
from twodoors.domain.callers import Caller
from twodoors.domain.choices import Choice, ChooseRequest
from twodoors.domain.decisions import traffic_position
from twodoors.domain.fields import parse
from twodoors.domain.runs import Run
from twodoors.engine.engine import Engine
from twodoors.errors import TwodoorsError, UnavailableError
from twodoors.store import decisions, links
from twodoors.store.database import Connection

# With the writer's patience, this keeps an answer within a second.
_READ_SECONDS = 0.15
_AT_ONCE = 1000


async def offer_all(
    engine: Engine, template: ChooseRequest, previews: Mapping[str, object], caller: Caller
) -> dict[str, Choice | TwodoorsError]:
    """A deferred choice in each experiment that the caller may see, in the order of their keys.

    One that is not sticky offers the same decision until it is shown, so that polling adds no rows.
    """
    offers: dict[str, Choice | TwodoorsError] = {}
    try:
        async with engine.catalogs.read(_READ_SECONDS) as (connection, catalog):
            runs = [run for run in _visible(catalog.current, caller) if not previews.get(run.spec.key)]
            offers |= await _standing(connection, runs, template, caller)
    except UnavailableError:
        catalog = engine.catalogs.catalog
    keys = [run.spec.key for run in _visible(catalog.current, caller) if run.spec.key not in offers]
    for start in range(0, len(keys), _AT_ONCE):
        some = keys[start : start + _AT_ONCE]
        requests = [previewing(template, key, previews) for key in some]
        offers.update(zip(some, await engine.traffic.choose(requests, caller), strict=True))
    return dict(sorted(offers.items()))


def previewing(template: ChooseRequest, key: str, previews: Mapping[str, object]) -> ChooseRequest:
    """The request for this experiment, forced if it is being previewed."""
    arm = previews.get(key)
    if arm:
        return parse(ChooseRequest, template.model_dump() | {"experiment": key, "force": arm})
    return template.model_copy(update={"experiment": key})


def _visible(runs: Mapping[str, Run], caller: Caller) -> list[Run]:
    return [run for run in runs.values() if caller.trusted or run.spec.listed]


async def _standing(
    connection: Connection, runs: list[Run], request: ChooseRequest, caller: Caller
) -> dict[str, Choice]:
    """Earlier offers that have not been shown, and that the same request could still be given."""
    repeating = {
        run.id: run for run in runs if not run.spec.sticky and not choices.is_overridden(run, request, caller)
    }
    if not repeating or request.unit_id is None:
        return {}
    person = (await links.people(connection, [request.unit_id])).first_id(request.unit_id)
    standing = {}
    for decision in await decisions.unshown(connection, [(run_id, request.unit_id) for run_id in repeating]):
        run = repeating[decision.run_id]
        if (
            not run.spec.arms[decision.arm].retired
            and json.loads(decision.context or "{}") == (request.context or {})
            and traffic_position(run.spec.key, person) < run.spec.traffic
        ):
            standing[run.spec.key] = choices.recorded(run, request, "assigned", (decision,))
    return standing
