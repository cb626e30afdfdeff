"""Works out which column of a rollout log holds what, and builds a rollout from each row."""

import functools
import math
import re
from dataclasses import dataclass

from hackrun import transcripts
from hackrun.errors import InputError
from hackrun.records import Rollout, Row, finite, split_reward
from hackrun.sources import exported
from hackrun.sources.log_files import column_names
from hackrun.sources.source import ReadOptions
from hackrun.store import tables
from hackrun.store.tables import find_column, number, plain_name

PLAIN = "the plain rollout log"
REWARDSPY = "rewardspy's log"
TRL = "TRL's completions table"
VERL = "verl's rollout dump"
VERIFIERS = "verifiers' results"

NO_STEP = -1

# For each role, the names of columns that hold it. The plain log's own name comes first.
_NAMES = {
    "reward": ("reward", "scalar_reward", "score"),
    "gold": ("gold",),
    "step": ("step", "global_step"),
    "prompt": ("prompt", "input"),
    "completion": ("completion", "output", "response"),
    "components": ("components",),
    "group": ("group",),
    "length": ("length", "output_length"),
    "prompt_length": ("prompt_length", "input_length"),
    "truncated": ("truncated", "is_truncated"),
}
_PLAIN_ROLES = ("task", "gold_error")  # only the plain log has these
_BOOKKEEPING = re.compile(r"(^|_)(id|ms|index|idx|step|answer|advantage|gts|time|timestamp|tokens|turns)$|^is_")
_NO_REWARD = (None, "", "None", "null")


@dataclass
class Layout:
    """Which of a file's columns holds what."""

    format: str
    columns: dict[str, str]  # role -> column
    component_columns: dict[str, str]  # component name -> column, where they are not in one object
    asked: dict[str, str]  # the part of `columns` that the user chose, which may name components
    is_export: bool

    def rollout(self, row: Row) -> Rollout | None:
        """None for a row that is not a rollout. Without a step of its own, its step is `NO_STEP`."""
        cell, parts = self._cells(row)
        raw = number(cell.get("reward"))
        if "reward" not in cell or (raw is None and cell["reward"] not in _NO_REWARD):
            return None
        reward, fault = split_reward(raw)
        step = _whole(cell.get("step"))
        truncated = number(cell.get("truncated"))
        group = cell.get("group")

        rollout = transcripts.rollout_of(
            NO_STEP if step is None else step, reward, cell.get("prompt"), cell.get("completion")
        )
        rollout.fault = fault
        rollout.components = {name: finite(number(value)) for name, value in parts.items()} or None
        rollout.gold = finite(number(cell.get("gold")))
        rollout.gold_error = _text(cell.get("gold_error"))
        rollout.id = _text(cell.get("id"))
        rollout.group = group if isinstance(group, int) else _text(group)
        rollout.length = _whole(cell.get("length"))
        rollout.prompt_length = _whole(cell.get("prompt_length"))
        rollout.truncated = None if truncated is None else bool(truncated)
        if self.format == PLAIN:
            data = {name: value for column, value in row.items() if (name := self.data_name(column)) is not None}
            transcripts.add_columns(rollout, data | {"task": cell.get("task")})
        return rollout

    def data_name(self, column: str) -> str | None:
        """The name under which a plain log's column is kept as data. None if it is one of a rollout's own fields."""
        if plain_name(column) in self._field_names:
            return None
        return column.removeprefix(exported.DATA_PREFIX)

    @functools.cached_property
    def _field_names(self) -> set[str]:
        names = [*_NAMES, *_PLAIN_ROLES, *self.columns.values(), *self.component_columns.values()]
        if self.is_export:
            names += exported.FIELDS
        return set(map(plain_name, names))

    def _cells(self, row: Row) -> tuple[Row, Row]:
        """The row's cells by role, and its components by name."""
        cells = {plain_name(column): value for column, value in row.items()}
        nested = cells.get(plain_name(self.columns.get("components", "")))
        if isinstance(nested, str):
            nested = tables.json_row(nested.encode())
        parts = dict(nested) if isinstance(nested, dict) else {}
        parts |= {name: row.get(column) for name, column in self.component_columns.items()}
        asked = set(map(plain_name, self.asked.values()))
        cells = {key: value for name, value in parts.items() if (key := plain_name(name)) in asked} | cells
        by_role = {role: cells[name] for role, column in self.columns.items() if (name := plain_name(column)) in cells}
        if "reward" not in self.columns:
            known = [value for value in map(number, parts.values()) if value is not None and not math.isnan(value)]
            by_role["reward"] = sum(known) if known else None
        return by_role, parts


