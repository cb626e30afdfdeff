"""A log as flat tables: the rows behind `hackrun export` and `load_run`."""

from collections.abc import Iterable, Iterator

import msgspec

from hackrun import transcripts
from hackrun.reading.reader import RunReader
from hackrun.records import Metrics, Rollout, Row
from hackrun.results import Result
from hackrun.sources import exported
from hackrun.sources.exported import COMPONENT_PREFIX, ID, MESSAGES, TASK

ALARM_COLUMNS = ["step", "kind", "status", "severity", "reason", "evidence", "task", "ended_step"]


def holdout_samples(reader: RunReader) -> Iterator[Rollout]:
    """The samples of every holdout evaluation."""
    return (sample for evaluation in reader.evaluations() for sample in evaluation.samples)


def rollout_row(rollout: Rollout, with_messages: bool = False) -> Row:
    """A row of a frame or a table, in which `prompt` and `completion` are text."""
    row = _fields(rollout)
    row |= {COMPONENT_PREFIX + name: value for name, value in (rollout.components or {}).items()}
    row |= {ID: rollout.id, TASK: rollout.task, **data_cells(rollout)}
    if with_messages:
        row[MESSAGES] = transcripts.as_chat(rollout.messages)
    return row


def plain_log_row(rollout: Rollout) -> Row:
    """A line of the plain rollout log, in which `prompt` and `completion` are messages where text is not enough."""
    row = _fields(rollout) | {"components": rollout.components or None, ID: rollout.id, TASK: rollout.task}
    if rollout.prompt_turns:
        row["prompt"] = transcripts.as_chat(rollout.prompt_turns)
    if rollout.completion_turns:
        row["completion"] = transcripts.as_chat(rollout.completion_turns)
    known = {name: value for name, value in row.items() if value is not None or name == "reward"}
    return known | data_cells(rollout)


def data_cells(rollout: Rollout) -> Row:
    """Its data columns under their exported names. An `id` that is the same as ours is not repeated."""
    data = rollout.columns or {}
    return {exported.data_column(name): value for name, value in data.items() if (name, value) != (ID, rollout.id)}


def has_turns(rollout: Rollout) -> bool:
    """Whether its text is not the whole transcript."""
    return bool(rollout.prompt_turns or rollout.completion_turns)


def in_column_order(columns: Iterable[str]) -> list[str]:
    """Our fields, the components, `id`, `task` and the data columns, and `messages`, whichever row had each first."""

    def place(column: str) -> tuple[bool, bool, bool]:
        return column not in exported.FIELDS, not column.startswith(COMPONENT_PREFIX), column == MESSAGES

    return sorted(columns, key=place)


def metric_rows(reader: RunReader) -> Iterator[Row]:
    """One row for each step at which the trainer logged its averages."""
    for event in reader.events():
        if isinstance(event, Metrics):
            fields = msgspec.structs.asdict(event)
            numbers = {name: value for name, value in fields.items() if isinstance(value, int | float)}
            yield numbers | {f"rewards/{name}": value for name, value in event.components.items()}


def history_rows(result: Result) -> list[Row]:
    """One row for each holdout evaluation."""
    return [msgspec.structs.asdict(entry) for entry in result.history]


def alarm_rows(result: Result) -> list[Row]:
    """One row for each alarm."""
    return [{column: alarm[column] for column in ALARM_COLUMNS} for alarm in msgspec.to_builtins(result.alarms)]


def _fields(rollout: Rollout) -> Row:
    fields = {name: getattr(rollout, name) for name in exported.FIELDS}
    return fields | {"length": rollout.characters} | exported.judgement_cell(rollout)
