"""Turns a table with a row for each rollout into events."""

from collections.abc import Iterable, Iterator

from hackrun.records import Rollout, Row
from hackrun.sources import batches, exported, folders, metric_names, phases
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.rollout_layout import NAMES, Layout, find_layout, usual_column
from hackrun.sources.rollout_lines import LineDecoder
from hackrun.sources.source import Events, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport
from hackrun.store.tables import find_column, number

_PLAIN_LOG = "the plain rollout log"
_REWARDSPY_REWARD = "scalar_reward"
_FEWEST_ROLLOUTS_IN_A_STEP = 3  # a table of averages has one row for a step, or two with an evaluation
_OUR_PREFIXES = (exported.DATA_PREFIX, exported.COMPONENT_PREFIX)
_TABLES_OF_CELLS = (Container.PARQUET, Container.CSV)


def holds_rollouts(table: Table) -> bool:
    """Whether a row is one completion, and not one step's averages."""
    rows, names = table.first_rows, table.names
    if exported.is_export(rows) or find_column(_REWARDSPY_REWARD, names):
        return True
    reward, step = usual_column("reward", names), usual_column("step", names)
    steps_repeat = step is not None and len({str(row.get(step)) for row in rows}) * _FEWEST_ROLLOUTS_IN_A_STEP <= len(
        rows
    )
    is_of_a_step = any(metric_names.has_role(name, "loss", "grad_norm", "reward_sd") for name in names)
    if any(_has_text(rows, usual_column(role, names)) for role in ("completion", "prompt")):
        # A step's averages may come with one sample of its text.
        has_averages = any(metric_names.has_role(name, "reward") for name in names) and reward is None
        is_a_row_a_step = step is not None and len(rows) > 1 and _differ(rows, step)
        return steps_repeat or not (has_averages or (is_of_a_step and is_a_row_a_step))
    if reward is None:
        return False
    if find_column("components", names) or find_column("group", names):
        return True
    if steps_repeat:
        return not is_of_a_step
    return not _is_a_step_each(table, step) and _is_a_bare_list(table, reward)


def read(table: Table, options: ReadOptions, report: ReadReport) -> Events:
    """One batch for each step."""
    is_rewardspy = _REWARDSPY_REWARD in table.names and not exported.is_export(table.first_rows)
    layout = find_layout(table, options, report, keeps_data=not is_rewardspy)
    report.format = "rewardspy's log" if is_rewardspy else table.title or _PLAIN_LOG
    report.columns = {"proxy": layout.columns["reward"]}
    for role in ("gold", "step", "prompt", "completion"):
        column = layout.columns.get(role)
        if column and (column in table.names or (role == "gold" and options.gold)):
            report.columns[role] = column
    log = table.log.last_pass()
    if len({folders.RANK.sub("", file.name) for file in log.files}) < len({file.name for file in log.files}):
        report.restarts = False  # each rank's file goes through the steps again
    if table.is_as_written and log.container is Container.JSON_LINES:
        blocks = _from_lines(log, LineDecoder(layout, report))
    else:
        rows = table.parse(log)
        if layout.is_export and log.container in _TABLES_OF_CELLS:
            rows = (row and exported.restored(row) for row in rows)
        blocks = _from_rows(rows, layout, report)
    if not layout.is_export:
        phase_columns = phases.columns_that_tell(table.names, filter(None, table.parse(table.log)))
        if phase_columns:
            blocks = _without_evaluations(blocks, phase_columns, report)
    return batches.gather(blocks, report, counts_calls=is_rewardspy)


def _from_lines(log: LogFiles, decoder: LineDecoder) -> Iterator[list[Rollout]]:
    for part in log.parts():
        step = log.step_of(part)
        for lines in log.line_blocks(part):
            yield decoder.rollouts(lines, batches.NO_STEP if step is None else step)


def _from_rows(rows: Iterable[Row | None], layout: Layout, report: ReadReport) -> Iterator[list[Rollout]]:
    for row in rows:
        rollout = None if row is None else layout.rollout(row)
        if rollout is None:
            report.skipped += 1
        else:
            yield [rollout]


def _without_evaluations(
    blocks: Iterable[list[Rollout]], columns: list[str], report: ReadReport
) -> Iterator[list[Rollout]]:
    for block in blocks:
        training = [rollout for rollout in block if not phases.evaluation_in(rollout.columns or {}, columns)]
        if len(training) < len(block):
            report.note(f"Rows that {' or '.join(columns)} marks as an evaluation's were left out of training.")
        yield training


def _is_a_step_each(table: Table, step: str | None) -> bool:
    """For rows with no text, whose steps do not repeat: whether they have what a step's averages would."""
    if any(map(metric_names.is_trainer_metric, table.names)):
        return True
    others = [name for name in table.names if name.lower() not in NAMES and not name.startswith(_OUR_PREFIXES)]
    evaluated = [name for name in others if metric_names.is_of_evaluation(metric_names.short_name(name))]
    if any(map(_is_a_score, evaluated)):
        return True
    has_steps = step is not None and len(table.first_rows) > 1
    return has_steps and any(name in (*phases.COLUMNS, *evaluated) or _is_a_score(name) for name in others)


def _is_a_bare_list(table: Table, reward: str) -> bool:
    """The least that the plain rollout log can be: JSON objects that each have a `reward`."""
    log = table.log
    is_a_list = table.is_as_written or isinstance(log.document, list)
    is_json = log.container not in _TABLES_OF_CELLS and not log.is_series
    return is_a_list and is_json and reward.lower() == "reward" and all(reward in row for row in table.first_rows)


def _has_text(rows: list[Row], column: str | None) -> bool:
    """A column such as `generation` or `problem` may hold only a number."""
    if column is None:
        return False
    return column.lower() in ("prompt", "completion") or any(number(row.get(column, 0)) is None for row in rows)


def _is_a_score(name: str) -> bool:
    return metric_names.could_be_a_score(metric_names.short_name(name))


def _differ(rows: list[Row], column: str) -> bool:
    return len({str(row.get(column)) for row in rows}) == len(rows)
