"""Any table: CSV, Parquet, JSON lines, JSON in any usual shape, or a file for each step. rewardspy's log is one."""

import functools
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Json, Row
from hackrun.sources import any_table, folders, json_shapes, metric_names
from hackrun.sources.json_shapes import Series
from hackrun.sources.log_files import Container, LogFiles, as_row
from hackrun.sources.source import Events, Found, ReadOptions, choose_run
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport

FORMAT = "table"


def logs_in(folder: Path) -> list[Found]:
    """They have no usual names, so `folders.py` searches for them."""
    return []


def recognise(log: LogFiles) -> bool:
    """If no column holds a reward, reading says so."""
    return log.container is not Container.TEXT


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    return any_table.read(table_of(log, options, report), options, report)


def read_in_place_of(name: str, log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    """For a table that --format gave to the source with this name, and that has none of that source's forms."""
    report.note(f"--format {name} does not apply: the log has none of that format's forms, and was read as any table.")
    return read(log, options, report)


def table_of(log: LogFiles, options: ReadOptions, report: ReadReport, title: str = "") -> Table:
    """The log's rows, whatever its shape."""
    if log.container is Container.JSON and not log.is_series and (rows := _of_document(log, options, report)):
        return Table(title, log, lambda _: rows)
    is_text = log.container is Container.TEXT  # only --format brings that here
    is_nested = any(len(json_shapes.unrolled(row)) > 1 for row in log.first_objects)
    return Table(
        title, log, functools.partial(_rows, is_nested=is_nested), is_printed=is_text, is_as_written=not is_nested
    )


def _rows(log: LogFiles, is_nested: bool) -> Iterator[Row | None]:
    def is_of_evaluation(part: Path) -> bool:
        return log.is_series and folders.is_of_evaluation(part.relative_to(log.path))

    has_training = not all(map(is_of_evaluation, log.files))
    for part in log.parts():
        step = log.step_of(part)
        phase = {"split": "eval"} if has_training and is_of_evaluation(part) else {}
        for value in log.values(part):
            for row in map(as_row, _listed(value)):
                if row and step is not None and json_shapes.step_in(row) is None:
                    row = {"step": step, **row}
                if row and phase:
                    row = row | phase
                yield from json_shapes.unrolled(row) if is_nested else [row]


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _of_document(log: LogFiles, options: ReadOptions, report: ReadReport) -> list[Row | None]:
    """The rows of one run in a JSON document. Empty where the document is itself one row."""
    if isinstance(log.document, dict) and json_shapes.is_one_row(log.document):
        return []
    found = list(json_shapes.series_in(log.document))
    with_total = [series for series in found if any(map(metric_names.is_whole_reward, series.rewards))]
    training = with_total or [series for series in found if series.rewards] or found[:1]
    if not training:
        return []
    names = _names([series.path for series in training])
    chosen = choose_run(list(names), log, options, report) if len(names) > 1 else next(iter(names))
    main = max((series for series in training if series.path == names[chosen]), key=lambda series: len(series.rows))
    others = [series for series in training if series.path != main.path]
    beside = [series for series in found if series is not main and _belongs_to(series, main, others)]
    usable = [series for series in beside if series.has_steps]
    if unplaced := [key for series in beside if not series.has_steps for key in series.scores]:
        report.note(f"These have no steps to set them beside the reward, and were left out: {', '.join(unplaced)}.")
    if usable and not main.has_steps:
        main = Series(main.path, [row and {"step": step, **row} for step, row in enumerate(main.rows, 1)])
    return json_shapes.merged([main, *usable])


def _names(paths: list[tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Each run's keys, less those that all have."""
    shared = set.intersection(*map(set, paths))
    return {"/".join(key for key in path if key not in shared) or "/".join(path) or "top": path for path in paths}


def _belongs_to(series: Series, main: Series, others: list[Series]) -> bool:
    """Whether a series goes with the main one. It does unless it is another run, or its keys lie nearer to one."""

    def nearness(run: Series) -> int:
        pairs = zip(series.path, run.path, strict=False)
        return next((index for index, (ours, theirs) in enumerate(pairs) if ours != theirs), len(run.path))

    return all(series is not other and nearness(other) <= nearness(main) for other in others)
