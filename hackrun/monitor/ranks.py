"""The processes that train together. Every rank must make the same calls here, in the same order."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Ranks(NamedTuple):
    """This process is number `own` of `total`."""

    own: int = 0
    total: int = 1

    @property
    def is_main(self) -> bool:
        return self.own == 0

    def gather(self, value: T) -> list[T]:
        """Each rank's value, in the order of the ranks."""
        if self.total == 1:
            return [value]
        from accelerate.utils import gather_object

        return list(gather_object([value]))

    def from_main(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        return self.gather(value)[0]

    def share(self, items: Sequence[T]) -> tuple[list[T], int]:
        """This rank's part, and how much of it is real.

        Sharded models work in lockstep, so every part is padded to one length with items from the start.
        """
        size = math.ceil(len(items) / self.total)
        first = self.own * size
        part = [items[index % len(items)] for index in range(first, first + size)]
        return part, max(0, min(size, len(items) - first))
