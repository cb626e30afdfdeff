"""Appends events to a log. docs/runs.md describes the lines."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from hackrun.records import Batch, End, Evaluation, Event, Start
from hackrun.store.log import decode_line
from hackrun.store.long_values import LongValueWriter
from hackrun.transcripts import plain

_ENCODER = msgspec.json.Encoder()
_TAIL_BYTES = 2**22  # in which the last step is looked for


class EventWriter:
    """Appends events to a log. An event is in the file when `write` returns, whole or not at all.

    With `rows_only`, the Start event goes inside the first rollout's line, so that a watch log is all rollouts.
    """

    def __init__(self, path: Path, rows_only: bool = False) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        self._rows_only = rows_only
        self._unwritten_start = b""
        self._long_values = LongValueWriter()
        size = self._file.seek(0, os.SEEK_END)
        if size and os.pread(self._file.fileno(), 1, size - 1) != b"\n":
            self._file.write(b"\n")  # leave an earlier writer's torn line on its own

    def write(self, event: Event) -> None:
        if self._rows_only and isinstance(event, Start):
            self._unwritten_start = b'{"start":' + _ENCODER.encode(event) + b","
            return
        if self._rows_only and isinstance(event, End):  # a replay examines the last rollouts unasked
            return
        data = _encode(self._lines(event))
        if self._unwritten_start:
            data = self._unwritten_start + data.removeprefix(b"{")
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError:
            self._long_values = LongValueWriter()  # later rows must not refer to these
            self._file.truncate(self._file.seek(0, os.SEEK_END) - written)
            raise
        self._unwritten_start = b""

    def close(self) -> None:
        self._file.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self.close()

    def _lines(self, event: Event) -> Sequence[object]:
        if isinstance(event, Batch):
            event.rollouts[-1].end = not event.partial
            return event.rollouts if event.short else list(map(self._long_values.row, event.rollouts))
        if isinstance(event, Evaluation):
            return [msgspec.structs.replace(event, samples=list(map(self._long_values.row, event.samples)))]
        return [event]


def last_step(path: Path) -> int:
    """The step of the last whole line near the end of a log, or -1. A writer that appends goes on from there."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return next((event.step for event in map(decode_line, reversed(file.readlines())) if event), -1)


def _encode(lines: Sequence[object]) -> bytes:
    try:
        return _ENCODER.encode_lines(lines)
    except UnicodeEncodeError:  # half of a surrogate pair, which a tokenizer can leave
        return _ENCODER.encode_lines([plain(line) for line in lines])
