"""The event log: one JSON object a line, appended and never rewritten. docs/formats.md describes it."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from hackrun.errors import InputError
from hackrun.records import Batch, Checkpoint, Evaluation, Event, Finding, Metrics, Note, Rollout, Start, Stop
from hackrun.store import tables
from hackrun.version import FORMAT_VERSION

Line = Rollout | Start | Evaluation | Metrics | Checkpoint | Note | Finding | Stop
_DECODER: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)
_ENCODER = msgspec.json.Encoder()


@dataclass
class ReadReport:
    """What a reader has to say about the file that it read."""

    format: str = "an empty log"
    columns: dict[str, str] = field(default_factory=dict)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)
    ordered: bool = False  # its steps never go back

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class EventWriter:
    """An event is in the file when `write` returns, whole or not at all.

    With `rows_only`, the Start event rides on the first rollout, so that every line of a watch log is a rollout.
    """

    def __init__(self, path: Path, rows_only: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        self._rows_only = rows_only
        self._rider = b""
        size = self._file.seek(0, os.SEEK_END)
        if size and os.pread(self._file.fileno(), 1, size - 1) != b"\n":
            self._file.write(b"\n")  # leave an earlier writer's torn line on its own

    def write(self, event: Event) -> None:
        if isinstance(event, Batch):
            event.rollouts[-1].end = not event.partial
            data = _encode(event.rollouts)
        elif self._rows_only and isinstance(event, Start):
            self._rider = b'{"start":' + _ENCODER.encode(event) + b","
            return
        else:
            data = _encode([event])
        if self._rider:
            data, self._rider = self._rider + data[1:], b""
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:] if written else data)
        except OSError:
            self._file.truncate(self._file.seek(0, os.SEEK_END) - written)
            raise

    def close(self) -> None:
        self._file.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self.close()


def read_events(lines: Iterable[bytes] | Iterable[str], report: ReadReport) -> Iterator[Event]:
    report.ordered = True
    batch: list[Rollout] = []
    started = False
    for line in lines:
        event = decode_line(line)
        if event is None:
            report.skipped += bool(line.strip())
            continue
        if not started:
            started = True
            if isinstance(event, Rollout) and (rider := _rider(line)):
                yield _checked(msgspec.convert(rider, Start))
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


def decode_line(line: bytes | str) -> Line | None:
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def last_step(path: Path) -> int:
    """Of the last whole line near the end of a log, or -1."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**22))
        return next((event.step for event in map(decode_line, reversed(file.readlines())) if event), -1)


def check_format(version: object, what: str) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(f"{what} has format {version}; this hackrun reads up to format {FORMAT_VERSION}. Upgrade it.")


def _rider(line: bytes | str) -> object:
    return (tables.json_row(line.encode() if isinstance(line, str) else line) or {}).get("start")


def _checked(start: Start) -> Start:
    check_format(start.format, "The log")
    return start


def _encode(events: Iterable[object]) -> bytes:
    try:
        return _ENCODER.encode_lines(events)
    except UnicodeEncodeError:  # half of a surrogate pair, which a tokenizer can leave
        text = "".join(json.dumps(msgspec.to_builtins(event), ensure_ascii=False) + "\n" for event in events)
        return text.encode(errors="replace")
