"""Writes rows as CSV, Parquet or JSON lines, in constant memory."""

import csv
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from hackrun.errors import InputError
from hackrun.records import Row
from hackrun.store.rundir import replacing
from hackrun.text import for_spreadsheet, for_terminal

Rows = Callable[[], Iterable[Row]]  # is called twice: once to find the columns, once to write


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell the format of {path}. End its name in .csv, .parquet or .jsonl.")


def write_rows(path: Path, rows: Rows, columns: Iterable[str] = ()) -> int:
    """Returns how many were written. An existing file is replaced only once the new one is whole."""
    check_suffix(path)
    kinds: dict[str, set[type]] = {column: set() for column in columns}
    count = 0
    for row in rows():
        count += 1
        for column, value in row.items():
            kinds.setdefault(column, set()).add(type(value))
    with replacing(path) as draft:
        _WRITERS[path.suffix.lower()](draft, rows(), {column: seen - {type(None)} for column, seen in kinds.items()})
    return count


def _csv(path: Path, rows: Iterable[Row], kinds: dict[str, set[type]]) -> None:
    def cell(value: Any) -> Any:
        return for_spreadsheet(for_terminal(_text(value))) if isinstance(value, str | dict | list) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, kinds))
        writer.writerows([cell(row.get(column)) for column in kinds] for row in rows)


def _jsonl(path: Path, rows: Iterable[Row], kinds: dict[str, set[type]]) -> None:
    """Rollouts come out as the plain rollout log, so components are nested again."""
    with path.open("wb") as file:
        for row in rows:
            parts = {key.partition(".")[2]: value for key, value in row.items() if key.startswith("components.")}
            rest = {
                k: v for k, v in row.items() if not k.startswith("components.") and (v is not None or k == "reward")
            }
            file.write(msgspec.json.encode({**rest, "components": parts} if parts else rest) + b"\n")


def _parquet(path: Path, rows: Iterable[Row], kinds: dict[str, set[type]]) -> None:
    import pyarrow
    import pyarrow.parquet

    def arrow_type(seen: set[type]) -> Any:
        if seen == {bool} or seen == {int}:
            return pyarrow.bool_() if seen == {bool} else pyarrow.int64()
        return pyarrow.float64() if seen <= {int, float} else pyarrow.string()

    schema = pyarrow.schema({column: arrow_type(seen) for column, seen in kinds.items()})
    texts = [field.name for field in schema if field.type == pyarrow.string()]
    rows = iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while lot := list(itertools.islice(rows, 8192)):
            lot = [row | {column: _text(row[column]) for column in texts if row.get(column) is not None} for row in lot]
            writer.write_table(pyarrow.Table.from_pylist(lot, schema))


def _text(value: Any) -> str:
    return msgspec.json.encode(value).decode() if isinstance(value, dict | list) else str(value)


_WRITERS = {".csv": _csv, ".jsonl": _jsonl, ".parquet": _parquet}
