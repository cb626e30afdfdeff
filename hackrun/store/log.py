"""The event log: one JSON object a line, appended and never rewritten. docs/runs.md describes it."""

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
EVENT_LOG = "hackrun's event log"
_DECODER: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)


@dataclass
class ReadReport:
    """What a reader has to say about the file that it read."""

    format: str = "an empty log"
    columns: dict[str, str] = field(default_factory=dict)  # role -> the column that was read for it
    skipped: int = 0  # rows that could not be read
    notes: list[str] = field(default_factory=list)
    ordered: bool = False  # its steps never go back
    restarts: bool = True  # a step that goes back may be a restart, and not only a row that was written late
    run: str | None = None  # the one that was read, where the log names several

    def note(self, text: str) -> None:
        """Add a remark for the user, unless it has been made already."""
        if text not in self.notes:
            self.notes.append(text)


def read_events(lines: Iterable[bytes], report: ReadReport) -> Iterator[Event]:
    """The events on a log's lines, with each batch's rollouts put together and their long values filled in."""
    report.ordered = True
    batch: list[Rollout] = []
    long_values = LongValueReader()
    started = False
    for line in itertools.filterfalse(bytes.isspace, lines):
        event = decode_line(line)
        if not started and not isinstance(event, Start):
            yield from _start_inside(line)
        started = started or event is not None
        if event is None:
            report.skipped += 1
            continue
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
            if isinstance(event, Start):
                check_format(event.format, "The log")
            yield event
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
    """None for a line that is torn or damaged."""
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def check_format(version: object, what: str) -> None:
    """Refuse a log or a run directory that a newer hackrun wrote. `what` names it in the message."""
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(f"{what} has format {version}; this hackrun reads up to format {FORMAT_VERSION}. Upgrade it.")


def _start_inside(line: bytes) -> Iterator[Start]:
    """A watch log has its Start inside its first row. A newer format is refused even if its Start does not decode."""
    row = tables.json_row(line) or {}
    start = row.get("start", row)
    if isinstance(start, dict) and start.get("event") == "start":
        check_format(start.get("format", FORMAT_VERSION), "The log")
        try:
            yield msgspec.convert(start, Start)
        except msgspec.ValidationError as error:
            if start is not row:  # on a line of its own, it is counted as a skipped row
                raise InputError(f"The log's start event is damaged ({error}).") from None
