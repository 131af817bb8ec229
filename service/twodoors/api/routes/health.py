"""Probes for whatever supervises the service."""

from typing import Literal

from pydantic import BaseModel

from twodoors.api.guard import PUBLIC, TheEngine, guarded_router

router = guarded_router("Operations")
_READY_SECONDS = 0.9


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz", openapi_extra=PUBLIC)
async def liveness() -> Health:
    return Health()


@router.get("/readyz", openapi_extra=PUBLIC)
async def readiness(engine: TheEngine) -> Health:
    """503 while the database does not answer."""
    async with engine.catalogs.read(_READY_SECONDS):
        return Health()
