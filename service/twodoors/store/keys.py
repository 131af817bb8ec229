"""API keys, of which only hashes are kept."""

from typing import NamedTuple

from twodoors.domain.callers import ApiKey, Role
from twodoors.store.database import Connection


class KeyRecord(NamedTuple):
    id: int
    name: str
    role: Role
    created_at: int
    revoked_at: int | None = None


async def add(connection: Connection, key: KeyRecord, digest: str) -> None:
    await connection.execute(
        "INSERT INTO api_keys (id, name, role, created_at, revoked_at, hash) VALUES ($1, $2, $3, $4, $5, $6)",
        *key,
        digest,
    )


async def revoke(connection: Connection, key_id: int, now: int) -> bool:
    """Whether the key exists. A second revocation keeps the time of the first."""
    return bool(
        await connection.execute(
            "UPDATE api_keys SET revoked_at = coalesce(revoked_at, $2) WHERE id = $1 RETURNING id",
            key_id,
            now,
        )
    )


async def ever_made(connection: Connection) -> list[KeyRecord]:
    rows = await connection.fetch("SELECT id, name, role, created_at, revoked_at FROM api_keys ORDER BY id")
    return [KeyRecord(*row) for row in rows]


async def valid(connection: Connection) -> dict[str, ApiKey]:
    """The keys in force, by hash. Each name ends in its key's id, since two keys may share one."""
    rows = await connection.fetch("SELECT hash, id, name, role FROM api_keys WHERE revoked_at IS NULL")
    return {digest: ApiKey(f"{name} #{key_id}", role) for digest, key_id, name, role in rows}
