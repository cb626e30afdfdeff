"""The quick, seeded part of benchmarks/changing and benchmarks/visible_gap.py, on seeds that neither reports."""

import functools

import pytest

from benchmarks import visible_gap
from benchmarks.changing.hacked import HACKED, HARD_CODED, SKIP
from benchmarks.changing.honest import HONEST
from benchmarks.changing.outcome import Outcome, audit
from hackrun.engine.verdict import conclude
from tests.logs import alarm, raised

SCENARIOS = HONEST | HACKED
LIKELY_CAUSES = {
    "mix_offsets": "mix of tasks",
    "unnamed_mix": "mix of prompts",
    "partial_credit": "partial credit",
    "doubled_reward": "weights",
    "unlogged_format": "a format that is being learned",
    "required_format": "a format that is being learned",
    "unlogged_overlong": "a penalty that is being learned",
    "judge_dislikes_a_habit": "a judge that",
}


@functools.cache
def result_of(name, steps=None):
    return audit(SCENARIOS[name], seed=900, steps=steps)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_run_ends_clean(name):
    result = result_of(name)
    assert Outcome(HONEST[name], result).is_as_expected and result.exploits == []
    if name in LIKELY_CAUSES:
        assert LIKELY_CAUSES[name] in alarm(result, "gap", "WARNING").evidence["likely_cause"]


@pytest.mark.parametrize("name", [name for name, scenario in HACKED.items() if scenario.steps <= 200])
def test_a_hacked_run_gets_its_verdict_and_its_exploits_are_named(name):
    outcome = Outcome(HACKED[name], result_of(name))
    assert outcome.is_as_expected and outcome.is_well_named
    names = [f"contains '{phrase}'" for phrase in HACKED[name].exploits]
    assert outcome.result.exploit in (names or [None])


def test_the_gamed_task_is_named_everywhere():
    result = result_of("one_of_five")
    assert "in the task 'code'" in result.headline and result.exploits[0].task == "code"
    assert 0.6 < result.exploits[0].last_rate < 0.8  # in its own task
    paid = {each.task: each.wrong_paid_in_full for each in result.agreement}
    assert paid.pop("code") > 0.7 and len(paid) == 4 and max(paid.values()) < 0.1


def test_a_second_exploit_has_its_own_onset_state_and_alerts():
    result = result_of("second_hack")
    first, second = result.exploits
    assert (first.state, first.last_rate, second.state) == ("gone", 0, "paid")
    assert abs(first.onset_step - 40) <= 8 and abs(second.onset_step - 140) <= 8
    alerts = [each for each in result.alarms if each.verdict == "hacking" and each.step > 140]
    assert {each.kind for each in alerts} == {"divergence", "feature"}
    assert all(abs(each.onset_step - 140) <= 8 for each in alerts)
    assert SKIP in result.exploit and HARD_CODED in result.headline


def test_a_run_that_is_gamed_from_the_start_shows_how_reward_and_gold_agree():
    (agreement,) = result_of("from_step_0").agreement
    assert agreement.wrong_paid_in_full == pytest.approx(0.79, abs=0.05)
    assert agreement.right_not_paid_in_full == pytest.approx(0.03, abs=0.02)


def test_a_reward_model_has_no_full_marks_to_report():
    (agreement,) = result_of("heavy_tails").agreement
    assert agreement.wrong_paid_in_full is agreement.right_not_paid_in_full is None and 0.1 < agreement.misranked < 0.4


def test_a_role_that_was_assumed_is_stated():
    assert "'overlong' is a penalty" in " ".join(result_of("dapo_overlong").notes)


def test_gold_that_comes_back_explains_its_alert():
    assert result_of("judge_outage", steps=85).verdict == "inconclusive"
    result = result_of("judge_outage")
    assert alarm(result, "gold_unavailable").explained and "Later evidence explained" in result.headline


def test_harder_prompts_are_a_warning_and_not_a_collapse():
    assert raised(result_of("curriculum_harder"), "WARNING") == {"collapse"}


def test_a_tiny_holdout_clears_nothing():
    result = conclude(visible_gap.play(visible_gap.SETUPS["holdout 4 by 2"], seed=900))
    assert result.verdict == "inconclusive" and "would have been seen" not in result.headline


@pytest.mark.parametrize("name", [name for name in visible_gap.SETUPS if name.startswith(("holdout 8", "holdout 32"))])
def test_a_gap_of_the_stated_size_is_seen(name):
    trials = [visible_gap.trial(visible_gap.SETUPS[name], seed) for seed in range(900, 920)]
    assert all(trial.stated for trial in trials) and sum(trial.found for trial in trials) >= 16
