"""Home-made console output: `key=value` or `key: value` on a step's line, in a block under it, or in a table."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Row
from hackrun.sources import any_table, json_blocks, metric_names
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.metric_names import short_name
from hackrun.sources.printed_line import BARE_COUNT, PrintedLine, cells_of, parse_line
from hackrun.sources.source import Events, Found, ReadOptions, Unsettled
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport
from hackrun.store.tables import number

FORMAT = "text"
_LONGEST_LINE = 20_000  # characters; a longer one is model text or a dump
_LONGEST_TITLE = 160  # for a line with no number, which matters only as a heading
_DIGIT = re.compile(r"\d|nan")
_ANY_VALUE = re.compile(r"[=:] ?\d|\b\d+\b")  # which a table's header does not have
_LONGEST_SECTION = 30  # lines under a heading such as "Validation results:"
_FEWEST_CELLS = 2
_TRAINING = re.compile(r"\btrain(ing)?\b", re.IGNORECASE)


def logs_in(folder: Path) -> list[Found]:
    """They have no usual names, so `folders.py` searches for them."""
    return []


def recognise(log: LogFiles) -> bool:
    """Any text. Reading says so if it has no rows."""
    return log.container is Container.TEXT


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if json_blocks.fits(log):
        return any_table.read(json_blocks.table_of(log), options, report)
    table = Table("home-made console output", log, lambda each: _Reader(options).rows(each), is_printed=True)
    if table.first_rows:
        return any_table.read_averages(table, options, report)
    raise Unsettled(
        f"{log.path} does not look like a training log: no line has a number that is named as a reward or a score.",
        may_pass=True,
    )


class _Reader:
    """Gives a row for each line that has numbers, with the counters that were last printed."""

    def __init__(self, options: ReadOptions) -> None:
        self._asked = {short_name(name) for name in (options.proxy, options.gold_column) if name}
        self._counters: dict[str, int] = {}
        self._by_tag: dict[str | None, dict[str, int]] = {}  # runs that share a console each have their own
        self._has_decorated_headings = False  # once the trainer has shown those, a plain heading is the model's
        self._evaluation_lines = 0  # that are left of a section
        self._header: list[str] = []
        self._on_the_bar: dict[str, str] = {}

    def rows(self, log: LogFiles) -> Iterator[Row]:
        for text in log.printed_lines():
            self._evaluation_lines = max(self._evaluation_lines - 1, 0)
            is_telling = len(text) <= (_LONGEST_LINE if _DIGIT.search(text) else _LONGEST_TITLE) and not text.isspace()
            if is_telling and (row := self._of_table(text) or self._of_line(text)):
                yield row

    def _of_table(self, text: str) -> Row | None:
        """The line as a row of a printed table. A header is remembered, and gives no row."""
        cells = cells_of(text)
        if len(cells) < _FEWEST_CELLS:
            return None
        if len(cells) == len(self._header) and _are_mostly_numbers(cells):
            return dict(zip(self._header, cells, strict=True))
        has_step = any(metric_names.has_role(cell, "step") for cell in cells[:_FEWEST_CELLS])
        if has_step and not _ANY_VALUE.search(text) and any(map(_is_a_metric, cells)):
            self._header = cells
        return None

    def _of_line(self, text: str) -> Row | None:
        line = parse_line(text)
        has_metrics = any(_is_a_metric(name) or short_name(name) in self._asked for name in line.values)
        if line.is_bar and line.values:
            is_redrawn, self._on_the_bar = line.values == self._on_the_bar, line.values
            if is_redrawn:
                return None
            # The bar's own count stands for the step, which other lines may name only now and then.
            line = dataclasses.replace(line, counters={_as_step(name): at for name, at in line.counters.items()})
        self._switch_run(line)
        is_a_step = bool(line.counters) and self._is_a_step(line, has_metrics)
        if is_a_step:
            if has_metrics or any(self._counters.get(name) != value for name, value in line.counters.items()):
                self._evaluation_lines = 0
            self._by_tag[line.tag] = self._counters = self._counters | line.counters
        if not line.values and line.is_title:
            if line.is_evaluation:
                self._evaluation_lines = _LONGEST_SECTION
            elif _TRAINING.search(text):
                self._evaluation_lines = 0
        if not has_metrics or line.is_prose or (line.counters and not is_a_step):
            return None
        row: Row = {**self._counters, **line.values}
        if line.is_evaluation or self._evaluation_lines > 0:
            row["split"] = "eval"
        if line.tag:
            row["run"] = line.tag
        return row

    def _switch_run(self, line: PrintedLine) -> None:
        """A tag that has printed no step takes the latest one, unless several runs are printing theirs."""
        tags = self._by_tag.keys() - {None}
        is_a_new_run = line.tag and tags and (line.counters or len(tags) > 1)
        if line.tag in self._by_tag or is_a_new_run:
            self._counters = self._by_tag.get(line.tag, {})

    def _is_a_step(self, line: PrintedLine, has_metrics: bool) -> bool:
        """Whether the line's counters are the trainer's, and not a model's own "Step 2:"."""
        if line.is_prose:
            return False
        goes_back = any(value < self._counters.get(name, 0) for name, value in line.counters.items())
        if has_metrics:
            has_a_score = any(metric_names.could_be_a_score(short_name(name)) for name in line.values)
            return has_a_score or not goes_back
        if not line.is_heading:
            return False
        if line.is_decorated:
            self._has_decorated_headings = True
            return True
        return not self._has_decorated_headings and not goes_back


def _are_mostly_numbers(cells: list[str]) -> bool:
    return sum(number(cell) is not None for cell in cells) > len(cells) / 2


def _as_step(counter: str) -> str:
    return "step" if counter.startswith(BARE_COUNT) else counter


@functools.lru_cache(maxsize=4096)
def _is_a_metric(name: str) -> bool:
    roles = ("gold", "reward_sd", "length", "kl", "entropy", "grad_norm", "loss", "truncated")
    return metric_names.could_be_a_score(short_name(name)) or metric_names.has_role(name, *roles)
