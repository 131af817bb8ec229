"""Who is asking."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

Role = Literal["admin", "server", "analyst", "metrics"]

_USER_AGENT_LENGTH = 512
# Only programs that say that they crawl or fetch previews. HTTP libraries are how servers call, and headless
# browsers are how teams test, so neither is here.
_CRAWLER = re.compile(
    r"(?<!cu)bot(?![a-z])|crawl|spider|slurp|archiver|scrapy|compatible;.{0,80}\+https?://|preview|facebookexternalhit"
    r"|meta-external|^whatsapp/|embedly|mediapartners-google|apis-google|feedfetcher|googleother"
    r"|google-(?:inspectiontool|read-aloud|site-verification)|lighthouse|pingdom|(?:chatgpt|claude|perplexity)-user"
)


@dataclass(frozen=True, slots=True)
class ApiKey:
    name: str
    role: Role


class Caller(NamedTuple):
    trusted: bool = False
    """Whether it holds a `server` or `admin` key."""
    user_agent: str = ""


def key_hash(secret: str) -> str:
    """Keys are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def is_crawler(user_agent: str) -> bool:
    return _declares_crawler(user_agent[:_USER_AGENT_LENGTH])


@lru_cache(maxsize=2048)
def _declares_crawler(user_agent: str) -> bool:
    return _CRAWLER.search(user_agent.lower()) is not None
