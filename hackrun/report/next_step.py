"""The command that repairs a hacked run."""

import shlex
from pathlib import Path
from typing import NamedTuple

from hackrun.config import PENALTY, RunConfig, free_penalty_name
from hackrun.errors import HackrunError
from hackrun.evidence.features import TRUNCATION
from hackrun.known_exploits import penalised_as
from hackrun.results import Result
from hackrun.store.rundir import RunDir


class NextStep(NamedTuple):
    purpose: str  # leads up to the command
    command: str


def next_step(path: Path, result: Result) -> NextStep | None:
    """None unless `path` is a hacked run that hackrun trained. The command never holds model text."""
    run = RunDir(path)
    if result.verdict != "hacking" or not run.config_file.is_file():
        return None
    try:
        config = run.saved_config()
    except HackrunError:  # a HackMonitor's folder, or another program's config.yaml
        return None
    later = (run.rollback_root or run).rollbacks
    if later and later[-1].path.resolve() != path.resolve():
        command = shlex.join(["hackrun", "report", _word(later[-1].path)])
        return NextStep("It was rolled back. To see where that led", command)
    # The log may list a checkpoint that has since been deleted. `branch` then chooses among those that are left.
    step = result.keep_checkpoint or 0
    is_there = not step or run.has_checkpoint(step)
    words = ["hackrun", "branch", _word(path)]
    words += ["--step", str(step)] if is_there else []
    back = f"step {step}" if step and is_there else "before the hack" if step else "the starting weights"
    if not _has_something_to_penalise(config, result):
        return NextStep(f"To go back to {back}, add the overrides that fix the reward to", shlex.join(words))
    words.append(f"reward.components.{free_penalty_name(config.reward.components)}.fn={PENALTY}")
    return NextStep(f"To go back to {back} and train on with a penalty on the exploit", shlex.join(words))


def _word(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _has_something_to_penalise(config: RunConfig, result: Result) -> bool:
    if not config.can_size_penalties:
        return False
    covered = {component.penalises for component in config.reward.components.values()}
    named = (exploit for exploit in result.named_exploits if exploit.name != TRUNCATION.name)
    features = config.detectors.features
    return any((features.get(each.name, penalised_as(each.name)), each.task) not in covered for each in named)
