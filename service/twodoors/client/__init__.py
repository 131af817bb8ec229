"""The Python client, and the browser script beside it. Nothing here imports the server."""

from twodoors.client.clients import AsyncClient, Client
from twodoors.client.shapes import Choice, ChooseRequest, Experiment, Receipt, RewardRequest, Stats

__all__ = [
    "AsyncClient",
    "Choice",
    "ChooseRequest",
    "Client",
    "Experiment",
    "Receipt",
    "RewardRequest",
    "Stats",
]
