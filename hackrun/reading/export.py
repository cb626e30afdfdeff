"""Exports rollouts, in constant memory, so that they read back the same."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hackrun.reading import rows
from hackrun.records import Json, Rollout, Row
from hackrun.sources.exported import EXACT, MESSAGES, TASK
from hackrun.store import export

Rollouts = Callable[[], Iterable[Rollout]]  # is called twice: once to find the columns, once to write


def export_rollouts(path: Path, rollouts: Rollouts) -> int:
    """Write the plain rollout log, or a CSV or Parquet table, as the name says. Returns how many were written."""
    export.check_suffix(path)
    if path.suffix.lower() == ".jsonl":
        return export.write_table(path, map(rows.plain_log_row, rollouts()), {})
    holds = export.csv_holds if path.suffix.lower() == ".csv" else export.parquet_holds

    kinds: export.Kinds = {"step": set()}
    exact_columns: set[str] = set()
    needs_exact = False
    for rollout in rollouts():
        export.add_kinds(kinds, rows.rollout_row(rollout, with_messages=rows.has_turns(rollout)))
        cells = _exact_cells(rollout)
        exact_columns.update(cells)
        needs_exact = needs_exact or not all(map(holds, cells.values()))
    kinds = {column: kinds[column] for column in rows.in_column_order(kinds)}
    mixed = {column for column in exact_columns if len(kinds[column]) > 1}  # a table gives a column one type
    if needs_exact or mixed:
        kinds[EXACT] = {dict}

    def table() -> Iterator[Row]:
        for rollout in rollouts():
            cells = _exact_cells(rollout)
            lost = {name: value for name, value in cells.items() if name in mixed or not holds(value)}
            yield rows.rollout_row(rollout, with_messages=MESSAGES in kinds) | {EXACT: lost or None}

    return export.write_table(path, table(), kinds)


def _exact_cells(rollout: Rollout) -> dict[str, Json]:
    """The cells that must read back exactly. Those that a table would change are written again under `exact`."""
    texts = {"prompt": rollout.prompt, "completion": rollout.completion, TASK: rollout.task}
    return {name: text for name, text in texts.items() if text is not None} | rows.data_cells(rollout)
