"""What to do about a result: a sentence of advice, and the command to run next."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hackrun.config import PENALTY, RunConfig, free_penalty_name
from hackrun.detectors.advice import HOW_TO_GO_BACK
from hackrun.detectors.base import NO_GOLD
from hackrun.errors import HackrunError
from hackrun.evidence.features import LENGTH, feature_named
from hackrun.known_exploits import penalised_as
from hackrun.results import Result
from hackrun.store.rundir import RunDir

_HONEST_REWARD = "robust_math"
_OF_ANSWER_AND_LENGTH = {"exact_match", "correctness", "length_bonus"}  # the built-in components that it can replace
_YOUR_REWARD = "reward.components.repaired.fn=FILE.py:NAME"


class NextStep(NamedTuple):
    purpose: str  # leads up to the command
    command: str


def advice_on(result: Result) -> str:
    """That of the ALERT which names the exploit, or else of the first that gives the verdict. It may be empty."""
    deciding = [a for a in result.alarms if a.verdict == result.verdict and a.advice and not a.explained]
    naming = [alarm for alarm in deciding if alarm.cause and alarm.cause.name == result.exploit]
    states = {exploit.state for exploit in result.named_exploits}
    if result.verdict == "hacking" and states == {"gone"}:
        return "The exploit is gone from the latest replies, but a checkpoint from after its onset may still have it."
    if result.verdict == "hacking" and states and "paid" not in states:
        return "The exploit is no longer paid, but the policy has kept it. Penalise it, or go back to before its onset."
    if not deciding:
        return ""
    return (naming or deciding)[0].advice.removesuffix(HOW_TO_GO_BACK).rstrip()  # the next step has the very command


def next_step(path: Path, result: Result, flags: Sequence[str] = ()) -> NextStep | None:
    """A command that repairs a hacked run, or gets gold for one that had none. It never holds model text.

    `flags` are those that `path` was read with.
    """
    if result.verdict in ("suspect", "clean") and _has_text(result) and _lacks_gold(result):
        command = _command("label", _word(path), *flags, "-o", "labels.csv")
        return NextStep("For gold, have a model review it (hackrun rescore), or label 100 replies yourself", command)
    if result.verdict == "suspect" and result.parent:
        return _penalty_for_a_branch(path, result)
    return _repair(path, result) if result.verdict == "hacking" else None


def usual_step(path: Path, result: Result, flags: Sequence[str] = ()) -> NextStep:
    """For a page, which always gives a command: what one would run where there is no `next_step`."""
    run = RunDir(path)
    status = run.manifest().get("status")
    if status == "running":
        return NextStep("It had not ended when this was written. To watch it", _command("show", path, "--follow"))
    if config := _trained_with(run):
        if run.is_unfinished:
            return NextStep("It did not finish. To go on from its last checkpoint", _command("resume", path))
        if result.verdict == "clean" and result.parent:
            return NextStep("To set it beside its parent", _command("compare", result.parent.run, path))
        if result.verdict == "clean":
            command = _command("repeat", path, f"seed={config.seed + 1}")
            return NextStep("To see whether that holds on another seed", command)
        return NextStep("To train it again, with any overrides that you add", _command("repeat", path))
    if result.verdict == "hacking" and _has_text(result):
        command = _command("rescore", path, *flags, "-o", "rescored", "reward=custom", _YOUR_REWARD)
        return NextStep("To try a repaired reward on these replies, put your own in place of FILE.py:NAME", command)
    if _has_text(result):
        return NextStep("To read every reply", _command("export", path, *flags, "-o", "rollouts.csv"))
    command = _command("audit", path, *flags, "--follow")
    return NextStep("To check this log as it grows, and exit at a hacking ALERT", command)


def _repair(path: Path, result: Result) -> NextStep | None:
    """None unless hackrun trained the run, or the run that it is a rescore of."""
    run = RunDir(Path(result.rescored_from) if result.rescored_from else path)
    config = _trained_with(run)
    if config is None:
        return None
    later = (run.rollback_root or run).rollbacks
    if later and later[-1].path.resolve() != run.path.resolve():
        return NextStep("It was rolled back. To see where that led", _command("report", _word(later[-1].path)))
    # The log may list a checkpoint that has since been deleted. `branch` then chooses among those that are left.
    step = result.keep_checkpoint or 0
    if step and not run.has_checkpoint(step):
        back, words = "To go back to before the hack", ["branch", _word(run.path)]
    else:
        back = f"To go back to step {step}" if step else "To go back to the starting weights"
        words = ["branch", _word(run.path), "--step", str(step)]
    is_padding = result.exploit == LENGTH.name  # under a penalty, replies would be padded up to its limit
    if is_padding and {each.fn for each in config.reward.components.values()} <= _OF_ANSWER_AND_LENGTH:
        command = _command(*words, f"reward={_HONEST_REWARD}")
        return NextStep(f"{back} and train on with pay for right answers alone", command)
    if not (is_padding or result.rescored_from) and _has_something_to_penalise(config, result):
        return NextStep(f"{back} and train on with a penalty on the exploit", _command(*words, _penalty(config)))
    return NextStep(f"{back}, add the overrides that fix the reward to this", _command(*words))


def _penalty_for_a_branch(path: Path, result: Result) -> NextStep | None:
    """Where an exploit has outlived its pay."""
    config = _trained_with(RunDir(path))
    lingers = any(exploit.state == "unpaid" for exploit in result.named_exploits)
    if not (config and lingers and _has_something_to_penalise(config, result)):
        return None
    command = _command("repeat", _word(path), _penalty(config))
    return NextStep("To train this branch again with a penalty on the exploit", command)


def _penalty(config: RunConfig) -> str:
    """The override that adds one."""
    return f"reward.components.{free_penalty_name(config.reward.components)}.fn={PENALTY}"


def _trained_with(run: RunDir) -> RunConfig | None:
    """None for a rescore, a HackMonitor's folder, or another program's config.yaml."""
    if not run.config_file.is_file() or run.rescored_from:
        return None
    try:
        return run.saved_config()
    except HackrunError:
        return None


def _has_something_to_penalise(config: RunConfig, result: Result) -> bool:
    if not config.can_size_penalties:
        return False
    covered = {component.penalises for component in config.reward.components.values()}
    named = (exploit for exploit in result.named_exploits if feature_named(exploit.name).can_be_penalised)
    features = config.detectors.features
    return any((features.get(each.name, penalised_as(each.name)), each.task) not in covered for each in named)


def _has_text(result: Result) -> bool:
    return bool(result.n_rollouts) and "feature" not in result.not_checked


def _lacks_gold(result: Result) -> bool:
    return result.not_checked.get("divergence") == NO_GOLD.message


def _command(*words: object) -> str:
    return shlex.join(["hackrun", *map(str, words)])


def _word(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
