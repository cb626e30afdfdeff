"""hackrun's own event log."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Event
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.store import files
from hackrun.store.log import EVENT_LOG, ReadReport, read_events

FORMAT = "hackrun"
_OPENING = re.compile(rb'\s*\{\s*("start":\s*\{\s*)?"event":\s*"start"')


def is_event_log(path: Path) -> bool:
    """Whether hackrun wrote this file. Only the start is read, so our own logs have no limit on a line's size."""
    if files.is_parquet(path):
        return False
    return is_as_written(path) or bool(_OPENING.match(files.first_text(path)))


def is_as_written(path: Path) -> bool:
    """Whether this is an event log that nobody has saved again in another encoding."""
    return bool(_OPENING.match(files.first_bytes(path)))


def logs_in(folder: Path) -> list[Found]:
    """A run that ended before its first event has a log of no files."""
    found: list[Found] = [file for name in ("events.jsonl", "events.jsonl.gz") if (file := folder / name).exists()]
    if found:
        return found[:1]
    has_begun = (folder / "manifest.json").exists() and (folder / "config.yaml").exists()
    return [[]] if has_begun else []


def recognise(log: LogFiles) -> bool:
    """By its first event."""
    return bool(log.files) and is_event_log(log.files[0])


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    """hackrun writes UTF-8, so its own bytes are never shown to the encoding detector."""
    if not recognise(log):
        raise InputError(f"{log.path} is not hackrun's event log: it does not open with a start event.")
    file = log.files[0]
    if is_as_written(file):
        return Events(from_lines(files.raw_lines(file, options.progress), options, report))
    return Events(from_lines(files.lines(file, options.progress, limit=None), options, report))


def from_lines(lines: Iterable[bytes], options: ReadOptions, report: ReadReport) -> Iterator[Event]:
    """The events on these lines, which may still be arriving."""
    if options.proxy or options.gold or options.run:
        raise InputError("--proxy, --gold and --run are for other trainers' logs. hackrun's own needs none.")
    report.format = EVENT_LOG
    report.ordered = True
    return read_events(lines, report)
