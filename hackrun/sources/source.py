"""What every format of log provides, and what a user may ask of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from hackrun.records import Event
from hackrun.sources.log_files import LogFiles
from hackrun.store.files import Progress
from hackrun.store.log import ReadReport


@dataclass(frozen=True)
class ReadOptions:
    """`proxy` and `gold` name columns of another trainer's log. The name `none` leaves gold out."""

    proxy: str | None = None
    gold: str | None = None
    progress: Progress | None = None


class Source(Protocol):
    """One format of log. A module with these two functions is one; `formats.py` lists them."""

    def recognise(self, log: LogFiles, options: ReadOptions) -> bool:
        """Whether the log is in this format, given that it is in none that is listed earlier."""

    def read(self, log: LogFiles, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
        """The log's events in file order. `report` is complete once they have all been taken."""
