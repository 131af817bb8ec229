"""Bringing a database's schema up to date, and checking that it is."""

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from twodoors.errors import ConflictError, UnavailableError
from twodoors.store.database import Database


async def upgrade(database: Database) -> None:
    await database.change_schema(_upgrade)


async def require_current(database: Database) -> None:
    """For commands that must neither create a database nor change its schema."""
    try:
        async with database.read(limit=10) as connection:
            [(revision,)] = await connection.fetch("SELECT version_num FROM alembic_version")
    except UnavailableError as error:
        raise UnavailableError(
            error.code,
            f"{error.detail.removesuffix(' Try again.')} Check TWODOORS_DATABASE_URL; "
            "`twodoors serve` or `twodoors db upgrade` creates a database.",
        ) from error
    if revision != _scripts(revision).get_current_head():
        raise ConflictError("old_schema", "The database's schema is out of date. Run `twodoors db upgrade`.")


def _upgrade(connection: sqlalchemy.Connection) -> None:
    _scripts(MigrationContext.configure(connection).get_current_revision())
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def _scripts(revision: str | None) -> ScriptDirectory:
    """The migrations, provided that they include the database's revision."""
    scripts = ScriptDirectory.from_config(_config())
    if revision is not None and all(script.revision != revision for script in scripts.walk_revisions()):
        raise ConflictError(
            "newer_schema",
            f"The database's schema ({revision}) is newer than this program. Upgrade twodoors.",
        )
    return scripts


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "twodoors_migrations:.")
    return config
