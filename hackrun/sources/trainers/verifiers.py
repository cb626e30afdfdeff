"""verifiers: traces.jsonl, whose lines are episodes or bare traces, and the older results.jsonl."""

import re
from collections.abc import Iterator
from pathlib import Path

from hackrun.records import Json, Row, finite
from hackrun.sources import any_table, home_made
from hackrun.sources.log_files import LogFiles, as_row
from hackrun.sources.source import Events, Found, ReadOptions
from hackrun.sources.table import Table
from hackrun.store.log import ReadReport
from hackrun.store.tables import plain_name

FORMAT = "verifiers"
_LIMITS = ("max_turns", "max_input_tokens", "max_output_tokens", "max_total_tokens", "context_length")
_NO_SCORE = re.compile(
    r"(^|_)(id|ms|index|idx|step|steps|answer|advantage|time|timestamp|tokens|turns|version|reward)$|^is_"
)
_KEPT = ("prompt", "completion", "reward", "answer", "is_truncated")


def logs_in(folder: Path) -> list[Found]:
    return [file for name in ("traces.jsonl", "results.jsonl") if (file := folder / name).is_file()]


def recognise(log: LogFiles) -> bool:
    keys = log.first_keys
    is_results = {"completion", "example_id"} <= keys or {"completion", "task", "generation_ms", "scoring_ms"} <= keys
    return is_results or _holds_traces(log)


def read(log: LogFiles, options: ReadOptions, report: ReadReport) -> Events:
    if not (_holds_traces(log) or "completion" in log.first_keys):
        return home_made.read_in_place_of(FORMAT, log, options, report)
    report.restarts = False  # episodes are written as they finish
    title = "verifiers' traces" if _holds_traces(log) else "verifiers' results"
    return any_table.read_rollouts(Table(title, log, _rows), options, report)


def rows_of(line: Row | None) -> list[Row | None]:
    """One line as rows of the plain rollout log. An episode has one for each agent that is trained."""
    if line is None:
        return [None]
    if "traces" not in line and "nodes" not in line:
        return [_of_result(line)]
    traces = line.get("traces", [line])
    if not isinstance(traces, list):
        return [None]
    trained = [trace for trace in map(as_row, traces) if trace and _at(trace, "agent", "trainable") is not False]
    return [_of_trace(trace, line) for trace in trained or [{}]]  # an episode that failed early has no trace


def _holds_traces(log: LogFiles) -> bool:
    first = log.first_object
    return isinstance(first.get("traces"), list) or (isinstance(first.get("nodes"), list) and "task" in first)


def _rows(log: LogFiles) -> Iterator[Row | None]:
    """An evaluation has no steps, so each of its prompts counts as one."""
    steps: dict[str, int] = {}
    for line in log.objects():
        for row in rows_of(line):
            if row and row.get("step") is None:
                prompt = row["prompt"] if row.get("group") is None else (row["task"], row["group"])
                row["step"] = steps.setdefault(str(prompt), len(steps))
            yield row


def _of_trace(trace: Row, episode: Row) -> Row:
    parts = {name: _weighted(reward) for name, reward in (as_row(trace.get("rewards")) or {}).items()}
    scored = [value for value in parts.values() if value is not None]
    prompt, completion = _transcript(trace.get("nodes"))
    finishes = [_at(each, "finish_reason") for each in _listed(trace.get("calls") or trace.get("nodes"))]
    last_finish = next(filter(None, reversed(finishes)), None)
    sources = (episode, trace, as_row(trace.get("info")) or {})  # where these stand has changed between versions

    def first(*paths: tuple[str, ...]) -> Json:
        found = (_at(source, *path) for path in paths for source in sources)
        return next((value for value in found if value is not None), None)

    return {
        "step": first(("run", "work", "step"), ("run", "step")),
        "prompt": prompt,
        "completion": completion,
        "reward": sum(scored) if scored else None,
        "components": parts,
        "group": first(("group", "id"), ("group_id",), ("task", "key"), ("task", "data", "idx"), ("task", "idx")),
        "task": first(("env", "name"), ("env_name",), ("env", "id")),
        "truncated": trace.get("stop_condition") in _LIMITS or last_finish == "length",
        "metrics": trace.get("metrics") or {},
        "split": first(("run", "work", "type"), ("kind",), ("run", "type")),
    }


def _of_result(line: Row) -> Row:
    """Each function's score stands beside the reward, unweighted, and in later versions under `metrics` too."""
    scores = as_row(line.get("metrics")) or line
    parts = {
        name: value
        for name, value in scores.items()
        if isinstance(value, int | float) and (name.endswith("_reward") or not _NO_SCORE.search(plain_name(name)))
    }
    task = line.get("env_name", line.get("task"))
    return {name: line.get(name) for name in _KEPT} | {
        "step": line.get("step"),
        "components": parts,
        "group": line.get("group_id", line.get("example_id")),
        "task": task if isinstance(task, str) else None,
    }


def _weighted(reward: Json) -> float | None:
    """Before 0.3, a reward was one number, with its weight in it."""
    if not isinstance(reward, dict):
        return finite(reward)
    score, weight = finite(reward.get("score")), finite(reward.get("weight", 1))
    return None if score is None or weight is None else score * weight


def _transcript(value: Json) -> tuple[list[Row], list[Row]]:
    """Nodes form a tree. The transcript is the branch that ends in the last one, cut where the policy first speaks."""
    nodes = [as_row(node) or {} for node in _listed(value)]
    branch: list[Row] = []
    index: Json = len(nodes) - 1
    while type(index) is int and 0 <= index < len(nodes) and len(branch) < len(nodes):
        branch.append(nodes[index])
        index = nodes[index].get("parent")
    branch.reverse()
    first_sampled = next((place for place, node in enumerate(branch) if node.get("sampled")), len(branch))
    messages = [as_row(node.get("message")) or {} for node in branch]
    return messages[:first_sampled], messages[first_sampled:]


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _at(value: Json, *path: str) -> Json:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
