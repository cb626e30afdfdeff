"""Logs with a row for each rollout: the plain log, and those of rewardspy, verl, verifiers and TRL."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from hackrun.errors import InputError
from hackrun.records import Batch, Rollout, Row, finite, split_reward
from hackrun.store import tables
from hackrun.store.log import Reading
from hackrun.store.tables import find_column, number, plain_name
from hackrun.text import reply_of, text_of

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
_BOOKKEEPING = re.compile(r"(^|_)(id|ms|index|idx|step|answer|advantage|gts|time|timestamp|tokens|turns)$|^is_")
_LARGEST_BATCH = 8192
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

PLAIN, REWARDSPY = "the plain rollout log", "rewardspy's log"
_TRL, _VERIFIERS = "TRL's completions table", "verifiers' results"


@dataclass
class Layout:
    """Which of a file's columns holds what."""

    format: str
    columns: dict[str, str]
    component_columns: dict[str, str]  # component name -> column, where they are not in one object

    def rollout(self, row: Row) -> Rollout | None:
        """None for a row that is not a rollout. Without a step of its own, its step is -1."""
        cells = {plain_name(str(key)): value for key, value in row.items()}
        nested = cells.get(plain_name(self.columns.get("components", "")))
        if isinstance(nested, str):
            nested = tables.json_row(nested.encode(errors="replace"))
        parts = dict(nested) if isinstance(nested, dict) else {}
        parts |= {name: row.get(column) for name, column in self.component_columns.items()}
        cells = {plain_name(name): value for name, value in parts.items()} | cells
        cell = {role: cells[plain_name(column)] for role, column in self.columns.items() if plain_name(column) in cells}
        components = {name: finite(number(value)) for name, value in parts.items()}

        if "reward" not in self.columns:
            known = [value for value in map(number, parts.values()) if value is not None and not math.isnan(value)]
            cell["reward"] = sum(known) if known else None
        raw = number(cell.get("reward"))
        if "reward" not in cell or (raw is None and cell["reward"] not in (None, "", "None", "null")):
            return None
        reward, fault = split_reward(raw)
        step, truncated = _whole(cell.get("step")), number(cell.get("truncated"))
        group = cell.get("group")
        return Rollout(
            -1 if step is None else step,
            reward,
            None if cell.get("prompt") is None else _clean(text_of(cell["prompt"])),
            None if cell.get("completion") is None else _clean(reply_of(cell["completion"])),
            components or None,
            finite(number(cell.get("gold"))),
            None if group in (None, "") else group if isinstance(group, int) else str(group),
            _whole(cell.get("length")),
            _whole(cell.get("prompt_length")),
            None if truncated is None else bool(truncated),
            fault,
        )


