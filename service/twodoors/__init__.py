"""A/B tests and recommendations that learn while they run."""

from typing import TYPE_CHECKING

from twodoors.errors import TwodoorsError

if TYPE_CHECKING:
    from twodoors.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client", "TwodoorsError"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # On first use, because every command and worker imports this module and few of them need httpx.
        if name in __all__:
            from twodoors import client

            return getattr(client, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
