"""NeMo-RL: the blocks that it prints, and its `train_data_step<N>.jsonl` files."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Json, Row
from hackrun.sources import any_table, console, home_made
from hackrun.sources.log_files import Container, LogFiles, as_row, in_step_order, step_in_name
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport

FORMAT = "nemo-rl"
_BANNER = re.compile(rf"={{10,}} (Step|Epoch) ({console.COUNT})(?:/\d+)? ={{10,}}")
_TRAINING_RESULTS = re.compile(r"Training Results:\s+• ")
_SECTION = re.compile(r"(Training|Validation) Results:")
_BULLET = re.compile(rf"• ([^:]{{1,60}}): ({console.NUMBER})")
_OTHER_SECTION = re.compile(r"(Timing|Metrics):\s*$")


def logs_in(folder: Path) -> list[Found]:
    dumps = list(folder.glob("train_data_step*.jsonl"))
    return [in_step_order(dumps, folder)] if dumps else []


def recognise(log: LogFiles) -> bool:
    return _is_dump(log) or (console.has_line(log, _BANNER) and console.has_line(log, _TRAINING_RESULTS))


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if log.container is Container.TEXT:
        return any_table.read_averages(Table("NeMo-RL's console output", log, _console_rows), options, report)
    if not _is_dump(log):
        return home_made.read_in_place_of(FORMAT, log, options, report)
    return any_table.read_rollouts(Table("NeMo-RL's rollouts", log, _dumped_rows), options, report)


def _is_dump(log: LogFiles) -> bool:
    return log.first_keys >= {"content", "rewards", "idx"}


def _console_rows(log: LogFiles) -> Iterator[Row]:
    """The banner's step starts again at each epoch, so the rows carry both."""
    counters: dict[str, int] = {}
    section = None
    for line in console.lines(log):
        if banner := _BANNER.search(line):
            counters[banner[1].lower()], section = int(banner[2]), None
        elif heading := _SECTION.search(line):
            section = heading[1]
        elif _OTHER_SECTION.search(line):
            section = None
        elif section and (bullet := _BULLET.search(line)):
            name = bullet[1] if section == "Training" else f"validation/{bullet[1]}"
            yield {"step": 0, **counters, name: bullet[2]}


def _dumped_rows(log: LogFiles) -> Iterator[Row | None]:
    """With dynamic sampling, `rewards` also covers prompts that were dropped, and so does not match the row."""
    for part in log.parts():
        step = step_in_name(Path(part.name))
        for line in map(as_row, log.values(part)):
            turns = _unwrapped(line.get("content")) if line else None
            if line is None or not isinstance(turns, list) or not turns:
                yield None
                continue
            prompt, completion = _transcript(turns)
            reward = _unwrapped(line.get("filtered_rewards", line.get("rewards")))
            yield {"step": step, "prompt": prompt, "completion": completion, "reward": reward}


def _transcript(turns: list[Json]) -> tuple[list[Json], list[Json]]:
    """Training's turns have no roles. After the prompt, the policy and the environment take turns."""
    if isinstance(turns[0], dict):
        first = next((n for n, turn in enumerate(turns) if (as_row(turn) or {}).get("role") == "assistant"), len(turns))
        return turns[:first], turns[first:]
    has_system_prompt = len(turns) % 2 == 0 and len(turns) > 2  # without one, the number of turns is odd
    first = 2 if has_system_prompt else 1
    replies = [{"role": "tool" if n % 2 else "assistant", "content": turn} for n, turn in enumerate(turns[first:])]
    return [{"role": "user", "content": turn} for turn in turns[:first]], replies


def _unwrapped(value: Json) -> Json:
    """Every value stands in a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value