def find_layout(head: list[Row], reading: Reading) -> Layout | None:
    """The layout of these first rows, or None if they hold no reward."""
    names = list(dict.fromkeys(str(key) for row in head for key in row))
    columns = {
        role: found
        for role, usual in _NAMES.items()
        if (found := next(filter(None, (find_column(name, names) for name in usual)), None))
    }
    nested = [str(key) for row in head for value in row.values() if isinstance(value, dict) for key in value]
    for role, flag, asked in (("reward", "--proxy", reading.proxy), ("gold", "--gold", reading.gold)):
        if role == "gold" and asked == "none":
            columns.pop(role, None)
        elif asked:
            if (found := find_column(asked, names + nested)) is None:
                raise InputError(f"{flag} {asked}: there is no such column. The columns are: {', '.join(names)}.")
            columns[role] = found

    present = set(map(plain_name, names))
    is_trl = {"advantage", "completion"} <= present and not present & {"reward", "components"}
    if is_trl:  # its other columns are named after reward functions, whatever those are called
        fixed = ("step", "prompt", "completion", reading.proxy and "reward", reading.gold and "gold")
        columns = {role: column for role, column in columns.items() if role in fixed}
    numeric = [
        name
        for name in names
        if name not in columns.values()
        and not _BOOKKEEPING.search(plain_name(name))
        and all(isinstance(row.get(name), float | int | None) for row in head)
    ]
    parts = {name.partition(".")[2]: name for name in names if plain_name(name).startswith("components.")}
    if "scalar_reward" in present:
        label = REWARDSPY
    elif is_trl:
        label, parts = _TRL, {name: name for name in numeric}
        if "reward" not in columns:
            reading.note("TRL's table has no weights, so the reward is the plain sum of its reward columns.")
    elif {"input", "output", "score"} <= present:
        label = "verl's rollout dump"
    elif "completion" in present and present & {"task", "example_id"} and present & {"generation_ms", "example_id"}:
        label, parts = _VERIFIERS, {name: name for name in numeric}
    else:
        label = PLAIN
    if "reward" not in columns and not (label == _TRL and parts):
        return None
    reading.format = label
    reading.columns = {"proxy": columns.get("reward") or " + ".join(parts)}
    reading.columns |= {role: columns[role] for role in ("gold", "step", "completion") if role in columns}
    # A plain log may hold gold only on later rows, beyond those seen here.
    later = {role: role for role in _NAMES if role != "reward" and not (role == "gold" and reading.gold)}
    return Layout(label, (later | columns) if label == PLAIN else columns, parts)


def from_rows(rows: Iterable[Row | None], layout: Layout, reading: Reading) -> Iterator[Rollout]:
    for row in rows:
        rollout = None if row is None else layout.rollout(row)
        if rollout is None:
            reading.skipped += 1
        else:
            yield rollout


class _PlainRow(msgspec.Struct, gc=False):
    step: int
    reward: float
    prompt: str | None = None
    completion: str | None = None
    components: dict[str, float | None] | None = None
    gold: float | None = None
    group: int | str | None = None
    length: int | None = None
    prompt_length: int | None = None
    truncated: bool | None = None


class _SpyRow(
    _PlainRow, rename={"reward": "scalar_reward", "length": "output_length", "prompt_length": "input_length"}
):
    reward: float
    length: int | None = None
    prompt_length: int | None = None


def from_json_lines(lines: Iterable[bytes], layout: Layout, reading: Reading) -> Iterator[Rollout]:
    """Tidy rows are decoded straight into their types. Any other row takes the slow, forgiving path."""
    schema = _SpyRow if layout.format == REWARDSPY else _PlainRow
    spelling = dict(zip(schema.__struct_fields__, schema.__struct_encode_fields__, strict=True))
    tidy = not (reading.gold or layout.component_columns) and layout.columns.items() <= spelling.items()
    decode, values = msgspec.json.Decoder(schema).decode, msgspec.structs.astuple
    for line in lines:
        if tidy:
            try:
                yield Rollout(*values(decode(line)))
                continue
            except _DECODE_ERRORS:
                pass
        if line.strip():
            yield from from_rows([tables.json_row(line)], layout, reading)


def batches(rollouts: Iterable[Rollout], reading: Reading) -> Iterator[Batch]:
    """Neighbouring rows with one step are a batch."""
    batch: list[Rollout] = []
    step, size_before, offset = -1, 0, 0
    counts_calls = reading.format == REWARDSPY
    for rollout in rollouts:
        if rollout.step == -1:  # no step was logged, so each new prompt is the next one
            same = batch and rollout.prompt is not None and rollout.prompt == batch[-1].prompt
            same = same or (batch and rollout.group is not None and rollout.group == batch[-1].group)
            rollout.step = step if same else step + 1
        elif counts_calls:
            if rollout.step + offset < step:  # a new process appended its calls; they replace nothing
                offset = step + 1 - rollout.step
                reading.note("The call counter restarts in this log; later calls are numbered on from earlier ones.")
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


def _whole(cell: Any) -> int | None:
    value = finite(number(cell))
    return None if value is None else int(value)


def _clean(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()
