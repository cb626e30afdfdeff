"""tinker-cookbook: metrics.jsonl, the tables that it prints, and its summaries of rollouts."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Row, finite
from hackrun.sources import any_table, console, home_made
from hackrun.sources.log_files import Container, LogFiles, as_row, in_step_order
from hackrun.sources.metric_names import FLAT_GROUPS_OF_TINKER
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Rows, Table
from hackrun.store.log import ReadReport

FORMAT = "tinker-cookbook"
_REWARD = "env/all/reward/total"
_FLAT_GROUPS = ("env/all/by_group/frac_all_good", "env/all/by_group/frac_all_bad")
_SUMMARIES = ("iteration_*/train_rollout_summaries.jsonl", "train_iteration_*_rollout_summaries.jsonl")
_TITLE = re.compile(rf"\bStep ({console.COUNT})\s*$")
_CELLS = re.compile(r"\s*[│|] (\S+) +[│|] (\S+) +[│|]\s*$")
_PRINTED_ROW = re.compile(rf"[│|] (?:{_REWARD}|progress/done_frac) +[│|]")
_TABLE_TOP, _TABLE_BOTTOM = ("┏", "+-"), ("└", "+-")
_CELLS_BEFORE_BODY = 2  # the step and the header. Drawn in ASCII, the rule under the header is like the bottom one


def logs_in(folder: Path) -> list[Found]:
    """The summaries have no text and no evaluations, so the metrics come first."""
    summaries = [file for pattern in _SUMMARIES for file in folder.glob(pattern)]
    is_tinkers = summaries or (folder / "logs.log").is_file() or (folder / "checkpoints.jsonl").is_file()
    found: list[Found] = [file] if is_tinkers and (file := folder / "metrics.jsonl").is_file() else []
    return [*found, in_step_order(summaries, folder)] if summaries else found


def recognise(log: LogFiles) -> bool:
    return _REWARD in log.first_keys or _is_summary(log) or bool(_PRINTED_ROW.search(log.opening))


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if _is_summary(log):
        return any_table.read_rollouts(Table("tinker-cookbook's rollout summaries", log, _summaries), options, report)
    if log.container is Container.TEXT:
        table = Table("tinker-cookbook's console output", log, _printed_rows)
    else:
        table = home_made.table_of(log, options, report, "tinker-cookbook's metrics")
    return any_table.read_averages(table.changed(_with_flat_groups), options, report)


def _is_summary(log: LogFiles) -> bool:
    return log.first_keys >= {"iteration", "group_idx", "total_reward", "steps"}


def _with_flat_groups(rows: Rows) -> Rows:
    for row in rows:
        shares = [share for name in _FLAT_GROUPS if row and (share := finite(row.get(name))) is not None]
        if row and len(shares) == len(_FLAT_GROUPS):
            row = row | {FLAT_GROUPS_OF_TINKER: sum(shares)}
        yield row


def _printed_rows(log: LogFiles) -> Iterator[Row]:
    """A step's table has its title just above it, which a model's own "Step 2" does not."""
    row: Row = {}
    before = ""
    for line in log.printed_lines():
        if line.lstrip().startswith(_TABLE_TOP) and (title := _TITLE.search(before)):
            row = {"step": int(title[1])}
        elif row and (cells := _CELLS.match(line)):
            row[cells[1]] = cells[2]
        elif len(row) > _CELLS_BEFORE_BODY and line.lstrip().startswith(_TABLE_BOTTOM):
            yield row
            row = {}
        before = line if line.strip() else before


def _summaries(log: LogFiles) -> Iterator[Row | None]:
    """A length is in tokens, since they have no text."""
    for line in log.objects():
        if line is None or not isinstance(line.get("steps"), list):
            yield None
            continue
        turns = list(filter(None, map(as_row, line["steps"])))
        metrics: Row = {}
        for measured in (*(turn.get("metrics") for turn in turns), line.get("trajectory_metrics")):
            metrics |= as_row(measured) or {}
        tags = line.get("tags")
        yield {
            "step": line.get("iteration"),
            "group": line.get("group_idx"),
            "task": tags[-1] if isinstance(tags, list) and tags else None,
            "reward": line.get("total_reward"),
            "length": sum(finite(turn.get("ac_len")) or 0 for turn in turns),
            "metrics": metrics,
            "split": str(line.get("split")).partition("/")[0],
        }
