"""A log that has no rows yet. It is not an error: its run may only just have begun."""

import re

from hackrun.sources.log_files import HEADER_BYTES, Container, LogFiles
from hackrun.sources.source import Events
from hackrun.store.log import ReadReport

_HEADER = re.compile(rb"(?i)^(?=.*[,;\t])(?!.*[=:] ?\d).*(reward|score)")


def recognise(log: LogFiles) -> bool:
    """No rows, a header alone, or a first row that was cut off."""
    if log.container is not Container.TEXT:
        return not any(True for _ in log.objects())
    if len(log.first_lines) == 1:
        return _is_torn(log) or bool(_HEADER.search(log.first_lines[0][:HEADER_BYTES]))
    return not log.first_lines


def read(log: LogFiles, report: ReadReport) -> Events:
    """No events. A row that was cut off is counted as skipped."""
    if _is_torn(log):
        report.skipped += 1
    return Events(iter(()))


def _is_torn(log: LogFiles) -> bool:
    """Whether the writer died in its first line of JSON."""
    if log.container is not Container.TEXT or not log.first_lines:
        return False
    line = log.first_lines[0]
    return line.lstrip().startswith(b'{"') and not line.endswith(b"\n")
