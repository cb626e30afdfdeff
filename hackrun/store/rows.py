"""A log as flat tables: the rows behind `hackrun export` and `load_run`."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hackrun.records import Batch, Evaluation, Metrics, Result, Rollout, Row
from hackrun.store.log import Reading
from hackrun.store.replay import in_order

_ROLLOUT_COLUMNS = ("step", "group", "prompt", "completion", "reward", "gold", "truncated", "fault", "gold_error")
ALARM_COLUMNS = ["step", "kind", "status", "severity", "reason", "evidence"]


def rollouts(path: Path, reading: Reading) -> Iterator[Rollout]:
    for event in in_order(path, dataclasses.replace(reading, notes=[])):
        if isinstance(event, Batch):
            yield from event.rollouts


def rollout_rows(path: Path, reading: Reading) -> Iterator[Row]:
    return map(rollout_row, rollouts(path, reading))


def holdout_rows(path: Path, reading: Reading) -> Iterator[Row]:
    for event in in_order(path, dataclasses.replace(reading, notes=[])):
        if isinstance(event, Evaluation):
            yield from map(rollout_row, event.samples)


def metric_rows(path: Path, reading: Reading) -> Iterator[Row]:
    for event in in_order(path, dataclasses.replace(reading, notes=[])):
        if isinstance(event, Metrics):
            row = {
                name: value for name, value in msgspec.structs.asdict(event).items() if isinstance(value, int | float)
            }
            yield row | {f"rewards/{name}": value for name, value in event.components.items()}


def rollout_row(rollout: Rollout) -> Row:
    row = {name: getattr(rollout, name) for name in _ROLLOUT_COLUMNS} | {"length": rollout.characters}
    return row | {f"components.{name}": value for name, value in (rollout.components or {}).items()}


def history_rows(result: Result) -> list[Row]:
    return [msgspec.structs.asdict(entry) for entry in result.history]


def alarm_rows(result: Result) -> list[Row]:
    return list(msgspec.to_builtins(result.alarms))
