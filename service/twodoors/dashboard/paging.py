"""Long lists, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

PAGE_SIZE = 25
T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    first: int
    last: int
    total: int


def page_of(items: Sequence[T], number: int | None) -> Page[T]:
    """The page with this number, or the nearest one that exists."""
    number = max(min(number or 1, -(-len(items) // PAGE_SIZE)), 1)
    skipped = (number - 1) * PAGE_SIZE
    shown = items[skipped : skipped + PAGE_SIZE]
    return Page(shown, number, skipped + 1, skipped + len(shown), len(items))
