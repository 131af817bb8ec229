"""Users' text, lined up for a terminal."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def printable(text: str) -> str:
    """An arm's name must not be able to move the cursor or start a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
