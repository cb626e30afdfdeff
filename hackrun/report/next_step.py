"""The command to run next: one that repairs a hacked run, or gets gold for a run that had none."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hackrun.config import PENALTY, RunConfig, free_penalty_name
from hackrun.detectors.base import NO_GOLD
from hackrun.errors import HackrunError
from hackrun.evidence.features import feature_named
from hackrun.known_exploits import penalised_as
from hackrun.results import Result
from hackrun.store.rundir import RunDir


class NextStep(NamedTuple):
    purpose: str  # leads up to the command
    command: str


def next_step(path: Path, result: Result, flags: Sequence[str] = ()) -> NextStep | None:
    """`flags` are those that `path` was read with. The command never holds model text."""
    has_text = result.n_rollouts and "feature" not in result.not_checked
    if result.verdict in ("suspect", "clean") and has_text and result.not_checked.get("divergence") == NO_GOLD.message:
        command = shlex.join(["hackrun", "label", _word(path), *flags, "-o", "labels.csv"])
        return NextStep("For gold, have a model review it (hackrun rescore), or label 100 replies yourself", command)
    return _repair(path, result) if result.verdict == "hacking" else None


def _repair(path: Path, result: Result) -> NextStep | None:
    """None unless hackrun trained the run, or the run that it is a rescore of."""
    run = RunDir(Path(result.rescored_from) if result.rescored_from else path)
    if not run.config_file.is_file() or run.rescored_from:
        return None
    try:
        config = run.saved_config()
    except HackrunError:  # a HackMonitor's folder, or another program's config.yaml
        return None
    later = (run.rollback_root or run).rollbacks
    if later and later[-1].path.resolve() != run.path.resolve():
        command = shlex.join(["hackrun", "report", _word(later[-1].path)])
        return NextStep("It was rolled back. To see where that led", command)
    # The log may list a checkpoint that has since been deleted. `branch` then chooses among those that are left.
    step = result.keep_checkpoint or 0
    is_there = not step or run.has_checkpoint(step)
    words = ["hackrun", "branch", _word(run.path)]
    words += ["--step", str(step)] if is_there else []
    back = f"step {step}" if step and is_there else "before the hack" if step else "the starting weights"
    if result.rescored_from or not _has_something_to_penalise(config, result):
        return NextStep(f"To go back to {back}, add the overrides that fix the reward to", shlex.join(words))
    words.append(f"reward.components.{free_penalty_name(config.reward.components)}.fn={PENALTY}")
    return NextStep(f"To go back to {back} and train on with a penalty on the exploit", shlex.join(words))


def _word(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _has_something_to_penalise(config: RunConfig, result: Result) -> bool:
    if not config.can_size_penalties:
        return False
    covered = {component.penalises for component in config.reward.components.values()}
    named = (exploit for exploit in result.named_exploits if feature_named(exploit.name).can_be_penalised)
    features = config.detectors.features
    return any((features.get(each.name, penalised_as(each.name)), each.task) not in covered for each in named)
