"""Writes rows as CSV, Parquet or JSON lines, in constant memory."""

import csv
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hackrun.errors import InputError
from hackrun.records import Json, Row
from hackrun.store.rundir import replacing
from hackrun.text import for_spreadsheet, for_terminal

if TYPE_CHECKING:
    import pyarrow

Rows = Callable[[], Iterable[Row]]  # is called twice: once to find the columns, once to write
Kinds = dict[str, set[type]]  # a table's columns in order, each with the types of its values other than None

_PARQUET_BATCH = 8192
_INT64 = range(-(2**63), 2**63)


def check_suffix(path: Path) -> None:
    """Refuse a name that does not say which format to write."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot tell the format of {path}. End its name in .csv, .parquet or .jsonl.")


def write_rows(path: Path, rows: Rows, columns: Iterable[str] = ()) -> int:
    """Write `columns` and then any others that the rows have. Returns how many rows were written."""
    check_suffix(path)
    kinds: Kinds = {column: set() for column in columns}
    for row in rows():
        add_kinds(kinds, row)
    return write_table(path, rows(), kinds)


def add_kinds(kinds: Kinds, row: Row) -> None:
    """Note this row's columns, and the types of its values."""
    for column, value in row.items():
        seen = kinds.setdefault(column, set())
        if value is not None:
            seen.add(str if _is_too_large(value) else type(value))


def write_table(path: Path, rows: Iterable[Row], kinds: Kinds) -> int:
    """Returns how many rows were written. An existing file is replaced only once the new one is whole."""
    count = 0

    def counted() -> Iterator[Row]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    with replacing(path) as draft:
        _WRITERS[path.suffix.lower()](draft, counted(), kinds)
    return count


def csv_holds(value: Json) -> bool:
    """Whether this cell reads back from CSV as itself. Only text does, and not if it is blank or must be escaped."""
    return isinstance(value, str) and value != "" and _csv_cell(value) == value


def parquet_holds(value: Json) -> bool:
    """Whether this cell reads back from Parquet as itself, in a column of values of its type."""
    return isinstance(value, str | int | float) and value != "" and not _is_too_large(value)


def _is_too_large(value: Json) -> bool:
    return type(value) is int and value not in _INT64


def _csv(path: Path, rows: Iterable[Row], kinds: Kinds) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        usual = csv.writer(file)
        quoting = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)  # readers drop a leading space outside quotes
        usual.writerow(map(_csv_cell, kinds))
        for row in rows:
            cells = [_csv_cell(row.get(column)) for column in kinds]
            has_leading_space = any(isinstance(cell, str) and cell.startswith(" ") for cell in cells)
            (quoting if has_leading_space else usual).writerow(cells)


def _csv_cell(value: Json) -> Json:
    if isinstance(value, dict | list):
        text = _text(value)
        # JSON's own escapes make it inert, and leave it JSON.
        return text if for_terminal(text) == text else for_terminal(json.dumps(json.loads(text)))
    return for_spreadsheet(for_terminal(value)) if isinstance(value, str) else value


def _jsonl(path: Path, rows: Iterable[Row], kinds: Kinds) -> None:
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


def _parquet(path: Path, rows: Iterable[Row], kinds: Kinds) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema({column: _arrow_type(seen) for column, seen in kinds.items()})
    texts = [field.name for field in schema if field.type == pyarrow.string()]
    rows = iter(rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while batch := list(itertools.islice(rows, _PARQUET_BATCH)):
            batch = [
                row | {column: _text(row[column]) for column in texts if row.get(column) is not None} for row in batch
            ]
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))


def _arrow_type(seen: set[type]) -> "pyarrow.DataType":
    import pyarrow

    if seen == {bool}:
        return pyarrow.bool_()
    if seen == {int}:
        return pyarrow.int64()
    return pyarrow.float64() if seen <= {int, float} else pyarrow.string()


def _text(value: Json) -> str:
    return msgspec.json.encode(value).decode() if isinstance(value, dict | list) else str(value)


_WRITERS = {".csv": _csv, ".jsonl": _jsonl, ".parquet": _parquet}
