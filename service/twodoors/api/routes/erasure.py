"""Erasing a person."""

from pydantic import BaseModel, Field

from twodoors.api.guard import TheEngine, guarded_router
from twodoors.api.parameters import UnitId
from twodoors.engine.upkeep.erasing import erase

router = guarded_router("Units")


class Erasure(BaseModel):
    ids: int = Field(description="The id that was named, and those linked to it. 0 if it is unknown.")
    decisions: int = Field(description="How many decisions were theirs, in all experiments and runs.")


@router.delete("/units/{unit_id:path}")
async def erase_unit(unit_id: UnitId, engine: TheEngine) -> Erasure:
    """Remove a person's ids, links, contexts and event ids, and leave every total as it is.

    Their decisions take no more rewards. It is safe to repeat, and an id that is unknown is no error.
    """
    return Erasure(**(await erase(engine.database, unit_id))._asdict())
