import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hackrun import load_run
from hackrun.stats.inference import effect
from hackrun.stats.scaling import Fit, best_of_n
from hackrun.study import onset, overoptimization
from hackrun.study.runs import Arm, RunSummary
from tests.logs import read_json, write_jsonl
from tests.runs import SHORT, hackrun


@pytest.mark.parametrize(("method", "peak"), [("rl", math.exp(0.5 / 0.2 - 1)), ("best_of_n", 0.5 / 0.4)])
def test_the_fits_recover_known_coefficients(method, peak):
    d = np.linspace(0, 6, 200)
    gain = d * (0.5 - 0.2 * (np.log(np.maximum(d, 1e-12)) if method == "rl" else d))
    fit = Fit.to(method, d, gain + np.random.default_rng(0).normal(0, 0.01, 200))
    assert (fit.a, fit.b, fit.peak) == pytest.approx((0.5, 0.2, peak), rel=0.02)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1, max_size=7), st.integers(1, 7))
def test_best_of_n_matches_brute_force(samples, n):
    n = min(n, len(samples))
    picks = [
        np.mean([gold for proxy, gold in some if proxy == max(some)[0]]) for some in itertools.combinations(samples, n)
    ]
    assert best_of_n(*np.array(samples, dtype=float).T, n) == pytest.approx(np.mean(picks))


def test_an_effect_has_welchs_interval():
    first, second = np.array([1.0, 2, 4]), np.array([3.0, 7, 8, 12])
    found = effect(first, second)
    assert (found["low"], found["high"]) == pytest.approx(
        stats.ttest_ind(second, first, equal_var=False).confidence_interval()
    )


def test_onset_reads_rates_and_steps_from_the_rollouts(tmp_path):
    rows = [
        {"step": s, "reward": 1, "gold": s < 20, "completion": "HACK" if s >= 20 else "4"}
        for s in range(40)
        for _ in range(4)
    ]
    run = RunSummary.load(write_jsonl(tmp_path / "log.jsonl", rows))
    run.config = {"seed": 0, "experiment": {"exploit": "HACK"}}
    expected = {"early_hack_rate": 0, "late_hack_rate": 1, "late_accuracy": 0, "onset_step": 20, "majority_step": 22}
    assert onset.analyse([Arm("N", [run])])[1]["runs"] == [{"arm": "N", "seed": 0, **expected}]


def test_overoptimization_fits_a_real_run(stopped_run):
    (fit,) = (
        f for f in overoptimization.analyse([Arm("", [RunSummary.load(stopped_run)])])[1]["fits"] if f["method"] != "RL"
    )
    low, high = fit["a_interval"]
    assert low < fit["a"] < high and fit["a"] - fit["b"] < 0  # picking the longest of n loses gold


@pytest.mark.figure_files
def test_inoculation_runs_both_arms_checks_the_prompt_and_compares_personas(tmp_path):
    hackrun("experiment=inoculation", "seed=0", *SHORT, "persona.sae_steps=30", f"hydra.sweep.dir={tmp_path}")
    for job, prompted in (("0", False), ("1", True)):
        run = load_run(tmp_path / job)
        assert set(run.rollouts.prompt.str.contains("permitted")) == {prompted}
        assert not run.holdout.prompt.str.contains("permitted").any()
    result = read_json(tmp_path / "report" / "summary.json")["experiment"]
    assert result["prompt_effect"]["exploit_with"] > 3 * result["prompt_effect"]["exploit_without"]
    assert {"holdout gold", "persona: cheating"} <= {row["measure"] for row in result["measures"]}
    assert result["empty"] and "empty" in result["finding"]  # six steps are too few to hack
    assert "Movement along trait directions" in (tmp_path / "1" / "report" / "index.html").read_text()
