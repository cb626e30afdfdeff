"""`--format metrics`: a table that is taken for each step's averages, whatever it looks like."""

from pathlib import Path

from hackrun.sources import any_table, home_made
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.store.log import ReadReport

FORMAT = "metrics"


def logs_in(folder: Path) -> list[Found]:
    return []


def recognise(log: LogFiles) -> bool:
    """Unasked, `home_made` decides what a table's rows are."""
    return False


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    return any_table.read_averages(home_made.table_of(log, options, report), options, report)
