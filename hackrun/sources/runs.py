"""Takes one run out of a table that holds several, in columns of their own or under a column such as `run`."""

import functools
from dataclasses import dataclass

from hackrun.records import Row
from hackrun.sources import exported, metric_names
from hackrun.sources.metric_names import short_name
from hackrun.sources.source import ReadOptions, choose_run
from hackrun.sources.table import Rows, Table
from hackrun.store.log import ReadReport
from hackrun.store.tables import plain_name, step_number

_WANDB_SEPARATOR = " - "  # between a run's name and its metric
_RUN_COLUMNS = ("run", "run_name", "run_id", "experiment", "experiment_name", "exp", "exp_name")
# In a table of averages these tell runs apart too. Beside a rollout, they may describe its prompt.
_SETTING_COLUMNS = (
    *("seed", "model", "model_name", "method", "algo", "algorithm", "condition", "arm", "variant", "config", "trial"),
    *("name", "label", "setting", "beta"),
)
_MOST_RUNS = 1000  # a column with more values is not one of runs


@dataclass
class _Span:
    """The steps that one run's rows cover. They are counted where the table has none."""

    first: int
    last: int
    rows: int = 0


def one_run(table: Table, options: ReadOptions, report: ReadReport, of_averages: bool) -> Table:
    """The table's one run, or the one that --run names. Raises Unsettled if the user must choose."""
    if exported.is_export(table.first_rows):
        return table
    prefixes = list(dict.fromkeys(filter(None, map(_prefix, filter(_could_be_a_score, table.names)))))
    if of_averages and len(prefixes) > 1:
        chosen = choose_run(prefixes, table.log, options, report)
        return table.changed(lambda rows: (row and _columns_of(chosen, row) for row in rows))

    usual = (*_RUN_COLUMNS, *_SETTING_COLUMNS) if of_averages else _RUN_COLUMNS
    columns = [name for name in table.names if plain_name(name) in usual]
    runs = _runs(table, columns) if columns else []
    if len(runs) < 2:
        return table
    telling = [index for index in range(len(columns)) if len({run[index] for run in runs}) > 1]
    by_name = {_name(run, columns, telling): run for run in runs}
    others = set(runs) - {by_name[choose_run(list(by_name), table.log, options, report)]}

    def without_others(rows: Rows) -> Rows:
        return (row for row in rows if row is None or _key(row, columns) not in others)

    return table.changed(without_others)


def _runs(table: Table, columns: list[str]) -> list[tuple[str, ...]]:
    """Runs start at the same step. A run that was resumed under a new id does not, and stays one."""
    step = next((name for name in table.names if metric_names.has_role(name, "step")), None)
    spans: dict[tuple[str, ...], _Span] = {}
    for row in filter(None, table.parse(table.log)):
        if not any(key := _key(row, columns)) or not any(map(_is_a_reward, row)):
            continue
        rows_before = spans[key].rows if key in spans else 0
        at = step_number(row.get(step)) if step else rows_before
        if at is not None:
            span = spans.setdefault(key, _Span(at, at))
            span.first, span.last, span.rows = min(span.first, at), max(span.last, at), span.rows + 1
        if len(spans) > _MOST_RUNS:
            return []
    lasting = {key: span for key, span in spans.items() if span.last > span.first}
    starts = sorted(span.first for span in lasting.values())
    start_together = len(starts) > 1 and starts[1] - starts[0] <= 1  # one may count from 0, and another from 1
    return list(lasting) if start_together else []


def _key(row: Row, columns: list[str]) -> tuple[str, ...]:
    cells = (row.get(column) for column in columns)
    return tuple(str(cell) if isinstance(cell, str | int | float) else "" for cell in cells)


def _name(run: tuple[str, ...], columns: list[str], telling: list[int]) -> str:
    if len(telling) == 1 and plain_name(columns[telling[0]]) != "seed":
        return run[telling[0]]
    return ",".join(f"{columns[index]}={run[index]}" for index in telling)


def _prefix(column: str) -> str:
    return column.rpartition(_WANDB_SEPARATOR)[0]


def _columns_of(run: str, row: Row) -> Row:
    return {column: cell for column, cell in row.items() if _prefix(column) in ("", run)}


def _could_be_a_score(column: str) -> bool:
    return metric_names.could_be_a_score(short_name(column))


@functools.lru_cache(maxsize=4096)
def _is_a_reward(column: str) -> bool:
    return _could_be_a_score(column) and not metric_names.is_of_evaluation(short_name(column))
