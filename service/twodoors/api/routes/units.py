"""Looking a unit up, and linking two of its ids."""

from datetime import datetime
from typing import Annotated

from fastapi import Body
from pydantic import BaseModel, Field

from twodoors.api.guard import TheEngine, allow, guarded_router
from twodoors.api.parameters import Key, RunNumber, UnitId
from twodoors.domain.fields import Identifier, Model, Payload
from twodoors.domain.time import as_datetime
from twodoors.errors import NotFoundError

router = guarded_router("Units")


class Assignment(BaseModel):
    experiment: str
    unit_id: str
    arm: str
    payload: Payload
    decision_id: str
    probability: float
    counted: bool
    decided_at: datetime


class Link(Model):
    source: Identifier = Field(alias="from", description="The earlier id, such as a guest's.")
    to: Identifier


class Conflict(BaseModel):
    experiment: str
    from_arm: str
    to_arm: str


class Linked(BaseModel):
    conflicts: list[Conflict] = Field(
        description="Where the two ids were shown different arms. Each keeps its own."
    )


@router.get("/experiments/{key}/units/{unit_id:path}", openapi_extra=allow("server"))
async def look_up_unit(key: Key, unit_id: UnitId, engine: TheEngine, run: RunNumber = None) -> Assignment:
    """The unit's decision, without enrolling it."""
    found, decision = await engine.units.look_up(key, unit_id, run)
    if decision is None:
        raise NotFoundError("not_enrolled", f'This unit has no decision in "{key}". POST /choose enrols it.')
    arm = found.spec.arms[decision.arm]
    return Assignment(
        experiment=key,
        unit_id=unit_id,
        arm=arm.key,
        payload=arm.payload,
        decision_id=decision.wire_id,
        probability=decision.probability,
        counted=decision.counted_at is not None,
        decided_at=as_datetime(decision.id),
    )


@router.post("/units/link", openapi_extra=allow("server"))
async def link_units(
    link: Annotated[Link, Body(examples=[{"from": "u-17", "to": "user-9"}])], engine: TheEngine
) -> Linked:
    """Make two ids one unit, so that signing in keeps the arm and a purchase credits the guest's decision."""
    return Linked(
        conflicts=[
            Conflict(
                experiment=run.spec.key, from_arm=run.arm_keys[source.arm], to_arm=run.arm_keys[target.arm]
            )
            for run, source, target in await engine.units.link(link.source, link.to)
        ]
    )
