"""Stream an experiment's own log from the service."""

from collections.abc import Iterable, Iterator
from itertools import chain
from urllib.parse import quote

import httpx

from twodoors.errors import InvalidError, UnavailableError
from twodoors.evaluation.log import Log
from twodoors.evaluation.reading import Layout, read_rows
from twodoors.tabular import read_lines


def read_export(url: str, key: str | None, experiment: str, run: int | None, layout: Layout) -> Log:
    address = f"{url.rstrip('/')}/experiments/{quote(experiment, safe='')}/export"
    query = {"format": "jsonl"} | ({} if run is None else {"run": str(run)})
    if key and not (key.isascii() and key.isprintable()):
        raise InvalidError("bad_key", "TWODOORS_API_KEY holds characters that no key has. Copy it again.")
    headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
    try:
        with httpx.stream("GET", address, params=query, headers=headers, timeout=60) as response:
            if response.status_code != httpx.codes.OK:
                raise InvalidError("export_refused", _refusal(response))
            lines = _lines(response.iter_text())
            first = next(lines, None)
            if first is None:
                return read_rows([], layout)
            rows = read_lines(chain([first], lines), "The export", layout.required(), layout.optional())
            return read_rows(rows, layout)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        remedy = "Check TWODOORS_URL, and that the service is running."
        raise UnavailableError("export_failed", f"Could not read the whole log: {error}. {remedy}") from None


def _lines(chunks: Iterable[str]) -> Iterator[str]:
    # httpx's iter_lines also breaks at U+2028 and its kin, which a unit id or a context may hold.
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split("\n")
        yield from lines
    if rest:
        yield rest


def _refusal(response: httpx.Response) -> str:
    if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        return "The service refused the key. Set TWODOORS_API_KEY to an analyst or admin key."
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        response.read()
        return str(response.json().get("detail"))
    return f"The export answered with status {response.status_code}. Check TWODOORS_URL."
