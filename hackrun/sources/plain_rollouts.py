"""A table that is taken for rollouts, whatever it looks like: hackrun's own export, or by `--format rollouts`."""

from pathlib import Path

from hackrun.sources import any_table, exported, home_made
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.store.log import ReadReport

FORMAT = "rollouts"


def logs_in(folder: Path) -> list[Found]:
    return []


def recognise(log: LogFiles) -> bool:
    return exported.is_export(log.first_objects)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    return any_table.read_rollouts(home_made.table_of(log, options, report), options, report)
