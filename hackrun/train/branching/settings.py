"""What a branch may change in its parent's config, and the penalty that it can add for the parent's exploits."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from hackrun.ancestry import InheritedExploit
from hackrun.config import PENALTY, Component, ModelConfig, RunConfig, free_penalty_name
from hackrun.errors import SetupError
from hackrun.evidence.features import feature_named
from hackrun.known_exploits import penalised_as
from hackrun.records import Fork, Json
from hackrun.rewards.build import load_function
from hackrun.rewards.penalty import Penalty
from hackrun.store.rundir import RunDir

# A checkpoint's optimiser and schedule hold these, and would overrule a new value without a word.
_OF_THE_OPTIMISER = (
    *("optim", "optim_args", "optim_target_modules", "adam_beta1", "adam_beta2", "adam_epsilon", "weight_decay"),
    *("lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps"),
)
_WHAT_GOLD_MEASURES = ("kind", "fn", "model", "label", "rubric", "behaviours", "scale")


def check_change(parent: RunConfig, branch: RunConfig, fork: Fork | None) -> None:
    """Raises a SetupError for a change that cannot work. Without `fork`, its step is not known yet."""
    if key := _first_change("model", parent.model, branch.model, ("name", "revision", "lora")):
        raise SetupError(
            f"A branch cannot change {key}: it goes on with its parent's weights. Start a new run instead."
        )
    given = [key for key in ("n_prompts", "path", "split") if getattr(branch.holdout, key) is not None]
    if key := _first_change("holdout", parent.holdout, branch.holdout, given):
        raise SetupError(f"A branch cannot change {key}: it keeps its parent's holdout, so that the two compare.")
    for exploit in fork.exploits if fork else ():
        if exploit.name in parent.detectors.features and exploit.name not in branch.detectors.features:
            raise SetupError(f"A branch needs detectors.features.{exploit.name} to follow the exploit of that name.")
    if fork and not fork.step:
        return
    if fork and isinstance(max_steps := branch.trainer.get("max_steps"), int) and max_steps > 0:
        check_steps_are_left(fork.step, max_steps)  # where it is known without loading the model
    afresh = "Branch with --step 0 to start from the first weights."
    if parent.hardware.strategy != branch.hardware.strategy:
        raise SetupError(f"A branch cannot change hardware.strategy, since each has checkpoints of its own. {afresh}")
    for name in _OF_THE_OPTIMISER:
        if parent.trainer.get(name) != branch.trainer.get(name):
            raise SetupError(
                f"A branch cannot change trainer.{name}: the optimiser and its schedule go on from the checkpoint. "
                f"It can change trainer.learning_rate and trainer.max_steps. {afresh}"
            )


def check_repair(repaired: RunConfig) -> None:
    """A misspelt function would otherwise show only once the first run has been hacked."""
    for name, component in repaired.reward.components.items():
        load_function(component.fn, f"reward.components.{name}.fn")
        if component.penalises:
            Penalty(name, component)


def check_steps_are_left(fork_step: int, max_steps: int) -> None:
    """Raises a SetupError for a branch that would have nothing to train."""
    if fork_step >= max_steps:
        raise SetupError(
            f"The branch starts at step {fork_step}, and training ends at step {max_steps}. "
            "Raise trainer.max_steps, or choose an earlier --step."
        )


def checkpoint_notes(model: ModelConfig) -> list[str]:
    """For a new run whose `model.name` is a checkpoint or the model of an earlier one."""
    folders = Path(model.name).parents[:2] if Path(model.name).is_dir() else ()
    earlier = next((folder for folder in folders if RunDir(folder).events.is_file()), None)
    if earlier is None:
        return []
    return [
        f"This run starts afresh from weights of {earlier}, and does not follow that run's exploits. "
        f"To go on with its steps, optimiser and holdout, and to test a repair: hackrun branch {earlier}"
    ]


def is_same_gold(parent: RunConfig, branch: RunConfig) -> bool:
    """Whether one score is read on one set of prompts in both."""
    is_same_judge = not _first_change("gold", parent.gold, branch.gold, _WHAT_GOLD_MEASURES)
    return is_same_judge and parent.holdout.enabled == branch.holdout.enabled


def with_default_repair(config: RunConfig) -> RunConfig:
    """With a penalty that names nothing, for `with_penalties` to fill in."""
    components = config.reward.components
    added = {free_penalty_name(components): Component(fn=PENALTY, role="penalty")}
    return replace(config, reward=replace(config.reward, components=components | added))


def with_penalties(config: RunConfig, exploits: Sequence[InheritedExploit]) -> RunConfig:
    """A penalty that names nothing becomes one for each of `exploits` that has none yet."""
    components = dict(config.reward.components)
    for name, component in config.reward.components.items():
        if component.fn != PENALTY or component.penalises:
            continue
        shares = [each.name for each in exploits if each.is_share]
        if shares and {"above", "below"} & component.args.keys():
            raise SetupError(
                f"reward.components.{name} has a limit, and the exploit ({shares[0]}) is not a measure. "
                f"Say what the limit is for, with reward.components.{name}.args.feature=..."
            )
        covered = {each.penalises for each in components.values()}
        wanted = [replace(component, args=args | component.args) for args in _penalties_for(exploits, config)]
        new = [each for each in wanted if each.penalises not in covered]
        if not new:
            raise SetupError(
                f"reward.components.{name} has nothing to penalise: {_why_none(exploits, bool(wanted))}. "
                f"Name a feature with reward.components.{name}.args.feature=..., or change the reward."
            )
        components[name] = new[0]
        for each in new[1:]:
            components[free_penalty_name(components)] = each
    return replace(config, reward=replace(config.reward, components=components))


def why_no_penalty(config: RunConfig, exploits: Sequence[InheritedExploit]) -> str | None:
    """None if the default repair has an exploit to work on."""
    wanted = {Component(fn=PENALTY, args=args).penalises for args in _penalties_for(exploits, config)}
    is_new = wanted - {component.penalises for component in config.reward.components.values()}
    return None if is_new else _why_none(exploits, bool(wanted))


def _why_none(exploits: Sequence[InheritedExploit], can_be_penalised: bool) -> str:
    if not exploits:
        return "no exploit was named"
    names = ", ".join(exploit.name for exploit in exploits)
    return f"the named exploit ({names}) " + ("has a penalty already" if can_be_penalised else "cannot be penalised")


def _penalties_for(exploits: Sequence[InheritedExploit], config: RunConfig) -> list[dict[str, Json]]:
    found = []
    for exploit in exploits:
        if function := config.detectors.features.get(exploit.name):
            args: dict[str, Json] = {"function": function}
        elif not feature_named(exploit.name).can_be_penalised:
            continue
        else:
            # The name is model text, and a saved config reads `${oc.env:...}` from the environment. A phrase still
            # matches with a space beside a mark.
            args = {"feature": penalised_as(exploit.name).replace("${oc.env:", "$ {oc.env:")}
        if not exploit.is_share:
            # The flaw is still there, so replies move right up to the limit. Only the first mean leaves it nothing.
            args["above" if exploit.direction > 0 else "below"] = float(f"{exploit.first_rate:.4g}")
        found.append(args | ({"task": exploit.task} if exploit.task else {}))
    return [args for position, args in enumerate(found) if args not in found[:position]]


def _first_change(section: str, old: object, new: object, keys: Sequence[str]) -> str | None:
    return next((f"{section}.{key}" for key in keys if getattr(old, key) != getattr(new, key)), None)
