"""Rows from JSON, JSON lines, CSV and Parquet, for both logs and data sets."""

import contextlib
import csv
import functools
import itertools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from hackrun.errors import InputError, describe
from hackrun.records import Json, Row, finite
from hackrun.store import files

MAX_DEPTH = 100
MAX_DOCUMENT_BYTES = 512 * 2**20
_SEPARATORS = ",;\t|"
_LAYOUT_LINES = 200  # from which a text table's separator and header are found
_MOST_TITLE_ROWS = 20
_FEWEST_COLUMNS = 2
_FIT_PER_COLUMN = 0.001  # of two separators that fit as many rows, the one that gives more columns is the real one
_PARQUET_BATCH = 2048  # rows
_LARGEST_FLOAT = 1e308  # a whole number beyond this cannot be converted
_LARGEST_STEP = 2**63 - 1
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.\s'])\d{3}(\1\d{3})*([.,]\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.]\d{3})+")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class RepeatedColumn(InputError):
    """A header has one name twice. Unless it `heads_numbers`, the file may be no table at all."""

    heads_numbers = False


class CsvLayout(NamedTuple):
    """How a text table is laid out."""

    separator: str
    title_rows: int  # above the header


def parse_json(data: bytes) -> Json:
    """One JSON value, with Python's bare NaN allowed. Raises ValueError if it is not one."""
    _check_depth(data)
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        value = json.loads(data.decode(errors="replace").lstrip("\ufeff"), strict=False)
    if _SURROGATE.search(data):  # half of a pair, which a tokenizer can leave, cannot be written out again
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def json_value(data: bytes) -> Json:
    """One JSON value, or None if it is not one. A limit that is passed still raises InputError."""
    try:
        return parse_json(data)
    except InputError:
        raise
    except ValueError:
        return None


def json_row(line: bytes) -> Row | None:
    """The object on this line, or None if it holds something else."""
    value = json_value(line.rstrip().removesuffix(b","))
    return value if isinstance(value, dict) else None


def json_document(path: Path) -> Json:
    """The whole file as one JSON value, or None if it is not one."""
    data = bytearray()
    for line in files.lines(path, limit=MAX_DOCUMENT_BYTES):
        data += line
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MB for one JSON document.")
    return json_value(bytes(data))


def number(cell: object) -> float | None:
    """A cell as a number, in any common spelling. NaN and infinity are kept; a blank or a word is None."""
    if isinstance(cell, int | float):
        return float(cell) if abs(cell) < _LARGEST_FLOAT or isinstance(cell, float) else float("inf")
    if not isinstance(cell, str) or not cell:
        return None
    with contextlib.suppress(ValueError):
        return float(cell)
    text = unicodedata.normalize("NFKC", cell).strip().removesuffix("%").strip().replace("\u2212", "-")
    # Grouped digits are undone only where they cannot be a decimal mark: "1,024" alone is read as 1.024.
    if grouped := _GROUPED.fullmatch(text):
        mark, further_group, decimals = grouped.groups()
        if further_group or decimals or mark not in ",.":
            text = text.replace(mark, "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower())


def step_number(cell: object) -> int | None:
    """A cell as a step. A step is never a fraction, so "1,025" is 1025; and "7/100" is the seventh of a hundred."""
    if type(cell) is int:
        return cell if abs(cell) <= _LARGEST_STEP else None
    if isinstance(cell, str):
        cell = cell.partition("/")[0].strip()
        if _THOUSANDS.fullmatch(cell) and not cell.endswith(".000"):  # "7.000" is 7 with three decimals
            cell = re.sub(r"\D", "", cell)
    value = finite(number(cell))
    return None if value is None or abs(value) > _LARGEST_STEP else int(value)


def csv_rows(path: Path) -> Iterator[Row | None]:
    """Rows by column name. None stands for a row that was cut off or has too many cells."""
    return csv_rows_in(files.lines(path), csv_layout(files.lines(path)) or CsvLayout(",", 0), path)


def csv_rows_in(lines: Iterable[bytes], layout: CsvLayout, path: Path) -> Iterator[Row | None]:
    """`csv_rows` for lines that may still be arriving."""
    last_line = ""

    def tracked() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line.decode()
            yield last_line

    rows = itertools.islice(_cells(tracked(), layout.separator), layout.title_rows, None)
    try:
        names = [name.strip() for name in next(rows, [])]
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            error = RepeatedColumn(f"{path} has two columns named '{repeated[0]}'. Rename one.")
            error.heads_numbers = any(number(cell) is not None for cell in next(rows, []))
            raise error
        known = set(filter(None, names))
        for cells in rows:
            stripped = [cell.strip() for cell in cells]
            torn = not last_line.endswith(("\n", "\r")) and any(names[len(cells) :])
            if stripped == names or (not torn and _is_a_header(stripped, known)):
                names = stripped  # joined files repeat their header, and a restart may have changed it
            elif torn or any(stripped[len(names) :]):
                yield None
            else:
                yield {name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name}
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}.") from None


