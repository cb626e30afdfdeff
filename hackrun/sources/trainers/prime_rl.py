"""prime-rl: the traces under `rollouts/step_N/`, metrics.jsonl, and the orchestrator's console."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Row
from hackrun.sources import any_table, console, home_made
from hackrun.sources.log_files import Container, LogFiles, as_row, in_step_order
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.sources.trainers import verifiers
from hackrun.store.log import ReadReport

FORMAT = "prime-rl"
# `effective` repeats those of `all` that were trained on, so it is read only where it is alone.
_ROLLOUT_FILES = (
    "train/all/traces.jsonl",
    "train/traces.jsonl",
    "train/effective/traces.jsonl",
    "train_rollouts.jsonl",
)
_ROOTS = ("rollouts/", "run_default/rollouts/", "")
_STEP = re.compile(r"(?:SUCCESS|INFO)\W+(?:\S+ )?Step (\d+) \|")
_ORCHESTRATORS_STEP = re.compile(r"Step \d+ \|.*\| Reward:? .*(?:Off-Policy|Async Level)")
_EVALUATED = re.compile(rf"Evaluated (\S+) (?:\(Step (\d+)\) \|.*?\| Reward |in .*?\(Avg@\d+=)({console.NUMBER})")
_FIELD = re.compile(rf"\| ([A-Z][A-Za-z. -]*?):? ({console.NUMBER}%?)")
_METRIC_PREFIXES = ("train/agg/", "reward/all/", "mismatch_kl/")


def logs_in(folder: Path) -> list[Found]:
    series = (list(folder.glob(f"{root}step_*/{name}")) for root in _ROOTS for name in _ROLLOUT_FILES)
    if not (traces := next(filter(None, series), None)):
        return []
    logged = [file for root in (folder, folder / "run_default") if (file := root / "metrics.jsonl").is_file()]
    return [in_step_order(traces, folder), *logged]


def recognise(log: LogFiles) -> bool:
    has_its_names = any(key.startswith(_METRIC_PREFIXES) for key in log.first_keys)
    is_metrics_file = log.container is Container.JSON_LINES and has_its_names
    return is_metrics_file or _holds_rollouts(log) or console.has_line(log, _ORCHESTRATORS_STEP)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if log.container is Container.TEXT:
        return any_table.read_averages(Table("prime-rl's console output", log, _console_rows), options, report)
    if _holds_rollouts(log):
        return any_table.read_rollouts(Table("prime-rl's rollouts", log, _rollout_rows), options, report)
    if verifiers.recognise(log):
        return verifiers.read(log, options, report)
    return any_table.read_averages(home_made.table_of(log, options, report, "prime-rl's metrics"), options, report)


def _holds_rollouts(log: LogFiles) -> bool:
    return log.is_series and bool(log.first_objects) and log.files[0].as_posix().endswith(_ROLLOUT_FILES)


def _rollout_rows(log: LogFiles) -> Iterator[Row | None]:
    """The folder's step is the one at which an episode arrived, and so never goes back, as its own may."""
    for part in log.parts():
        step = log.step_of(part)
        for line in log.values(part):
            yield from (row and row | {"step": step} for row in verifiers.rows_of(as_row(line)))


def _console_rows(log: LogFiles) -> Iterator[Row]:
    """The trainer's lines, with its loss and entropy, are there only if both processes printed to one file."""
    for line in console.lines(log):
        if evaluated := _EVALUATED.search(line):
            environment, step, score = evaluated.groups()
            yield {"step": step, f"eval/{environment}/score": score}
        elif logged := _STEP.search(line):
            yield {"step": logged[1], **dict(_FIELD.findall(line))}
