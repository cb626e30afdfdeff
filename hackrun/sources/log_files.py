"""Gives every source the same views of a log's files: lines, JSON values, or rows."""

import copy
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Json, Row
from hackrun.sources.tail import Tail
from hackrun.store import files, tables
from hackrun.store.files import Progress

HEAD_ROWS = 256  # how much of a log decides its format
_HEAD_BYTES = 32 * 2**20  # or fewer rows, where they are long
HEADER_BYTES = 10_000  # of a first line, that are searched for the names of columns
_OPENING_BYTES = 64  # of a line, that show whether it opens JSON
_CONSOLE_LINES = 200_000  # a console log can open with a great deal of start-up chatter
_TABLE_SHARE = 0.8  # of the first rows that must fit the header, for text to be a table
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_REWARD_HEADER = re.compile(
    rb'(?i)(?=.*[,;\t])(?!.*[=:] ?\d)(?:.*[,;\t])?[ "]*[\w/.-]*(?:reward|score)[\w/.@-]*[ "]*(?:[,;\t]|\s*$)'
)
_PROGRESS_BAR = re.compile(rb"[^,\"]{0,80}\d%\|[^|]*\| *\d+/\d+ \[")
_STEP_IN_NAME = re.compile(
    r"(?:(?:step|checkpoint|ckpt|iter|iteration|epoch|batch|round|update|completions|rollouts?)[-_=]?|^)(\d+)(?![^\W_])",
    re.IGNORECASE,
)


class Container(Enum):
    """How a file holds its rows, whatever they mean."""

    PARQUET = "Parquet"
    JSON = "JSON"
    JSON_LINES = "JSON lines"
    CSV = "CSV"
    TEXT = "text"


class _Pass(Enum):
    """What one reading of the files is for."""

    LOOK = auto()  # over what is there, in silence
    FIRST = auto()  # the same, with progress
    LAST = auto()  # with progress, and on past the end if the log is followed


