"""Making, listing and revoking API keys."""

from datetime import datetime
from typing import Annotated

from fastapi import Body, Path
from pydantic import BaseModel, Field

from twodoors.api.guard import TheEngine, guarded_router
from twodoors.domain.callers import Role
from twodoors.domain.time import as_datetime
from twodoors.engine.keys import KeyRequest
from twodoors.store.keys import KeyRecord

router = guarded_router("Keys")


class KeyFacts(BaseModel):
    id: int
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyFacts):
    key: str = Field(description="The secret. It is shown only here, since only its hash is stored.")


class KeyList(BaseModel):
    keys: list[KeyFacts]


def _facts(key: KeyRecord) -> KeyFacts:
    return KeyFacts(
        id=key.id,
        name=key.name,
        role=key.role,
        created_at=as_datetime(key.created_at),
        revoked_at=None if key.revoked_at is None else as_datetime(key.revoked_at),
    )


@router.post("/keys", status_code=201)
async def create_key(
    request: Annotated[KeyRequest, Body(examples=[{"role": "server", "name": "shop backend"}])],
    engine: TheEngine,
) -> NewKey:
    """It works at once, on every replica."""
    key, secret = await engine.keys.issue(request)
    return NewKey(**vars(_facts(key)), key=secret)


@router.get("/keys")
async def list_keys(engine: TheEngine) -> KeyList:
    """Oldest first, revoked ones included. `TWODOORS_ADMIN_KEY` is not among them."""
    return KeyList(keys=[_facts(key) for key in await engine.keys.ever_made()])


@router.delete("/keys/{id}", status_code=204)
async def revoke_key(
    key_id: Annotated[int, Path(alias="id", description="From GET /keys.")], engine: TheEngine
) -> None:
    """Every replica refuses it within a second."""
    await engine.keys.revoke(key_id)
