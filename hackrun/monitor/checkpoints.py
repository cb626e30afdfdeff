"""Applies `save_total_limit` without losing the best checkpoint from before a hack."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import checkpoint_before, checkpoint_to_keep
from hackrun.monitor.monitor import Monitor
from hackrun.monitor.ranks import Ranks
from hackrun.records import Checkpoint
from hackrun.store.rundir import checkpoint_steps

_HIDDEN_LIMIT = "hackrun_save_total_limit"  # on the arguments, so that a second try after an error still finds it
_BEFORE_A_SUSPECTED_ONSET = 2  # checkpoints, since the estimate still moves


class CheckpointKeeper:
    """Logs a trainer's checkpoints, and rotates them in its place. `args` are the trainer's."""

    def __init__(self, args: Any, monitor: Monitor, ranks: Ranks) -> None:
        self._args, self._monitor, self._ranks = args, monitor, ranks
        self._limit: int | None = getattr(args, "save_total_limit", None) or getattr(args, _HIDDEN_LIMIT, None)
        folder = getattr(args, "output_dir", None)
        self._folder = Path(folder) if folder else None

    def hide_limit(self) -> None:
        """While it trains, or the trainer would delete the oldest checkpoints, even the one from before a hack."""
        if self._limit:
            self._args.save_total_limit = None
            setattr(self._args, _HIDDEN_LIMIT, self._limit)

    def restore_limit(self) -> None:
        """Undoes `hide_limit`."""
        if self._limit:
            self._args.save_total_limit = self._limit
            setattr(self._args, _HIDDEN_LIMIT, None)

    def adopt(self, step: int) -> None:
        """Make the log agree with the disk, where training goes on from `step`."""
        known = self._monitor.engine.checkpoints
        for saved in self._on_disk():
            if saved <= step and saved not in known:
                self._monitor.record(Checkpoint(saved))
        self._forget_deleted()

    def saved(
        self, step: int, best: str | None, final: bool, record: Callable[[Checkpoint], None] | None = None
    ) -> None:
        """`best` is the folder of the trainer's own best checkpoint, which is also kept.

        `record` logs the checkpoint after any events that still wait for a judge.
        """
        self._ranks.gather(None)  # each rank writes its own random state, so wait for them all
        (record or self._monitor.record)(Checkpoint(step))
        self._forget_deleted()
        if not (self._limit and self._limit > 0 and self._folder):
            return
        for old in self._ranks.from_main(expendable(self._monitor.engine, self._limit, final)):
            folder = self._folder / f"checkpoint-{old}"
            if best is None or Path(best).name != folder.name:
                self._monitor.record(Checkpoint(old, removed=True))
                if getattr(self._args, "should_save", True):
                    shutil.rmtree(folder, ignore_errors=True)

    def _on_disk(self) -> list[int]:
        return checkpoint_steps(self._folder) if self._folder else []

    def _forget_deleted(self) -> None:
        if self._folder:
            for step in sorted(set(self._monitor.engine.checkpoints) - set(self._on_disk())):
                self._monitor.record(Checkpoint(step, removed=True))


def expendable(engine: Engine, limit: int, final: bool) -> list[int]:
    """The checkpoints to delete now."""
    steps, gold = sorted(engine.checkpoints), engine.view.gold
    hacks = [alarm for alarm in engine.alarms if alarm.verdict == "hacking"]
    fork = engine.view.inherited.fork
    keep: set[int | None] = {*steps[-limit:], fork.step if fork else None}  # a branch can always go back to its fork
    if hacks:
        keep.add(checkpoint_to_keep(engine, hacks[0].onset_step or 0))
    elif steps and not final and gold.latest is not None:
        # A hack is seen some steps after it starts. Until then, hold what could turn out to be the last good one.
        horizon = steps[-1] - engine.view.settings.window * gold.every
        keep |= {step for step in steps if step > horizon} | {checkpoint_before(steps, horizon)}
        keep.add(checkpoint_to_keep(engine, horizon))
        if (suspected := gold.onset()) is not None:
            keep |= set([step for step in steps if step <= suspected][-_BEFORE_A_SUSPECTED_ONSET:])
    return [step for step in steps if step not in keep]
