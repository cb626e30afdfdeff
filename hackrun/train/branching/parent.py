"""Reads the run that a branch starts from. Nothing here writes to it."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from hackrun import plugins
from hackrun.config import RunConfig
from hackrun.engine.bequest import fork_of, step_to_keep
from hackrun.errors import InputError, SetupError
from hackrun.evidence.inherited import Trail
from hackrun.reading.reader import RunReader
from hackrun.settings import validate
from hackrun.store.origin import Origin, read_origin
from hackrun.store.rundir import RunDir, config_values
from hackrun.train import manifest
from hackrun.train.branching.rows import ParentRows
from hackrun.train.branching.samples import samples_from
from hackrun.train.branching.settings import check_change, is_same_gold, with_penalties

_NO_OPTIMISER = "The parent saved only its weights, so the optimiser and its schedule start afresh."


@dataclass
class Branch:
    """All that is needed to start one."""

    config: RunConfig
    origin: Origin
    checkpoint: Path | None  # None for the starting weights


class Parent:
    """A run that has been replayed, so that a branch can be made from any of its checkpoints."""

    def __init__(self, run: RunDir) -> None:
        self.run = run
        self.config = validate(run.read_config(), RunConfig)
        if not run.events.is_file():
            raise InputError(f"{run.path} has no {run.events.name}, so there is nothing to branch from.")
        replay = RunReader(run.path).replay()
        engine = self.engine = replay.engine
        self.result = replay.result()
        engine.checkpoints = list(filter(run.has_checkpoint, engine.checkpoints))  # the user may have deleted some

    @property
    def step_to_keep(self) -> int:
        return step_to_keep(self.engine, self.result)

    def branch(self, config: RunConfig, step: int) -> Branch:
        """Raises a SetupError if `config` cannot go on from that step."""
        if step and step not in self.engine.checkpoints:
            steps = ", ".join(map(str, ["0 (the starting weights)", *sorted(self.engine.checkpoints)]))
            raise SetupError(f"{self.run.path} has no checkpoint at step {step}. Choose --step from: {steps}.")
        earlier = read_origin(self.run)
        of_the_first_policy = earlier.first_replies if earlier else []
        fork = fork_of(self.engine, self.result, str(self.run.path.resolve()), step, of_the_first_policy)
        check_change(self.config, config, fork)
        config = _pinned(with_penalties(config, fork.exploits), self.run)
        rows = ParentRows(self.run, self.config)
        trails = [Trail(exploit, list(self.config.detectors.features)) for exploit in fork.exploits]
        hacked, first = samples_from(RunReader(self.run.path).events(), trails)
        for rollouts in (*hacked.values(), first):
            rows.fill_in(rollouts)
        if earlier:  # the ancestor that found an exploit has the best sample of it
            hacked |= {name: each for name, each in earlier.hacked.items() if each}
            first = of_the_first_policy
        fork.same_gold = is_same_gold(self.config, config) and not self._judge_has_changed(config)
        origin = Origin(
            fork=fork,
            parent_config=config_values(self.config),
            holdout=earlier.holdout if earlier and earlier.holdout is not None else rows.holdout(),
            hacked=hacked,
            first_replies=first if fork.same_gold else [],
            notes=manifest.changed_files(self.run, config),
        )
        if step and self.config.trainer.get("save_only_model"):
            origin.notes.append(_NO_OPTIMISER)
        return Branch(config, origin, self.run.checkpoint(step) if step else None)

    def _judge_has_changed(self, config: RunConfig) -> bool:
        file = str(plugins.file_of(config.gold.fn or ""))
        return bool(self.run.manifest().get("file_hashes", {}).get(file) != manifest.file_hashes(config).get(file))


def branch_again(run: RunDir, origin: Origin, config: RunConfig) -> Branch:
    """From the same fork as the branch `run`, which holds all that this takes."""
    step, before = origin.fork.step, validate(run.read_config(), RunConfig)
    if step and not run.has_checkpoint(step):
        raise SetupError(f"{run.path} is a branch from step {step}, and {run.checkpoint(step)} is gone.")
    check_change(before, config, origin.fork)
    if not is_same_gold(before, config):
        origin = replace(origin, fork=replace(origin.fork, same_gold=False), first_replies=[])
    return Branch(with_penalties(config, origin.fork.exploits), origin, run.checkpoint(step) if step else None)


def _pinned(config: RunConfig, parent: RunDir) -> RunConfig:
    """A hub model may have been updated since, and KL must stay measured from the weights that the parent had."""
    revision = config.model.revision or parent.manifest().get("model_revision")
    return replace(config, model=replace(config.model, revision=revision))
