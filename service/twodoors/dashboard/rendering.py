"""The templates, and the filters with which they spell numbers and times."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from twodoors.api.problems import problem
from twodoors.dashboard import figures
from twodoors.domain.time import as_datetime

ASSETS = Path(__file__).parent / "assets"


@cache
def _asset(name: str) -> str:
    """An address that changes with the file, so that no browser keeps an old one."""
    return f"assets/{name}?v={hashlib.sha256((ASSETS / name).read_bytes()).hexdigest()[:10]}"


def _moment(microseconds: int, zone: ZoneInfo) -> str:
    moment = as_datetime(microseconds).astimezone(zone)
    return f"{moment.day} {moment:%b %Y, %H:%M}"


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals.update(
    asset=_asset, problem=problem, units=figures.UNITS, has_parquet=find_spec("pyarrow") is not None
)
templates.filters.update(
    count="{:,}".format,
    share=figures.share,
    lift=figures.lift,
    span=figures.span,
    moment=_moment,
)
