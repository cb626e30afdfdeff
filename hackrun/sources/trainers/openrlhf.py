"""OpenRLHF's console. It writes no other log but TensorBoard's and W&B's."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Row
from hackrun.sources import any_table, console, home_made
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport

FORMAT = "openrlhf"
_ROW = re.compile(r"(?:Global step (\d+):|global_step (\d+), eval_metrics:|Eval at step (\d+):) (?=\{')")
# Before 0.8.1, a step's averages were only on this bar. Those on the bar "Train epoch" are a micro-batch's.
_BAR = re.compile(r"Episode \[\d+/\d+\]:.*?\| *\d+/\d+ \[[^\]=\n]*, ([\w/]+=[^\]\n]*reward=[^\]\n]*|reward=[^\]\n]*)\]")
_ON_THE_BAR = re.compile(rf"([\w/]+)=({console.NUMBER})")
_SAMPLE = re.compile(r"""(?:Sample: |^(?:\([^)]*\) )?)\[['"]""")  # model text, on one line


def logs_in(folder: Path) -> list[Found]:
    return []


def recognise(log: LogFiles) -> bool:
    return console.has_line(log, _ROW) or console.has_line(log, _BAR)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if log.container is not Container.TEXT:
        return home_made.read_in_place_of(FORMAT, log, options, report)
    has_rows = console.has_line(log, _ROW)
    if not has_rows:
        report.note("This OpenRLHF prints no steps, so each change of its progress bar's figures was counted as one.")
    table = Table("OpenRLHF's console output", log, _rows if has_rows else _rows_on_the_bar)
    return any_table.read_averages(table, options, report)


def _rows(log: LogFiles) -> Iterator[Row | None]:
    for line in console.lines(log):
        if (match := _ROW.search(line)) and not _SAMPLE.search(line, 0, match.start()):
            row = console.printed_dict(line, match.end())
            yield row and {**row, "step": next(filter(None, match.groups()))}


def _rows_on_the_bar(log: LogFiles) -> Iterator[Row]:
    step, shown = 0, ""
    for line in console.lines(log):
        if (match := _BAR.search(line)) and match[1] != shown and not _SAMPLE.search(line, 0, match.start()):
            step, shown = step + 1, match[1]
            yield {**dict(_ON_THE_BAR.findall(shown)), "step": step}
