"""Rows of metrics from what TRL and verl print."""

import itertools
import re
from collections.abc import Iterable, Iterator

from hackrun.records import Event, Row
from hackrun.sources import metrics
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.source import ReadOptions
from hackrun.store.log import ReadReport

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_VERL = re.compile(r"(?:^|[\s)\]])step:(\d+) - (?=\S+:)")
_TRL = re.compile(r"\{'(?:loss|eval_loss|reward|grad_norm)': ")
_ITEM = re.compile(r"'([^']{1,200})': (?:'([^']{0,100})'|(?:np\.\w+\()?([^,})]{1,100}))")
_BAR = re.compile(r"\| *(\d+)/(\d+) \[")
_SEARCHED_LINES = 200_000  # a console log can open with a great deal of start-up chatter


def recognise(log: LogFiles, options: ReadOptions) -> bool:
    """Text in which some line is a trainer's row of metrics."""
    return log.container is Container.TEXT and _first_row(log) is not None


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
    """One event for each logged step."""
    is_verl = _VERL.search(_first_row(log) or "")
    report.format = "verl's console output" if is_verl else "TRL's console output"
    parse = _verl_rows if is_verl else _trl_rows
    return metrics.from_rows(lambda progress: parse(log.lines(progress)), options, report, str(log.path))


def _first_row(log: LogFiles) -> str | None:
    lines = _plain(itertools.islice(log.lines(), _SEARCHED_LINES))
    return next((line for line in lines if _VERL.search(line) or _TRL.search(line)), None)


def _verl_rows(lines: Iterable[bytes]) -> Iterator[Row | None]:
    for line in _plain(lines):
        if match := _VERL.search(line):
            pairs = (item.strip().rpartition(":") for item in line[match.end() :].split(" - "))
            row = {key: re.sub(r"^np\.\w+\((.*)\)$", r"\1", value) for key, _, value in pairs if key}
            yield {**row, "step": match[1]}


def _trl_rows(lines: Iterable[bytes]) -> Iterator[Row | None]:
    """TRL prints no step, so it comes from the training progress bar, or else from counting."""
    step, total = 0, None
    bars: dict[str, int] = {}  # the latest position of each bar since the last row, by its length
    for line in _plain(lines):
        match = _TRL.search(line)
        bars |= {length: int(done) for done, length in _BAR.findall(line[: match.start() if match else None])}
        if not match:
            continue
        if "}" not in line[match.end() :]:
            yield None
            continue
        row: Row = {key: quoted or bare for key, quoted, bare in _ITEM.findall(line, match.start())}
        if not next(iter(row), "").startswith("eval_"):
            total = total or next(reversed(bars), None)
            shown = bars.get(total or "", step)
            step, bars = step + 1 if shown in (0, step) else shown, {}
        yield {"step": step, **row}


def _plain(lines: Iterable[bytes]) -> Iterator[str]:
    for line in lines:
        text = _COLOUR.sub("", line.decode())
        if not text.lstrip().startswith("│"):  # TRL's table of completions: model text, which could fake a row
            yield text
