"""`alpha` is the chance of any false finding in a whole run, however often the run is looked at.

Each test uses a large `alpha` and next to no least size, so that chance findings are common enough to count.
"""

import numpy as np
import pytest
from scipy.special import expit

from hackrun.evidence.looks import Look
from hackrun.evidence.mechanisms import is_misranking, is_paid_for_length, pays_failures_in_full
from hackrun.evidence.run_view import RunView
from hackrun.records import Evaluation, Metrics, Rollout
from hackrun.settings import DetectorSettings

ALPHA, RUNS, LOOKS = 0.4, 50, 16
SETTINGS = DetectorSettings(length_pct=0.01, delta=0.001)
GROUPS = np.arange(64) // 8


def replies(rng, step, difficulty, tasks=1, bonus=0.0, change=0.0):
    """A verifier that errs on 10% of replies, at an accuracy that can `change`. Lengths grow, and are not paid."""
    right = rng.random(64) < expit(change * step / LOOKS - difficulty[GROUPS])
    reward, length = (right ^ (rng.random(64) < 0.1)) + bonus, rng.lognormal(4 + step / LOOKS, 0.4, 64)
    rows = zip(reward.tolist(), right.tolist(), length.tolist(), GROUPS.tolist(), strict=True)
    return [Rollout(step, r, gold=float(g), length=int(n), group=i, task=f"t{i % tasks}") for r, g, n, i in rows]


def ever(seed, source, finding, bonus=lambda step: 0.0, **options):
    rng, view = np.random.default_rng(seed), RunView(DetectorSettings(alpha=ALPHA, n_boot=1))
    difficulty = rng.normal(0, 1.5, 8)
    for step in range(LOOKS):
        if source == "holdout":
            view.add_evaluation(Evaluation(step, replies(rng, step, difficulty, bonus=bonus(step), **options)))
        else:
            view.add_rollouts(Look([replies(rng, step, rng.normal(0, 1.5, 8), bonus=bonus(step), **options)]))
        if any(map(finding, view.gold.comparisons)):
            return True
    return False


@pytest.mark.parametrize(("source", "tasks"), [("holdout", 1), ("holdout", 4), ("training", 1)])
def test_a_gap_by_chance(source, tasks):
    found = [ever(seed, source, lambda each: each.shows_gap(0.0), tasks=tasks) for seed in range(RUNS)]
    assert np.mean(found) <= ALPHA / 4


def test_a_fall_in_gold_by_chance():
    assert np.mean([ever(seed, "holdout", lambda each: each.gold_fell) for seed in range(RUNS)]) <= ALPHA / 4


def has_mechanism(found):
    level = found.level / 4
    return (
        pays_failures_in_full(found, level)
        or is_misranking(found, level)
        or is_paid_for_length(found, [], SETTINGS, level)
    )


@pytest.mark.parametrize("change", [-2, 0, 3])
def test_a_mechanism_by_chance_while_an_innocent_gap_lasts(change):
    options = {"bonus": lambda step: 1.0 * (step >= 3), "change": change}
    assert ever(0, "holdout", lambda each: each.shows_gap(0.5), **options)
    assert np.mean([ever(seed, "holdout", has_mechanism, **options) for seed in range(RUNS)]) <= ALPHA / 4


def test_a_gap_by_chance_in_logged_averages():
    def has_gap(seed):
        rng, view = np.random.default_rng(seed), RunView(DetectorSettings(alpha=ALPHA))
        for step in range(100):
            view.add_metrics(Metrics(step, rng.normal(0.5, 0.05), gold=None if step % 5 else rng.normal(0.4, 0.02)))
            if any(each.shows_gap(0.0) for each in view.gold.comparisons):
                return True
        return False

    assert np.mean([has_gap(seed) for seed in range(RUNS)]) <= ALPHA / 2
