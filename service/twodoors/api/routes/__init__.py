"""The routes that FastAPI serves. Each module has a `router`."""
