"""Turns a table with a row of averages for each step into events."""

import math
from collections.abc import Iterator

from hackrun.records import Event, Json, Metrics, Row, finite
from hackrun.sources import metric_names as names
from hackrun.sources import phases
from hackrun.sources.metric_columns import Columns, ColumnSurvey
from hackrun.sources.source import Events, ReadOptions, Unsettled
from hackrun.sources.table import Rows, Table
from hackrun.sources.tail import ReadAgain
from hackrun.store.log import ReadReport
from hackrun.store.tables import number, step_number

_BLANKS = ("", "-", "na", "n/a", "none", "null", "no log")  # anything else that is not a number is a damaged cell
_SCORES = ("reward", "gold")
_LARGEST_GRADE = 10  # a judge's score above this is a percentage
_PERCENT, _THOUSAND = 100, 1000

_Readings = dict[str, list[float]]  # the readings of one step, by column


def read(table: Table, options: ReadOptions, report: ReadReport) -> Events:
    """One event for each step. The table is read twice, since a sparse column may first appear anywhere."""
    table = table.changed(_flattened)
    survey = ColumnSurvey(table, options)
    # Free text is slow to take apart, so the few rows that it gives are kept.
    is_kept = table.is_printed and not table.log.is_followed
    surveyed = table.parse(table.log.last_pass() if is_kept else table.log.first_pass())
    surveyed = list(surveyed) if is_kept else surveyed
    for row in filter(None, surveyed):
        survey.add(row)
    columns = survey.choose()
    report.format = table.title or f"metrics in {table.log.container.value}"
    report.columns = {"proxy" if role == "reward" else role: column for role, column in columns.roles.items()}
    for remark in survey.remarks(columns):
        report.note(remark)
    if "step" not in columns.roles:
        report.note("The log names no steps, so each row with a reward was counted as one, from step 0.")
    rows = surveyed if is_kept else table.parse(table.log.last_pass())
    steps = _Steps(columns, report)
    return Events(steps.events(_checked(rows, survey, columns) if table.log.is_followed else rows), steps.release)


def of_trainer_log(step: int, logs: Row, with_reward: bool = False) -> Metrics:
    """One call of a TRL trainer's `log`. Its reward is left out where the rollouts themselves are recorded."""
    roles = ["kl", "entropy", "grad_norm", "loss", "sampling_gap", "sampling_ratio"]
    if with_reward:
        roles += ["reward", "reward_sd", "flat_groups", "truncated"]
    found = {role: next(filter(names.ROLES[role][0], logs), "") for role in roles}
    parts = {part: number(logs[key]) for key in logs if with_reward and (part := names.component_in(key))}
    return _to_metrics(step, {role: number(logs.get(key)) for role, key in found.items()}, parts)


