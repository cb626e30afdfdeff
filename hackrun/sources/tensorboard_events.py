"""TensorBoard's event files. A record is its length, a checksum, an event, and a checksum of that."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Row
from hackrun.sources import any_table
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store import files
from hackrun.store.log import ReadReport

FORMAT = "tensorboard"
_MARK = b"brain.Event:"  # in the first record
_OPENING_BYTES = 64
_HEADER, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
_LARGEST_CHECKED = 4096  # bytes; larger records hold images or text, and the checksum is slow


def logs_in(folder: Path) -> list[Found]:
    """Each start of a run writes a new file, whose name begins with the time."""
    found = sorted(folder.glob("*.tfevents.*"))
    return [found] if found else []


def recognise(log: LogFiles) -> bool:
    return bool(log.files) and _is_event_file(log.files[0])


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if not recognise(log):
        raise InputError(f"{log.path} is not a TensorBoard event file.")
    table = Table("TensorBoard's events", log, lambda each: _rows(each, report))
    return any_table.read_averages(table, options, report)


def _is_event_file(file: Path) -> bool:
    opening = files.first_bytes(file)[:_OPENING_BYTES]
    return _MARK in opening and b"\0" in opening[: _HEADER.size]


def _rows(log: LogFiles, report: ReadReport) -> Iterator[Row | None]:
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_ndarray

    for part in log.parts():
        for record in _records(log.chunks(part), part.name, report):
            try:
                event = None if record is None else Event.FromString(record)
            except DecodeError:
                event = None
            if event is None:
                yield None
                continue
            row: Row = {}
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    row[value.tag] = value.simple_value
                elif value.HasField("tensor") and not value.tensor.string_val and not value.tensor.tensor_shape.dim:
                    row[value.tag] = float(make_ndarray(value.tensor))
            if scalars := {tag: value for tag, value in row.items() if not tag.endswith("global_step")}:
                yield {"step": event.step, **scalars}


def _records(chunks: Iterable[bytes], name: str, report: ReadReport) -> Iterator[bytes | None]:
    """None stands for one that is damaged or cut off. Nothing can be found after a damaged length."""
    from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c

    data = bytearray()
    for chunk in chunks:
        data += chunk
        start = 0
        while len(data) - start >= _HEADER.size:
            size, checksum = _HEADER.unpack_from(data, start)
            if size > files.MAX_LINE_BYTES or checksum != masked_crc32c(size.to_bytes(8, "little")):
                report.note(f"{name} is damaged, so what it holds past that point was not read.")
                yield None
                return
            end = start + _HEADER.size + size
            if len(data) < end + _CHECKSUM.size:
                break
            record = bytes(data[start + _HEADER.size : end])
            is_sound = size > _LARGEST_CHECKED or _CHECKSUM.unpack_from(data, end)[0] == masked_crc32c(record)
            yield record if is_sound else None
            start = end + _CHECKSUM.size
        del data[:start]
    if data:
        yield None
