"""Reads a table as what its rows are: completions that TRL or ms-swift logged, rollouts, or averages."""

import itertools

from hackrun.records import Row
from hackrun.sources import completions, metrics, rollouts, runs
from hackrun.sources.source import Events, ReadOptions, Unsettled
from hackrun.sources.table import Rows, Table
from hackrun.store.log import ReadReport
from hackrun.store.tables import find_column

_NAME_COLUMNS = ("tag", "metric", "metric_name", "key", "name")


def read(table: Table, options: ReadOptions, report: ReadReport) -> Events:
    """The events of a table that could be any of the three."""
    _require_rows(table)
    if completions.fits(table):
        return completions.read(table, options, report)
    if _name_column(table) is None and rollouts.holds_rollouts(table):
        return read_rollouts(table, options, report)
    return read_averages(table, options, report)


def read_rollouts(table: Table, options: ReadOptions, report: ReadReport) -> Events:
    """The events of a table with a row for each rollout."""
    _require_rows(table)
    return rollouts.read(runs.one_run(table, options, report, of_averages=False), options, report)


def read_averages(table: Table, options: ReadOptions, report: ReadReport) -> Events:
    """The events of a table with a row or more for each step."""
    _require_rows(table)
    if name := _name_column(table):
        value = str(find_column("value", table.names))
        table = table.changed(lambda rows: _widened(rows, name, value))
    return metrics.read(runs.one_run(table, options, report, of_averages=True), options, report)


def _require_rows(table: Table) -> None:
    if not table.first_rows:
        what = table.title or "a table"
        raise Unsettled(f"No row of {table.log.path} can be read as {what}.", may_pass=True)


def _name_column(table: Table) -> str | None:
    """The column of names in a long table, in which each row has one metric's name and its value."""
    if not find_column("value", table.names):
        return None
    found = (find_column(name, table.names) for name in _NAME_COLUMNS)
    return next(filter(None, found), None)


def _widened(rows: Rows, name: str, value: str) -> Rows:
    def wide(row: Row) -> Row:
        others = ((column, cell) for column, cell in row.items() if column not in (name, value))
        return dict(itertools.chain(others, [(str(row.get(name)), row.get(value))]))

    return (row and wide(row) for row in rows)
