"""The database schema's Alembic migrations."""
