"""A log as rows by column name, whatever form they had. Most sources end by making one."""

import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hackrun.records import Row
from hackrun.sources.log_files import HEAD_ROWS, LogFiles, column_names

Rows = Iterable[Row | None]  # None stands for a row that cannot be read


@dataclass
class Table:
    """A log's rows, which `parse` gives afresh for each pass over the log.

    `title` finishes "Read PATH as ...", unless it is empty.
    """

    title: str
    log: LogFiles
    parse: Callable[[LogFiles], Rows]
    is_printed: bool = False  # its rows were picked out of free text, which also has numbers that are no metrics
    is_as_written: bool = False  # each row is a line of the file, unchanged

    @functools.cached_property
    def first_rows(self) -> list[Row]:
        """Those of the first rows that can be read."""
        return list(filter(None, itertools.islice(self.parse(self.log), HEAD_ROWS)))

    @functools.cached_property
    def names(self) -> list[str]:
        """Their columns."""
        return column_names(self.first_rows)

    def changed(self, change: Callable[[Rows], Rows]) -> "Table":
        """The same table, with its rows put through `change` at each pass."""
        return Table(self.title, self.log, lambda log: change(self.parse(log)), self.is_printed)