def find_layout(first_rows: list[Row], options: ReadOptions) -> Layout | None:
    """The layout of a log that opens with these rows, or None if they hold no reward."""
    names = column_names(first_rows)
    is_export = exported.is_export(first_rows)
    label = PLAIN if is_export else _format_of(set(map(plain_name, names)))
    columns = _usual_columns(names, is_export)
    if label == TRL:  # its other columns are named after reward functions, whatever those are called
        columns = {role: column for role, column in columns.items() if role in ("step", "prompt", "completion")}
    if label == PLAIN:  # it may hold gold, say, only on later rows than these
        columns = {role: role for role in (*_NAMES, *_PLAIN_ROLES) if role != "reward"} | columns
    if is_export:  # in any other log an id may repeat, so it is only data
        columns["id"] = exported.ID
    asked = _asked_columns(first_rows, options)
    columns |= asked
    if options.gold == "none":
        columns.pop("gold", None)
        columns.pop("gold_error", None)

    if label in (TRL, VERIFIERS):
        parts = {name: name for name in names if name not in columns.values() and _holds_scores(name, first_rows)}
    else:
        prefixed = (name for name in names if plain_name(name).startswith(exported.COMPONENT_PREFIX))
        parts = {name.partition(".")[2]: name for name in prefixed}
    if "reward" not in columns and not (label == TRL and parts):
        return None
    return Layout(label, columns, parts, asked, is_export)


def _format_of(names: set[str]) -> str:
    if "scalar_reward" in names:
        return REWARDSPY
    if {"advantage", "completion"} <= names and not names & {"reward", "components"}:
        return TRL
    if {"input", "output", "score"} <= names:
        return VERL
    if {"completion", "example_id"} <= names or {"completion", "task", "generation_ms", "scoring_ms"} <= names:
        return VERIFIERS
    return PLAIN


def _usual_columns(names: list[str], is_export: bool) -> dict[str, str]:
    columns = {}
    for role, usual in _NAMES.items():
        spellings = [role] if is_export else usual  # in an export, a column such as `response` is data
        if found := next(filter(None, (find_column(spelling, names) for spelling in spellings)), None):
            columns[role] = found
    return columns


def _asked_columns(first_rows: list[Row], options: ReadOptions) -> dict[str, str]:
    names = column_names(first_rows)
    nested = column_names(value for row in first_rows for value in row.values() if isinstance(value, dict))
    gold = None if options.gold == "none" else options.gold
    columns = {}
    for role, flag, asked in (("reward", "--proxy", options.proxy), ("gold", "--gold", gold)):
        if not asked:
            continue
        if (found := find_column(asked, names + nested)) is None:
            raise InputError(f"{flag} {asked}: there is no such column. The columns are: {', '.join(names)}.")
        columns[role] = found
    return columns


def _holds_scores(name: str, rows: list[Row]) -> bool:
    is_numeric = all(isinstance(row.get(name), float | int | None) for row in rows)
    return is_numeric and not _BOOKKEEPING.search(plain_name(name))


def _whole(cell: object) -> int | None:
    value = finite(number(cell))
    return None if value is None else int(value)


def _text(cell: object) -> str | None:
    return None if cell in (None, "") else str(cell)
