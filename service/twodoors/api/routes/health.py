"""Probes and metrics, for whatever supervises the service."""

from typing import Literal

from fastapi import Request
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel

from twodoors.api.guard import PUBLIC, TheEngine, allow, guarded_router
from twodoors.errors import UnavailableError

router = guarded_router("Operations")
_READY_SECONDS = 0.9


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.head("/healthz", openapi_extra=PUBLIC, include_in_schema=False)
@router.get("/healthz", openapi_extra=PUBLIC)
async def liveness() -> Health:
    return Health()


@router.head("/readyz", openapi_extra=PUBLIC, include_in_schema=False)
@router.get("/readyz", openapi_extra=PUBLIC)
async def readiness(request: Request, engine: TheEngine) -> Health:
    """503 while the database does not answer, and once the service has been told to stop."""
    if request.state.draining:
        raise UnavailableError("draining", "This replica is stopping. Send requests to another.")
    async with engine.catalogs.read(_READY_SECONDS):
        return Health()


@router.get("/metrics", openapi_extra=allow("metrics"), response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    """Prometheus text, for all the workers of this replica."""
    return PlainTextResponse(generate_latest(request.state.metrics), media_type="text/plain; version=0.0.4")
