"""A stand-in for a payment provider. Like real ones, it signs its webhooks and may deliver one twice."""

import hmac
import json
import secrets

import httpx
from starlette.types import ASGIApp

_SECRET = secrets.token_bytes()


def signature(body: bytes) -> str:
    return hmac.new(_SECRET, body, "sha256").hexdigest()


async def charge(shop: ASGIApp, order_id: str, amount: float, metadata: dict[str, str]) -> None:
    """Take the money and tell the shop, handing back the metadata that it sent."""
    body = json.dumps({"order_id": order_id, "amount": amount, "metadata": metadata}).encode()
    async with httpx.AsyncClient(transport=httpx.ASGITransport(shop), base_url="http://shop") as provider:
        for _ in range(2):
            await provider.post("/webhooks/payment", content=body, headers={"signature": signature(body)})
