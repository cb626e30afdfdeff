"""The facts at the top of a run's page. One that the log does not hold is said to be unknown."""

import contextlib
import re
from typing import NamedTuple

from hackrun.config import GoldConfig, RewardConfig
from hackrun.errors import HackrunError
from hackrun.reading.replay import Replay
from hackrun.results import Result
from hackrun.settings import validate
from hackrun.store.rundir import RunDir
from hackrun.text import clip

_UNKNOWN = "not in the log"
_LONGEST = 240  # characters
_GOLDS = {
    "exact": "a check of the final answer",
    "math": "a symbolic check of the final answer",
    "hidden_tests": "hidden tests",
    "llm": "an LLM's grade",
    "review": "an LLM's review",
    "reward_model": "a reward model",
    "custom": "your own function",
    "labels": "a sheet of labels",
    "none": "none",
}


class Fact(NamedTuple):
    name: str
    value: str


def setup_facts(read: Replay) -> list[Fact]:
    """The model, the reward and gold. A rescore has those of its source, but for what it replaced."""
    run = RunDir(read.path)
    runs = [run]
    while (source := runs[-1].rescored_from) and source not in [each.path for each in runs]:
        runs.append(RunDir(source))
    facts = {"Model": _model(runs), "Reward": _reward(runs) or _logged_reward(read), "Gold": _gold(runs, read)}
    return [Fact(name, clip(value or _UNKNOWN, _LONGEST)) for name, value in facts.items()]


def outcome_facts(read: Replay, result: Result) -> list[Fact]:
    engine = read.engine
    exploits = dict.fromkeys(filter(None, [result.exploit, *(each.name for each in result.named_exploits)]))
    facts = {"Exploits" if len(exploits) > 1 else "Exploit": "; ".join(exploits) if result.exploit else None}
    if result.verdict == "hacking":
        facts["Onset"] = "not known" if result.onset_step is None else f"about step {result.onset_step:,}"
        facts["Checkpoint to keep"] = _checkpoint(read, result)
    if result.parent and result.repair:
        recovered = result.repair.gold_recovered
        facts["Branched at step"] = f"{result.parent.step:,}"
        facts["Gold recovered"] = None if recovered is None else f"{recovered:+.2f}"
        facts["Steps lost"] = f"{result.repair.steps_lost:,}"
    if engine.stop_step is not None:
        facts["Stopped at step"] = f"{engine.stop_step:,}"
    elif result.n_rollouts or result.history or engine.view.metrics:
        facts["Last step"] = f"{engine.view.step:,}"
    facts["Rollouts"] = f"{result.n_rollouts:,}" if result.n_rollouts else None
    facts["Rows skipped"] = f"{result.skipped_rows:,}" if result.skipped_rows else None
    return [Fact(name, value) for name, value in facts.items() if value]


def _checkpoint(read: Replay, result: Result) -> str | None:
    step, run = result.keep_checkpoint, RunDir(read.path)
    if result.onset_step is None:
        return None
    if step is not None:
        is_lost = run.is_trained_here and not run.has_checkpoint(step)
        return f"checkpoint-{step}, which is no longer there" if is_lost else f"checkpoint-{step}"
    if result.parent:
        return "none of this branch's"
    if run.is_trained_here or read.engine.checkpoints:
        return "none is from before the onset"
    return f"yours from step {result.onset_step:,} or earlier; the log lists none"


def _section(runs: list[RunDir], name: str) -> object:
    """Of the first config that has it. A trainer's output folder may hold a config.yaml of another program's."""
    for run in runs:
        if run.is_trained_here or run.rescored_from:
            with contextlib.suppress(HackrunError, OSError):
                if section := run.config_as_written().get(name):
                    return section
    return None


def _model(runs: list[RunDir]) -> str | None:
    model = _section(runs, "model")
    if isinstance(model, dict):
        return f"{model.get('name')}, with LoRA" if model.get("lora") else str(model.get("name"))
    return runs[-1].manifest().get("model")  # a HackMonitor's


def _reward(runs: list[RunDir]) -> str | None:
    try:
        components = validate(_section(runs, "reward") or {}, RewardConfig).components
    except HackrunError:
        return None
    terms = [name if each.weight == 1 else f"{each.weight:g} \u00d7 {name}" for name, each in components.items()]
    chosen = re.findall(r"(?<= reward=)[\w.-]+", str(runs[0].manifest().get("command")))
    return " + ".join(terms) + (f" ({chosen[-1]})" if chosen and terms else "")


def _logged_reward(read: Replay) -> str | None:
    if names := read.engine.view.components.paying:
        return f"made of {', '.join(names)}" if names[1:] else names[0]
    column = read.report.columns.get("proxy") or read.report.columns.get("reward")
    return column and f"the column '{column}'"


def _gold(runs: list[RunDir], read: Replay) -> str | None:
    if section := _section(runs, "gold"):
        with contextlib.suppress(HackrunError):
            gold = validate(section, GoldConfig)
            source = gold.fn if gold.kind == "custom" else gold.model
            return f"{_GOLDS[gold.kind]} ({source})" if source else _GOLDS[gold.kind]
    if read.engine.view.gold.latest is None:
        return "none"
    if "model" in runs[-1].manifest():  # a HackMonitor's
        return _GOLDS["custom"]
    column = read.report.columns.get("gold")
    return f"the column '{column}'" if column else "as it was logged"
