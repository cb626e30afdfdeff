"""W&B's table files, `{"columns": [...], "data": [[...]]}`. Its CSV exports are read as any table is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Json, Row
from hackrun.sources import any_table, home_made, json_shapes
from hackrun.sources.completions import LOGGED_AT
from hackrun.sources.log_files import Container, LogFiles
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport

FORMAT = "wandb"
_FILE_NAME = re.compile(r"(?P<key>.+)_(?P<step>\d+)_[0-9a-f]+\.table\.json")
_FOLDERS = ("", "table/", "media/table/", "files/media/table/")


def logs_in(folder: Path) -> list[Found]:
    """W&B writes a file each time that a table is logged. The longest series comes first."""
    by_key: defaultdict[str, list[tuple[int, Path]]] = defaultdict(list)
    for file in (file for inner in _FOLDERS for file in folder.glob(f"{inner}*.table.json")):
        if name := _FILE_NAME.fullmatch(file.name):
            by_key[name["key"]].append((int(name["step"]), file))
    return [[file for _, file in sorted(series)] for series in sorted(by_key.values(), key=len, reverse=True)]


def recognise(log: LogFiles) -> bool:
    return log.container is Container.JSON and _is_a_table(log.document)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if not recognise(log):
        return home_made.read_in_place_of(FORMAT, log, options, report)
    return any_table.read(Table("W&B's table", log, _rows), options, report)


def _is_a_table(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("columns"), list) and isinstance(value.get("data"), list)


def _rows(log: LogFiles) -> Iterator[Row | None]:
    """Some trainers log one table again and again as it grows, so only its new rows count."""
    before: list[Json] = []
    for number, part in enumerate(log.parts()):
        name = _FILE_NAME.fullmatch(part.name)
        for table in log.values(part):
            if not _is_a_table(table):
                yield None
                continue
            columns, data = list(map(str, table["columns"])), table["data"]
            log_call = {LOGGED_AT: number} if "advantage" in columns else {}
            for cells in data[len(before) :] if data[: len(before)] == before else data:
                if not isinstance(cells, list) or len(cells) != len(columns):
                    yield None
                    continue
                row = dict(zip(columns, cells, strict=True))
                if name and log.is_series and json_shapes.step_in(row) is None:
                    row = {"step": int(name["step"]), **row}
                yield row | log_call
            before = data
