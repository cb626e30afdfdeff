"""A saved Jupyter notebook: the training table that Unsloth and TRL draw, or else what its cells printed."""

from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

from hackrun.errors import InputError
from hackrun.records import Json, Row
from hackrun.sources import any_table, key_values, metric_names
from hackrun.sources.log_files import Container, LogFiles, PrintedText, as_row
from hackrun.sources.source import FEWEST_STEPS, Events, Found, ReadOptions, Source, Unsettled, choose_run
from hackrun.sources.table import Table
from hackrun.sources.trainers import nemo_rl, openrlhf, prime_rl, swift, tinker, trl, verl
from hackrun.store.log import ReadReport

FORMAT = "notebook"
_PRINTERS: list[Source] = [verl, openrlhf, nemo_rl, prime_rl, tinker, swift, trl, key_values]
_HtmlTable = list[list[str]]  # the text of each cell of each row
_CUT = "..."  # pandas puts a row of these where it has left rows out


def logs_in(folder: Path) -> list[Found]:
    return []


def recognise(log: LogFiles) -> bool:
    is_object = log.container is Container.JSON and isinstance(log.document, dict)
    return is_object and "nbformat" in log.document and isinstance(log.document.get("cells"), list)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if not recognise(log):
        raise InputError(f"{log.path} is not a Jupyter notebook.")
    outputs = list(_outputs(log.document))
    drawn = [(cell, table) for cell, output in outputs for table in _tables(output)]
    with_reward = {f"cell {cell}": table for cell, table in drawn if _is_of_training(table)}
    if with_reward:
        header, *body = with_reward[_chosen(with_reward, log, options, report)]
        rows = [dict(zip(header, cells, strict=True)) if len(cells) == len(header) else None for cells in body]
        return any_table.read_averages(Table("a notebook's training table", log, lambda _: rows), options, report)

    printed = PrintedText(log, "\n".join(_text(output.get("text")) for _, output in outputs))
    source = next(source for source in _PRINTERS if source.recognise(printed))
    try:
        events = source.read(printed, options, report)
    except Unsettled as error:
        if error.choices or options.proxy or options.gold_column:
            raise
        has_loss = any("Training Loss" in table[0] for _, table in drawn)
        found = "Its training table has the loss, but no reward" if has_loss else "No output of its cells has a reward"
        raise Unsettled(f"{log.path} is a notebook with no training log. {found}.", may_pass=True) from None
    report.format += " in a notebook"
    return events


def _chosen(tables: dict[str, _HtmlTable], log: LogFiles, options: ReadOptions, report: ReadReport) -> str:
    """The name of the table to read. Short trials give way to a longer training, unless --run asks for one."""
    lasting = [name for name, table in tables.items() if len(table) > FEWEST_STEPS] or list(tables)
    if len(tables) > 1 and (options.run or len(lasting) > 1):
        return choose_run(list(tables) if options.run else lasting, log, options, report)
    if trials := [name for name in tables if name != lasting[0]]:
        report.note(f"The table of {lasting[0]} was read. Short trials were left out: {', '.join(trials)}.")
    return lasting[0]


class _TableParser(HTMLParser):
    """Collects the tables in an output's HTML."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: list[_HtmlTable] = []
        self._in_cell = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self.tables.append([])
        elif tag == "tr" and self.tables:
            self.tables[-1].append([])
        elif tag in ("td", "th") and self.tables and self.tables[-1]:
            self.tables[-1][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._in_cell = False

    def handle_data(self, data: str) -> None:
        if self._in_cell and self.tables[-1] and self.tables[-1][-1]:
            self.tables[-1][-1][-1] += data.strip()


def _outputs(notebook: Row) -> Iterator[tuple[int, Row]]:
    """Each with the number of its cell, from 1."""
    for number, cell in enumerate(map(as_row, notebook["cells"]), 1):
        outputs = (cell or {}).get("outputs")
        for output in filter(None, map(as_row, outputs if isinstance(outputs, list) else [])):
            yield number, output


def _tables(output: Row) -> list[_HtmlTable]:
    parser = _TableParser()
    parser.feed(_text((as_row(output.get("data")) or {}).get("text/html")))
    return [table for table in parser.tables if table]


def _is_of_training(table: _HtmlTable) -> bool:
    """Whole, with a step first and a reward. A data frame has its index first."""
    header, *body = table
    has_reward = any(metric_names.has_role(name, "reward") for name in header)
    is_whole = bool(body) and not any(_CUT in cells for cells in body)
    return has_reward and is_whole and metric_names.has_role(header[0], "step")


def _text(value: Json) -> str:
    """A notebook keeps text whole, or as a list of its lines."""
    return "".join(map(str, value)) if isinstance(value, list) else str(value or "")
