"""The event log: one JSON object a line, appended and never rewritten. docs/formats.md describes it."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from hackrun.errors import InputError
from hackrun.records import (
    Batch,
    Checkpoint,
    End,
    Evaluation,
    Event,
    Finding,
    Fork,
    Metrics,
    Note,
    Rescored,
    Rollout,
    Start,
    Stop,
    Usage,
)
from hackrun.store import tables
from hackrun.store.long_values import LongValueReader
from hackrun.version import FORMAT_VERSION

Line = Rollout | Start | Fork | Rescored | Evaluation | Metrics | Checkpoint | Note | Finding | Usage | Stop | End
_DECODER: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)


@dataclass
class ReadReport:
    """What a reader has to say about the file that it read."""

    format: str = "an empty log"
    columns: dict[str, str] = field(default_factory=dict)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)
    ordered: bool = False  # its steps never go back
    restarts: bool = True  # a step that goes back may be a restart, and not only a row that was written late
    run: str | None = None  # the one that was read, where the log names several

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def read_events(lines: Iterable[bytes], report: ReadReport) -> Iterator[Event]:
    report.ordered = True
    batch: list[Rollout] = []
    long_values = LongValueReader()
    started = False
    for line in itertools.filterfalse(bytes.isspace, lines):
        event = decode_line(line)
        if event is None:
            report.skipped += 1
            continue
        if not started:
            started = True
            if isinstance(event, Rollout) and (start := (tables.json_row(line) or {}).get("start")):
                yield _checked(msgspec.convert(start, Start))
        for rollout in event.samples if isinstance(event, Evaluation) else [event]:
            if isinstance(rollout, Rollout) and not long_values.restore(rollout):
                report.note("Some rows lack their prompt or a data column, because the line that held it is damaged.")
        if batch and not (isinstance(event, Rollout) and event.step == batch[-1].step):
            yield Batch(batch, partial=True)
            batch = []
        if isinstance(event, Rollout):
            batch.append(event)
            if event.end:
                yield Batch(batch)
                batch = []
        else:
            yield _checked(event) if isinstance(event, Start) else event
    if batch:
        yield Batch(batch, partial=True)


def read_log(path: Path) -> Iterator[Event]:
    """The events of a log that hackrun is writing, exactly as they were written. A missing file has none."""
    if path.exists():
        with path.open("rb") as file:
            yield from read_events(file, ReadReport())


def read_lines(path: Path) -> Iterator[tuple[Line, int]]:
    """Each whole line of such a log that can be read, with the position in the file at which it ends."""
    if not path.exists():
        return
    with path.open("rb") as file:
        position = 0
        for text in file:
            position += len(text)
            if text.endswith(b"\n") and (line := decode_line(text)) is not None:
                yield line, position


def decode_line(line: bytes) -> Line | None:
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def check_format(version: object, what: str) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(f"{what} has format {version}; this hackrun reads up to format {FORMAT_VERSION}. Upgrade it.")


def _checked(start: Start) -> Start:
    check_format(start.format, "The log")
    return start