class LogFiles:
    """A file, or a series of files, that make up one log. Each view is worked out when it is first asked for.

    `path` is what the user named. `find` lists a series afresh, and is None for a single file.
    """

    def __init__(
        self,
        path: Path,
        found: list[Path],
        find: Callable[[], list[Path]] | None = None,
        progress: Progress | None = None,
        tail: Tail | None = None,
    ) -> None:
        self.path, self.files = path, found
        self._find, self._progress, self._tail = find, progress, tail
        self._pass, self._passes = _Pass.LOOK, 1

    @property
    def is_series(self) -> bool:
        return self._find is not None

    @property
    def is_followed(self) -> bool:
        return self._tail is not None

    def first_pass(self) -> "LogFiles":
        """For a source that must see the whole log before it can read it."""
        self._passes = 2
        return self._for(_Pass.FIRST)

    def last_pass(self) -> "LogFiles":
        """For the reading that gives the events."""
        return self._for(_Pass.LAST)

    def parts(self) -> Iterator[Path]:
        """Each file in turn."""
        tail = self._waiting_tail
        return tail.files(self._find) if tail and self._find else iter(self.files)

    def step_of(self, part: Path) -> int | None:
        """The step that a file of a series has in its name, or in its folder's."""
        return step_in_name(part.relative_to(self.path)) if self.is_series else None

    def chunks(self, part: Path) -> Iterator[bytes]:
        """One file's bytes."""
        tail = self._waiting_tail
        return tail.chunks(part) if tail and not files.is_gzip(part) else files.chunks(part, self.progress)

    def line_blocks(self, part: Path) -> Iterator[list[bytes]]:
        """One file's lines in UTF-8, in lists of as many as were read at once."""
        return files.blocks_from(self.chunks(part), part)

    def lines(self) -> Iterator[bytes]:
        """Every line of every file."""
        return itertools.chain.from_iterable(itertools.chain.from_iterable(map(self.line_blocks, self.parts())))

    def printed_lines(self) -> Iterator[str]:
        """The same, as a terminal would show them."""
        for line in self.lines():
            text = line.decode()
            yield _COLOUR.sub("", text) if "\x1b" in text else text

    def values(self, part: Path) -> Iterable[Json]:
        """One file's JSON values or rows. None stands for one that cannot be read."""
        if self.container is Container.PARQUET:
            return self._parquet_rows(part)
        if self.container is Container.JSON:
            return [self._whole(part, tables.json_document) if self.is_series else self.document]
        lines = itertools.chain.from_iterable(self.line_blocks(part))
        if self.container is Container.JSON_LINES:
            return map(tables.json_row, filter(bytes.strip, lines))
        return self._csv_rows(lines)

    def objects(self) -> Iterator[Row | None]:
        """The values of every file that are objects, with a list's taken one by one."""
        for part in self.parts():
            for value in self.values(part):
                yield from map(as_row, value if isinstance(value, list) else [value])

    @property
    def progress(self) -> Progress | None:
        """Is told of the bytes that this pass reads, as its share of all passes."""
        tell = self._progress
        if tell is None or self._pass is _Pass.LOOK:
            return None
        return lambda size: tell(size // self._passes)

    @functools.cached_property
    def container(self) -> Container:
        """Judged by content, whatever the files are called."""
        if self.files and files.is_parquet(self.files[0]):
            return Container.PARQUET
        if self.document is not None:
            return Container.JSON
        if self._first_json_lines and len(self._first_json_lines) >= len(self.first_lines) / 2:
            return Container.JSON_LINES
        return Container.CSV if self._is_a_table() else Container.TEXT

    @functools.cached_property
    def first_lines(self) -> list[bytes]:
        """The first lines that are not blank."""
        return _up_to(filter(bytes.strip, self._for(_Pass.LOOK).lines()), HEAD_ROWS)

    @functools.cached_property
    def first_objects(self) -> list[Row]:
        """Those of the first objects or rows that can be read. Console output has none."""
        if self.container is Container.JSON_LINES:
            return self._first_json_lines
        if self.container is Container.TEXT:
            return []
        return list(filter(None, itertools.islice(self._for(_Pass.LOOK).objects(), HEAD_ROWS)))

    @property
    def first_object(self) -> Row:
        """Empty if there is none."""
        return self.first_objects[0] if self.first_objects else {}

    @functools.cached_property
    def first_keys(self) -> set[str]:
        """Every key of the first objects."""
        return set(column_names(self.first_objects))

    @functools.cached_property
    def opening(self) -> str:
        """Enough of a console log to find a trainer's first row in. Empty for any other log."""
        if self.container is not Container.TEXT:
            return ""
        text = b"".join(_up_to(self._for(_Pass.LOOK).lines(), _CONSOLE_LINES)).decode()
        return _COLOUR.sub("", text).replace("\r", "\n")

    @functools.cached_property
    def document(self) -> Json:
        """The first file as one JSON object or list, or None if it is not one."""
        if not self._opens_like_json:
            return None
        is_one_value = len(self.first_lines) == 1 or len(self.first_lines[0].strip()) == 1
        has_a_value_a_file = self.is_series and ".json" in self.files[0].suffixes
        if is_one_value or has_a_value_a_file or not self._first_json_lines:
            return tables.json_document(self.files[0])
        return None  # JSON lines, which must not be loaded whole

    @property
    def _opens_like_json(self) -> bool:
        """Whether it opens as JSON does, and not as a console's `[tag]` or Python's own spelling of a dict."""
        opening = b"".join(line[:_OPENING_BYTES].strip() for line in self.first_lines[:2])
        return bool(re.match(rb'\{\s*["}]|\[\s*(?:[\[\]{"]|$)|\{$', opening))

    @property
    def _waiting_tail(self) -> Tail | None:
        return self._tail if self._pass is _Pass.LAST else None

    @functools.cached_property
    def _first_json_lines(self) -> list[Row]:
        return [row for line in self.first_lines if line.lstrip().startswith(b"{") and (row := tables.json_row(line))]

    @functools.cached_property
    def _csv_layout(self) -> tables.CsvLayout | None:
        return tables.csv_layout(self._for(_Pass.LOOK).lines())

    def _csv_rows(self, lines: Iterable[bytes]) -> Iterator[Row | None]:
        return tables.csv_rows_in(lines, self._csv_layout or tables.CsvLayout(",", 0), self.path)

    def _for(self, kind: _Pass) -> "LogFiles":
        twin = copy.copy(self)
        twin._pass = kind
        return twin

    def _is_a_table(self) -> bool:
        """Console output has commas too, but its lines do not fit one header, with a number in a cell of its own."""
        has_a_header = bool(self.first_lines) and bool(_REWARD_HEADER.match(self.first_lines[0][:HEADER_BYTES]))
        if not (self._csv_layout or has_a_header) or self._opens_like_json:
            return False
        if any(map(_PROGRESS_BAR.match, self.first_lines)):
            return False
        try:
            rows = list(itertools.islice(self._csv_rows(self._for(_Pass.LOOK).lines()), HEAD_ROWS))
        except tables.RepeatedColumn as error:
            if error.heads_numbers:
                raise
            return False
        fitting = sum(any(tables.number(cell) is not None for cell in row.values()) for row in rows if row)
        return fitting > 0 and (has_a_header or fitting >= _TABLE_SHARE * (len(rows) - 1))  # the last may be cut off

    def _parquet_rows(self, part: Path) -> Iterable[Row | None]:
        is_newest = len(self.files) > 1 and part == self.files[-1]
        if not (is_newest or self.is_followed):
            return tables.parquet_rows(part)
        return self._whole(part, _whole_parquet) or [None]

    def _whole(self, part: Path, load: Callable[[Path], Json]) -> Json:
        """A file that can only be read once it is complete. None if it never is."""
        tail = self._waiting_tail
        while (value := load(part)) is None and tail and tail.wait_for_current():
            pass
        return value


class PrintedText(LogFiles):
    """Console output that was found inside another file."""

    def __init__(self, within: LogFiles, text: str) -> None:
        super().__init__(within.path, within.files[:1])
        self._lines = text.encode(errors="replace").splitlines(keepends=True)
        self.container = Container.TEXT

    def line_blocks(self, part: Path) -> Iterator[list[bytes]]:
        return iter([self._lines])


def step_in_name(path: Path) -> int | None:
    """The step in a path such as `7.jsonl`, `completions_00007.parquet` or `checkpoint-7/metrics.json`."""
    found = (_STEP_IN_NAME.search(name) for name in reversed(path.parts))
    return next((int(match[1]) for match in found if match), None)


def in_step_order(found: Iterable[Path], folder: Path) -> list[Path]:
    """The files of a series, sorted by the steps in their paths within `folder`."""
    return sorted(found, key=lambda file: (step_in_name(file.relative_to(folder)) or 0, file))


def column_names(rows: Iterable[Row]) -> list[str]:
    """Every column of these rows, in the order in which they first appear."""
    return list(dict.fromkeys(str(key) for row in rows for key in row))


def as_row(value: Json) -> Row | None:
    """The value if it is an object, and otherwise None."""
    return value if isinstance(value, dict) else None


def _up_to(lines: Iterable[bytes], count: int) -> list[bytes]:
    taken, size = [], 0
    for line in itertools.islice(lines, count):
        taken.append(line)
        if (size := size + len(line)) > _HEAD_BYTES:
            break
    return taken


def _whole_parquet(file: Path) -> list[Row] | None:
    try:
        return list(tables.parquet_rows(file))
    except InputError:
        return None
