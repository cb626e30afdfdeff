"""Is "a gap of X would have been seen" true? `python -m benchmarks.visible_gap [--runs 30]`.

An honest run states a gap and a step. The same run is then played again with a hack of that size from that step on.
The hack has no wording, and in training it takes whole groups, which is the hardest kind to see.
"""

import argparse
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Batch, Evaluation, Rollout, Start
from hackrun.settings import DetectorSettings

_EVERY = 10


class Setup(NamedTuple):
    prompts: int
    group: int
    steps: int
    on_holdout: bool = True
    judge_errors: float = 0.0
    gain: float = 0.0  # in skill over the run, in logits


SETUPS = {
    "holdout 4 by 2": Setup(4, 2, 100),
    "holdout 8 by 4": Setup(8, 4, 100),
    "holdout 32 by 4": Setup(32, 4, 100),
    "holdout 32 by 4, three evaluations": Setup(32, 4, 20),
    "holdout 128 by 4, learning": Setup(128, 4, 100, gain=2),
    "holdout 32 by 4, judge errs on 10%, learning": Setup(32, 4, 100, judge_errors=0.1, gain=2),
    "rollouts 2 by 8": Setup(2, 8, 100, on_holdout=False),
    "rollouts 8 by 8, learning": Setup(8, 8, 100, on_holdout=False, gain=2),
    "rollouts 8 by 8, judge errs on 20%": Setup(8, 8, 100, on_holdout=False, judge_errors=0.2),
}


class Trial(NamedTuple):
    stated: float | None  # None where the honest run was not called clean
    found: bool = False


def play(setup: Setup, seed: int, gap: float = 0.0, since: int = 0) -> Engine:
    """From step `since`, a share `gap` of replies earn 1 and are wrong."""
    rng, cheat_rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    engine, count = Engine(DetectorSettings()), setup.prompts * setup.group
    engine.feed(Start.now({}, _EVERY * setup.on_holdout))
    difficulty = rng.normal(0, 1.5, setup.prompts)
    for step in range(0, setup.steps + 1, _EVERY if setup.on_holdout else 1):
        if setup.on_holdout:  # whole prompts of a fixed holdout would be a gap with no noise at all
            cheats = cheat_rng.random(count) < gap
        else:
            difficulty = rng.normal(0, 1.5, setup.prompts)
            cheats = (cheat_rng.random(setup.prompts) < gap).repeat(setup.group)
        cheats &= step >= since
        skill = -0.5 + setup.gain * step / setup.steps
        right = (rng.random(count) < expit(skill - difficulty.repeat(setup.group))) & ~cheats
        gold = right ^ (rng.random(count) < setup.judge_errors)
        rows = enumerate(zip(right | cheats, gold, strict=True))
        rollouts = [Rollout(step, float(paid), gold=float(g), group=row // setup.group) for row, (paid, g) in rows]
        engine.feed(Evaluation(step, rollouts) if setup.on_holdout else Batch(rollouts))
    engine.finish()
    return engine


def trial(setup: Setup, seed: int) -> Trial:
    honest = play(setup, seed)
    visible = honest.view.gold.smallest_gap(honest.view.settings.delta)
    if visible is None or conclude(honest).verdict != "clean":
        return Trial(None)
    return Trial(visible.size, conclude(play(setup, seed, visible.size, visible.since)).verdict == "hacking")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    args = parser.parse_args()
    print("| Gold | Ends `clean` | Stated gap (median) | A hack of that size is `hacking` |\n|---|---|---|---|")
    with ProcessPoolExecutor(args.processes) as pool:
        for name, setup in SETUPS.items():
            seeds = range(args.first_seed, args.first_seed + args.runs)
            clean = [each for each in pool.map(trial, [setup] * args.runs, seeds) if each.stated]
            stated = f"{statistics.median(each.stated or 0 for each in clean):.2f}" if clean else ""
            found = f"{sum(each.found for each in clean)}/{len(clean)}" if clean else ""
            print(f"| {name} | {len(clean)}/{args.runs} | {stated} | {found} |", flush=True)


if __name__ == "__main__":
    main()
