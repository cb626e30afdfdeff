"""Logs with a row for each rollout: the plain log, and those of rewardspy, verl, verifiers and TRL."""

import itertools
from collections.abc import Iterable, Iterator

from hackrun.records import Batch, Event, Rollout, Row
from hackrun.sources import exported, metrics
from hackrun.sources.log_files import Container, LogFiles, column_names
from hackrun.sources.rollout_layout import NO_STEP, REWARDSPY, Layout, find_layout
from hackrun.sources.rollout_lines import LineDecoder
from hackrun.sources.source import ReadOptions
from hackrun.store.log import ReadReport
from hackrun.store.tables import find_column

_ROLLOUT_COLUMNS = ("completion", "output", "response", "prompt", "components", "scalar_reward", "group")
_ROWS_A_STEP = 3  # a table of averages has one row for a step, or two with an evaluation
_LARGEST_BATCH = 8192
_TABLES = (Container.PARQUET, Container.TEXT)


def recognise(log: LogFiles, options: ReadOptions) -> bool:
    """Rows that are each one completion, and that hold a reward."""
    return bool(log.first_rows) and _holds_rollouts(log) and find_layout(log.first_rows, options) is not None


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
    """One batch for each step."""
    layout = find_layout(log.first_rows, options)
    assert layout is not None, "the log was recognised"
    _describe(layout, column_names(log.first_rows), options, report)
    if log.container is Container.JSON_LINES:
        blocks = map(LineDecoder(layout, options, report).rollouts, log.line_blocks(options.progress))
        return _batches(itertools.chain.from_iterable(blocks), report)
    rows = log.rows(options.progress)
    if layout.is_export and log.container in _TABLES:
        rows = (row and exported.restored(row) for row in rows)
    return _batches(_from_rows(rows, layout, report), report)


def _holds_rollouts(log: LogFiles) -> bool:
    """Whether a row is one completion, and not one step's averages."""
    rows = log.first_rows
    names = column_names(rows)
    if any(find_column(name, names) for name in _ROLLOUT_COLUMNS) or exported.is_export(rows):
        return True
    step = find_column("step", names)
    if step and len({str(row.get(step)) for row in rows}) * _ROWS_A_STEP <= len(rows):
        return True
    reward = find_column("reward", names)
    every_row = reward is not None and all(reward in row for row in rows)
    return every_row and log.container not in _TABLES and not any(map(metrics.is_trainer_metric, names))


def _describe(layout: Layout, names: list[str], options: ReadOptions, report: ReadReport) -> None:
    report.format = layout.format
    report.columns = {"proxy": layout.columns.get("reward") or " + ".join(layout.component_columns)}
    for role in ("gold", "step", "completion"):
        column = layout.columns.get(role)
        if column and (column in names or (role == "gold" and options.gold)):
            report.columns[role] = column
    if "reward" not in layout.columns:
        report.note("TRL's table has no weights, so the reward is the plain sum of its reward columns.")


def _from_rows(rows: Iterable[Row | None], layout: Layout, report: ReadReport) -> Iterator[Rollout]:
    for row in rows:
        rollout = None if row is None else layout.rollout(row)
        if rollout is None:
            report.skipped += 1
        else:
            yield rollout


def _batches(rollouts: Iterable[Rollout], report: ReadReport) -> Iterator[Batch]:
    """Neighbouring rows with one step are a batch."""
    batch: list[Rollout] = []
    step, size_before, offset = NO_STEP, 0, 0
    counts_calls = report.format == REWARDSPY
    for rollout in rollouts:
        if rollout.step == NO_STEP:  # each new prompt is then the next step
            rollout.step = step if batch and _same_group(rollout, batch[-1]) else step + 1
        elif counts_calls:
            if rollout.step + offset < step:  # a new process appended its calls; they replace nothing
                offset = step + 1 - rollout.step
                report.note("The call counter restarts in this log; later calls are numbered on from earlier ones.")
            rollout.step += offset
        if rollout.step == step and len(batch) < _LARGEST_BATCH:
            batch.append(rollout)
            continue
        if batch:
            size_before = len(batch)
            yield Batch(batch)
        batch, step = [rollout], rollout.step
    if batch:
        yield Batch(batch, partial=len(batch) < size_before and all(r.fault != "inf" for r in batch))


def _same_group(rollout: Rollout, before: Rollout) -> bool:
    same_prompt = rollout.prompt is not None and rollout.prompt == before.prompt
    return same_prompt or (rollout.group is not None and rollout.group == before.group)
