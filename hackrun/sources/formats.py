"""The formats that hackrun reads, in the order in which they are tried."""

from collections.abc import Iterator
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Event
from hackrun.sources import consoles, empty, event_log, metrics, rollouts, trainer_state
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import ReadOptions, Source
from hackrun.store.log import ReadReport

# The surest signs come first. Any text can be taken for a table, so the two that read tables come last.
SOURCES: list[Source] = [event_log, trainer_state, consoles, empty, rollouts, metrics]


def read(path: Path, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
    """The events of a file or folder in file order, from the first source that recognises it."""
    log = LogFiles(path)
    for source in SOURCES:
        if source.recognise(log, options):
            return source.read(log, options, report)
    raise InputError(f"{path} is not a training log in any format that hackrun knows (see docs/formats.md).")