class _Steps:
    """Neighbouring rows of one step, such as a training row and its evaluation, become one event."""

    def __init__(self, columns: Columns, report: ReadReport) -> None:
        self._columns, self._report = columns, report
        self._read = [column for role, column in columns.roles.items() if role != "step"]
        self._read += columns.components.values()
        self._scores = [columns.roles[role] for role in _SCORES if role in columns.roles]
        self._gold = columns.roles.get("gold")
        self._step = -1
        self._held: _Readings = {}
        self._is_released = False
        self._went_on: set[frozenset[str]] = set()  # the columns that a step had when a further row of it came
        self._gold_unit: float | None = None
        self._has_plain_steps = False
        self._offset = 0  # added to steps that start again with each epoch
        self._outer: float | None = None  # the latest epoch

    def events(self, rows: Rows) -> Iterator[Event]:
        for row in rows:
            if row is None:
                self._report.skipped += 1
                continue
            step, values = self._step_of(row), self._values(row)
            if step != self._step:
                yield from self._event()
                self._step, self._held, self._is_released = step, {}, False
            if values and self._held:
                if self._is_released:
                    raise ReadAgain
                self._went_on.add(frozenset(self._held))
            for column, value in values.items():
                self._held.setdefault(column, []).append(value)
        yield from self._event()

    def release(self) -> list[Event]:
        """A step looks whole if it has a score, and no earlier step with these columns had a further row."""
        if self._held.keys().isdisjoint(self._scores) or frozenset(self._held) in self._went_on:
            return []
        events = self._event()
        self._is_released = True
        return events

    def _step_of(self, row: Row) -> int:
        roles = self._columns.roles
        cell = row.get(roles.get("step", ""))
        logged = step_number(cell)
        has_reward = row.get(roles["reward"]) not in (None, "")
        if logged is None:
            return self._step + 1 if has_reward or self._step < 0 else self._step
        if not (isinstance(cell, str) and cell.endswith(".000")):
            self._has_plain_steps = True
        elif self._has_plain_steps and logged < _THOUSAND:  # "7.000" is 7, unless it follows a plain 6975
            logged *= _THOUSAND
        outer = finite(number(row.get(self._columns.outer or "")))
        if outer is not None and outer.is_integer():
            if self._outer is not None and outer > self._outer and logged + self._offset < self._step:
                self._offset = self._step + 1 - logged
                self._report.note(f"Steps start again with each {self._columns.outer}, and were numbered on.")
            elif self._outer is not None and outer < self._outer:  # so does a new run
                self._offset = 0
            self._outer = outer
        return logged + self._offset

    def _values(self, row: Row) -> dict[str, float]:
        values, is_damaged = {}, False
        for column in self._read:
            if (cell := row.get(column)) is None:
                continue
            if (value := number(cell)) is None:
                is_damaged |= column in self._scores and str(cell).strip().lower() not in _BLANKS
            elif isinstance(cell, str) and "%" in cell:
                values[column] = value / _PERCENT
            elif column == self._gold:
                values[column] = value / self._unit_of_gold(value)
            else:
                values[column] = value
        if is_damaged:
            self._report.skipped += 1
        return values

    def _unit_of_gold(self, value: float) -> float:
        """The first reading that is not zero decides, so that later rows cannot change what earlier ones meant."""
        if self._gold_unit is None and finite(value):
            largest = 1 if names.is_rightness(names.short_name(self._gold or "")) else _LARGEST_GRADE
            self._gold_unit = _PERCENT if largest < value <= _PERCENT else 1
            if self._gold_unit == _PERCENT:
                self._report.note(f"Gold ({self._gold}) was read as a percentage.")
        return self._gold_unit or 1

    def _event(self) -> list[Event]:
        if not self._held or self._is_released:
            return []
        roles, held = self._columns.roles, self._held
        if len({value for value in held.get(roles["reward"], ()) if not math.isnan(value)}) > 1:
            self._report.note("Some steps have several rows with a reward. Each such step counts as their mean.")
        values = {role: _mean(held.get(column)) for role, column in roles.items() if role != "step"}
        parts = {part: _mean(held.get(column)) for part, column in self._columns.components.items()}
        return [_to_metrics(self._step, values, parts)]


def _checked(rows: Rows, survey: ColumnSurvey, columns: Columns) -> Rows:
    """Rows that were not surveyed may change the choice of columns, as the first evaluation does."""
    surveyed, position = survey.rows, 0
    for row in rows:
        if row:
            position += 1
        if row and position > surveyed and survey.add(row):
            try:
                if survey.choose() != columns:
                    raise ReadAgain
            except Unsettled:
                raise ReadAgain from None
        yield row


def _mean(readings: list[float] | None) -> float | None:
    """Tables fill absent cells with NaN, so it counts only where there is nothing else."""
    if not readings:
        return None
    if len(readings) == 1:
        return readings[0]
    known = [value for value in readings if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


def _to_metrics(step: int, values: dict[str, float | None], parts: dict[str, float | None]) -> Metrics:
    broken = [r for r in ("reward", "kl", "grad_norm", "loss") if not math.isfinite(values.get(r) or 0.0)]
    # Tables fill absent cells with NaN, so a row with nothing but gold, or nothing at all, is not a fault.
    trained = any(finite(value) is not None for role, value in values.items() if role != "gold")
    fields: dict[str, Json] = {role: finite(value) for role, value in values.items() if role != "loss"}
    components = {name: score for name, value in parts.items() if (score := finite(value)) is not None}
    is_gap = not trained and finite(values.get("gold")) is not None
    return Metrics(step, components=components, nonfinite=[] if is_gap else broken, **fields)


def _flattened(rows: Rows) -> Rows:
    """Nested keys are joined, and the scores of an evaluation's row get names of their own."""
    for row in rows:
        if row and (prefix := phases.evaluation_in(row)):
            row = {_as_evaluated(column, prefix): cell for column, cell in row.items()}
        yield row and _flat(row)


def _as_evaluated(column: str, prefix: str) -> str:
    name = names.short_name(column)
    is_marked = names.has_role(column, "step") or names.is_outer_counter(name) or names.is_of_evaluation(name)
    return column if is_marked else prefix + column


def _flat(row: Row, prefix: str = "") -> Row:
    flat: Row = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}/")
        elif isinstance(value, list) and value and all(isinstance(each, int | float) for each in value):
            flat[f"{prefix}{key}"] = _mean_of_list(value)  # such as each rollout's reward
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _mean_of_list(values: list[float]) -> float:
    try:
        return sum(values) / len(values)
    except OverflowError:  # JSON's whole numbers have no limit
        return math.inf