def csv_layout(lines: Iterable[bytes]) -> CsvLayout | None:
    """The separator and header that best fit a table's first lines. None if they hold no header."""
    head = list(map(bytes.decode, itertools.islice(lines, _LAYOUT_LINES)))
    best_fit, best = 0.0, None
    for separator in _SEPARATORS:
        fit, layout = _layout_with(separator, head)
        if fit > best_fit:
            best_fit, best = fit, layout
    return best


def parquet_rows(path: Path) -> Iterator[Row]:
    """Rows by column name, read a batch at a time."""
    import pyarrow
    import pyarrow.parquet

    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=_PARQUET_BATCH):
            yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet ({describe(error)}).") from None


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column with this name, whatever its case or spacing."""
    known = list(columns)
    return name if name in known else next((c for c in known if plain_name(c) == plain_name(name)), None)


@functools.lru_cache(maxsize=4096)
def plain_name(column: str) -> str:
    """A column's name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def _check_depth(data: bytes) -> None:
    if data.count(b"[") + data.count(b"{") <= MAX_DEPTH or data.lstrip()[:1] not in b"[{":
        return
    if (outside := _STRING.sub(b"", data)).count(b'"'):
        outside = outside[: outside.index(b'"')]  # a torn line ends inside a string
    depth = 0
    for bracket in outside.translate(None, _NOT_BRACKETS):
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_DEPTH:
            raise InputError(f"The JSON nests deeper than the limit of {MAX_DEPTH} levels.")


def _is_a_header(cells: list[str], known: set[str]) -> bool:
    """It has two of the first header's names or more, and no number."""
    return len(known.intersection(cells)) > 1 and all(number(cell) is None for cell in cells)


def _cells(text: Iterable[str], separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(files.MAX_LINE_BYTES)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    return (cells for cells in reader if any(cell.strip() for cell in cells))


def _layout_with(separator: str, head: list[str]) -> tuple[float, CsvLayout | None]:
    """How well this separator fits the lines, and where it puts the header: the first full row without a number."""
    try:
        rows = list(_cells(head, separator))
    except csv.Error:
        return 0.0, None
    widths = Counter(map(len, reversed(rows)))  # in a tie, the later rows decide
    width = widths.most_common(1)[0][0] if rows else 0
    if width < _FEWEST_COLUMNS:
        return 0.0, None
    for index, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        names = [cell for cell in cells if cell.strip()]
        if len(cells) >= width and len(names) >= _FEWEST_COLUMNS and all(number(name) is None for name in names):
            share_fitting = sum(len(row) in (width, len(cells)) for row in rows) / len(rows)
            narrower_headers = (place for place, row in enumerate(rows[:index]) if _is_a_header(row, set(names)))
            return share_fitting + width * _FIT_PER_COLUMN, CsvLayout(separator, next(narrower_headers, index))
    return 0.0, None
