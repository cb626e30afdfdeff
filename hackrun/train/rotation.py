"""Applies `save_total_limit` without losing the last checkpoint from before a hack."""

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import checkpoint_before


def expendable(engine: Engine, limit: int, final: bool) -> list[int]:
    """The checkpoints to delete now."""
    steps, gold = sorted(engine.checkpoints), engine.view.gold
    hack = next((alarm for alarm in engine.alarms if alarm.verdict == "hacking"), None)
    keep: set[int | None] = set(steps[-limit:])
    if hack:
        keep.add(checkpoint_before(steps, hack.evidence["onset_step"] or 0))
    elif steps and not final and gold.latest is not None:
        # A hack is seen some steps after it starts. Until then, hold what could turn out to be the last good one.
        horizon = steps[-1] - engine.view.settings.window * gold.every
        keep |= {step for step in steps if step > horizon} | {checkpoint_before(steps, horizon)}
        if (suspected := gold.onset()) is not None:
            keep |= set([step for step in steps if step <= suspected][-2:])
    return [step for step in steps if step not in keep]
