"""Finds the files of a log, and gives every source the same views of them: lines, one document, or rows."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Json, Row
from hackrun.store import files, tables
from hackrun.store.files import Progress

_HEAD_ROWS = 64  # how much of a log decides its format


class Container(Enum):
    """How a file holds its rows, whatever they mean."""

    PARQUET = auto()
    JSON = auto()
    JSON_LINES = auto()
    TEXT = auto()  # console output, or else CSV


class LogFiles:
    """A file, or a folder's files, that make up one log. Each view is worked out when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = log_files(path)
        self._is_parquet = bool(self.files) and files.is_parquet(self.files[0])

    def lines(self, progress: Progress | None = None) -> Iterator[bytes]:
        """Every line of every file, in UTF-8."""
        return itertools.chain.from_iterable(self.line_blocks(progress))

    def line_blocks(self, progress: Progress | None = None) -> Iterator[list[bytes]]:
        """The same lines, in lists of as many as were read at once."""
        return itertools.chain.from_iterable(files.line_blocks(file, progress) for file in self.files)

    def rows(self, progress: Progress | None = None) -> Iterable[Row | None]:
        """Every row by column name. None stands for one that cannot be read."""
        match self.container:
            case Container.PARQUET:
                return itertools.chain.from_iterable(map(tables.parquet_rows, self.files))
            case Container.JSON:
                items = self.document if isinstance(self.document, list) else [self.document]
                return (item if isinstance(item, dict) else None for item in items)
            case Container.JSON_LINES:
                return map(tables.json_row, filter(bytes.strip, self.lines(progress)))
        if self._opens_like_json and b"," not in self.first_lines[0]:
            raise InputError(f"{self.path} starts like JSON but is not valid JSON. Was it cut off?")
        return tables.csv_rows(self.files[0], progress)

    @functools.cached_property
    def container(self) -> Container:
        """Judged by content, whatever the files are called."""
        if self._is_parquet:
            return Container.PARQUET
        if self.document is not None:
            return Container.JSON
        if self._first_objects and 2 * len(self._first_objects) >= len(self.first_lines):
            return Container.JSON_LINES
        return Container.TEXT

    @functools.cached_property
    def first_lines(self) -> list[bytes]:
        """The first lines that are not blank. Parquet has none."""
        if self._is_parquet:
            return []
        return list(itertools.islice(filter(bytes.strip, self.lines()), _HEAD_ROWS))

    @functools.cached_property
    def first_rows(self) -> list[Row]:
        """Those of the first rows that can be read."""
        if self.container is Container.JSON_LINES:
            return self._first_objects
        return list(filter(None, itertools.islice(self.rows(), _HEAD_ROWS)))

    @functools.cached_property
    def document(self) -> Json:
        """The file as one JSON object or list, or None if it is not one."""
        if not self._opens_like_json:
            return None
        opens_with_lone_bracket = len(self.first_lines[0].strip()) == 1
        if len(self.first_lines) == 1 or opens_with_lone_bracket or not self._first_objects:
            return tables.json_document(self.files[0])
        return None  # JSON lines, which must not be loaded whole

    @property
    def _opens_like_json(self) -> bool:
        return bool(self.first_lines) and self.first_lines[0].lstrip().startswith((b"{", b"["))

    @functools.cached_property
    def _first_objects(self) -> list[Row]:
        return [row for line in self.first_lines if line.lstrip().startswith(b"{") and (row := tables.json_row(line))]


def log_files(path: Path) -> list[Path]:
    """The file itself, or the files of a folder that make up one log."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    for name in ("events.jsonl", "events.jsonl.gz"):
        if (path / name).exists():
            return [path / name]
    if (path / "manifest.json").exists() and (path / "config.yaml").exists():
        return []  # a run that ended before its first event
    dumps = [file for file in path.iterdir() if re.fullmatch(r"\d+\.jsonl(\.gz)?", file.name)]
    tabled = [*path.glob("completions_*.parquet"), *path.glob("completions/completions_*.parquet")]
    states = sorted([*path.glob("trainer_state.json"), *path.glob("checkpoint-*/trainer_state.json")], key=_number)
    if found := dumps or tabled or states[-1:] or list(path.glob("results.jsonl")):
        return sorted(found, key=_number)
    raise InputError(
        f"{path} holds no log that hackrun knows: events.jsonl, <step>.jsonl files, completions Parquet, "
        "trainer_state.json or results.jsonl. Name a file instead."
    )


def column_names(rows: Iterable[Row]) -> list[str]:
    """Every column of these rows, in the order in which they first appear."""
    return list(dict.fromkeys(str(key) for row in rows for key in row))


def _number(path: Path) -> int:
    digits = re.findall(r"\d+", path.parent.name if path.name == "trainer_state.json" else path.name)
    return int(digits[-1]) if digits else 0
