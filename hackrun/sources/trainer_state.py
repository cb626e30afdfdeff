"""TRL's trainer_state.json, whose `log_history` has a row of averages for each logged step."""

from collections.abc import Iterator

from hackrun.records import Event
from hackrun.sources import metrics
from hackrun.sources.log_files import LogFiles
from hackrun.sources.source import ReadOptions
from hackrun.store.log import ReadReport


def recognise(log: LogFiles, options: ReadOptions) -> bool:
    """One JSON object with a `log_history`."""
    return isinstance(log.document, dict) and isinstance(log.document.get("log_history"), list)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
    """One event for each logged step."""
    report.format = "TRL's trainer_state.json"
    history = [row if isinstance(row, dict) else None for row in log.document["log_history"]]
    if not history:
        return iter(())
    return metrics.from_rows(lambda progress: history, options, report, str(log.path))
