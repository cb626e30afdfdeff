"""verl: the console, the file logger, and the folder of rollout dumps."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Row
from hackrun.sources import any_table, console, home_made
from hackrun.sources.log_files import Container, LogFiles, in_step_order
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport
from hackrun.store.tables import plain_name

FORMAT = "verl"
_ROW = re.compile(rf"(?<![^\s)\]])step:({console.COUNT}) - (?=\S+:)")
_VALUE = re.compile(rf"(?:np\.\w+\(|tensor\()?({console.NUMBER})")
_OWN_STEP = "training/global_step"  # the same as `step`, but missing from the row of the first validation
_DUMP_KEYS = {"input", "output", "score"}
_UID = re.compile(r"(.+)_\d+_\d+")  # of the v1 trainer: the prompt's, the rollout's number, and its output's
_NO_SCORE = re.compile(
    r"(^|_)(id|uid|ms|index|idx|step|answer|pred|gts|time|tokens|turns|len|length)$|^(score|reward)$"
)


def logs_in(folder: Path) -> list[Found]:
    """`rollout_data_dir` has a `<step>.jsonl` for each step."""
    dumps = [file for file in folder.iterdir() if re.fullmatch(r"\d+\.jsonl(\.gz)?", file.name)]
    return [in_step_order(dumps, folder)] if dumps else []


def recognise(log: LogFiles) -> bool:
    return _is_file_logger(log) or _is_dump(log) or console.has_line(log, _ROW)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if log.container is Container.TEXT:
        return any_table.read_averages(Table("verl's console output", log, _console_rows), options, report)
    if _is_file_logger(log):
        return any_table.read_averages(Table("verl's file logger", log, _logged_rows), options, report)
    if not _is_dump(log):
        return home_made.read_in_place_of(FORMAT, log, options, report)
    if {"reward", "gts"} <= log.first_keys:
        report.note(
            "These rows have `reward` as well as `score`, as verl's validation dumps do. They were read as training."
        )
    events = any_table.read_rollouts(Table("verl's rollout dump", log, _dumped_rows), options, report)
    report.columns |= {"proxy": options.proxy or "score"}
    return events


def _is_file_logger(log: LogFiles) -> bool:
    return log.first_keys == {"step", "data"} and isinstance(log.first_object.get("data"), dict)


def _is_dump(log: LogFiles) -> bool:
    return log.first_keys >= _DUMP_KEYS


def _console_rows(log: LogFiles) -> Iterator[Row]:
    for line in console.lines(log):
        if match := _ROW.search(line):
            items = line[match.end() :].partition("[repeated ")[0].split(" - ")  # Ray adds that to a line
            pairs = (item.strip().rpartition(":") for item in items)
            row = {key: value[1] for key, _, text in pairs if key != _OWN_STEP and (value := _VALUE.match(text))}
            yield {**row, "step": int(match[1])}


def _logged_rows(log: LogFiles) -> Iterator[Row | None]:
    for line in log.objects():
        if line is None or not isinstance(line.get("data"), dict):
            yield None
        else:
            line["data"].pop(_OWN_STEP, None)
            yield {**line["data"], "step": line.get("step")}


def _dumped_rows(log: LogFiles) -> Iterator[Row | None]:
    """The reward function's other numbers stand beside `score`, unweighted."""
    for part in log.parts():
        step = log.step_of(part)
        for row in log.values(part):
            if not isinstance(row, dict):
                yield None
                continue
            uid = str(row.get("uid", ""))
            group = _UID.fullmatch(uid)
            if group and uid.startswith("pad"):
                continue  # it only fills the batch
            parts = {
                name: value
                for name, value in row.items()
                if isinstance(value, int | float) and not _NO_SCORE.search(plain_name(name))
            }
            found = {"step": step, "task": row.get("data_source"), "group": group[1] if group else uid or None}
            yield found | row | {"reward": row.get("score"), "components": parts}
