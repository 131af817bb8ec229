"""An experiment's own log, read as its JSON Lines export arrives."""

from collections.abc import Iterable, Iterator
from itertools import chain

from twodoors.evaluation.log import Log
from twodoors.evaluation.reading import Layout, read_rows
from twodoors.tabular import read_lines


def read_export(pieces: Iterable[bytes], layout: Layout) -> Log:
    lines = _lines(pieces)
    first = next(lines, None)
    if first is None:
        return read_rows([], layout)
    return read_rows(
        read_lines(chain([first], lines), "The export", layout.required(), layout.optional()), layout
    )


def _lines(pieces: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from map(bytes.decode, lines)
    if rest:
        yield rest.decode()
