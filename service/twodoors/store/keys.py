"""API keys, of which only hashes are kept."""

from twodoors.domain.callers import ApiKey, Role
from twodoors.store.database import Connection


async def add(connection: Connection, key_id: int, name: str, role: Role, digest: str, now: int) -> None:
    await connection.execute(
        "INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, NULL)", key_id, name, role, digest, now
    )


async def any_made(connection: Connection) -> bool:
    return bool(await connection.fetch("SELECT 1 FROM api_keys LIMIT 1"))


async def valid(connection: Connection) -> dict[str, ApiKey]:
    """The keys in force, by hash."""
    rows = await connection.fetch("SELECT hash, name, role FROM api_keys WHERE revoked_at IS NULL")
    return {digest: ApiKey(name, role) for digest, name, role in rows}
