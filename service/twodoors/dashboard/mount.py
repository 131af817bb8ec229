"""Adding the dashboard to the application."""

from fastapi import FastAPI


def add_dashboard(app: FastAPI) -> None:
    pass
