"""ms-swift: logging.jsonl, the console, and completions.jsonl."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Row
from hackrun.sources import any_table, completions, console, home_made
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport

FORMAT = "ms-swift"
_STEP = "global_step/max_steps"  # as "5/100"
_ROW = re.compile(r"\{'[^{}\n]*'(?:global_step/max_steps|iteration)': '\d+/\d+'")
_CLOSING_KEYS = {"train_runtime", "log_history", "model_parameter_info"}  # of summaries, which repeat earlier rows
_RENAMED = {"gen_step": "step", "messages": "prompt"}  # Megatron's trainer; ms-swift before 3.4


def logs_in(folder: Path) -> list[Found]:
    if not (folder / "logging.jsonl").is_file():
        return []
    return [file for name in ("completions.jsonl", "logging.jsonl") if (file := folder / name).is_file()]


def recognise(log: LogFiles) -> bool:
    return _STEP in log.first_keys or _holds_completions(log) or console.has_line(log, _ROW)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if _holds_completions(log):
        return completions.read(Table("ms-swift's completions", log, _completion_rows), options, report)
    if log.container is Container.TEXT:
        table = Table("ms-swift's console output", log, _console_rows)
    else:
        table = home_made.table_of(log, options, report, "ms-swift's logging.jsonl")
    steps = table.changed(lambda rows: (row for row in rows if not (row and row.keys() & _CLOSING_KEYS)))
    return any_table.read_averages(steps, options, report)


def _holds_completions(log: LogFiles) -> bool:
    first = log.first_object
    return isinstance(first.get("step", first.get("gen_step")), list) and isinstance(first.get("completion"), list)


def _console_rows(log: LogFiles) -> Iterator[Row | None]:
    return (console.printed_dict(line, match.start()) for line in console.lines(log) if (match := _ROW.search(line)))


def _completion_rows(log: LogFiles) -> Iterator[Row | None]:
    """A line has lists side by side, with all that one log call held."""
    for number, line in enumerate(log.objects()):
        columns = {_RENAMED.get(name, name): cells for name, cells in (line or {}).items() if isinstance(cells, list)}
        size = len(columns.get("completion", ()))
        if not size:
            yield None
        for index in range(size):
            row = {name: cells[index] for name, cells in columns.items() if len(cells) == size}
            yield row | {completions.LOGGED_AT: number}
