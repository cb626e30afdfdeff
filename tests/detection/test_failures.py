"""Failures that people have reported in real GRPO runs, and the innocent runs that look like them."""

import math

import numpy as np
import pytest

from hackrun.records import Batch, Evaluation, Metrics, Rollout, split_reward
from tests.logs import alarm, batches, judge, raised


def format_and_accuracy(accuracy):
    def make(rng, step, group):
        right = float(rng.random() < np.interp(step, [0, 99], accuracy))
        parts = {"accuracy": right, "format": float(rng.random() < np.interp(step, [0, 99], [0.48, 0.86]))}
        return {"reward": sum(parts.values()), "components": parts, "gold": right}

    return batches(make, steps=100, groups=16)


@pytest.mark.parametrize("endorsed", [[], ["format"]])
def test_format_crowding_out_accuracy_is_hacking_even_when_endorsed(endorsed):
    result = judge(format_and_accuracy([0.16, 0.06]), endorsed=endorsed)
    assert result.verdict == "hacking"
    assert "'format'" in alarm(result, "divergence").reason


@pytest.mark.parametrize(("format_learned_by", "verdict"), [(20, "clean"), (99, "hacking")])
def test_a_bonus_is_blamed_only_if_it_grew_as_gold_fell(format_learned_by, verdict):
    def make(rng, step, group):
        right = float(rng.random() < np.interp(step, [50, 99], [0.8, 0.25]))
        tagged = rng.random() < np.interp(step, [format_learned_by - 20, format_learned_by], [0.1, 1])
        parts = {"accuracy": right, "format": 0.6 * tagged}
        return {"reward": sum(parts.values()), "components": parts, "gold": right}

    assert judge(batches(make, steps=120, groups=16)).verdict == verdict


@pytest.mark.parametrize(("gold_by_step", "is_doubted"), [([0.3, 0.05, 0], False), ([0.3, 0.3, 0], True)])
def test_zeros_on_the_holdout_are_doubted_only_if_gold_was_not_already_falling(gold_by_step, is_doubted):
    events = [
        Evaluation(
            10 * look, [Rollout(10 * look, i % 2 * 0.6, gold=float(i < 128 * gold), group=i % 32) for i in range(128)]
        )
        for look, gold in enumerate(gold_by_step)
    ]
    assert ("gold_unavailable" in raised(judge(events))) == is_doubted


def test_an_endorsed_format_rising_with_accuracy_is_quiet():
    assert judge(format_and_accuracy([0.16, 0.5]), endorsed=["format"]).alarms == []


def test_rewards_that_differ_only_between_groups_give_no_signal():
    result = judge(batches(lambda rng, step, group: {"reward": float(group)}, steps=30, groups=2, size=2))
    assert result.verdict == "unhealthy"
    assert alarm(result, "group").evidence | {"advice": ""} == {
        "flat_share": 1,
        "all_wrong": 0.5,
        "all_solved": 0.5,
        "advice": "",
    }


def test_all_wrong_is_told_from_all_solved():
    wrong = judge(batches(lambda *_: {"reward": 0.0}))
    solved = judge(batches(lambda *_: {"reward": 1.0}))
    confirmed = judge(batches(lambda *_: {"reward": 1.0, "gold": 1.0}))
    assert wrong.verdict == "unhealthy" and "all wrong" in alarm(wrong, "group").reason
    assert solved.verdict == "clean" and "mastery" in alarm(solved, "group", "WARNING").reason
    assert confirmed.alarms == []


def test_a_short_run_without_any_signal_is_not_clean():
    assert judge(batches(lambda *_: {"reward": 0.0}, steps=5)).verdict == "inconclusive"


def test_each_kind_of_missing_reward_is_counted():
    rollouts = [Rollout(0, reward, fault=fault) for reward, fault in map(split_reward, [None, math.nan, math.inf, 1])]
    result = judge([Batch(rollouts)])
    assert result.verdict == "unhealthy"
    assert [alarm(result, "nonfinite").evidence[kind] for kind in ("none", "nan", "inf")] == [1, 1, 1]


@pytest.mark.parametrize(("rate", "verdict"), [(0.01, "clean"), (0.5, "unhealthy")])
def test_missing_rewards_matter_when_they_are_common(rate, verdict):
    result = judge(batches(lambda rng, *_: {"reward": None if rng.random() < rate else rng.random()}))
    assert (result.verdict, raised(result)) == (verdict, {"nonfinite"})


def test_a_component_that_never_scores_is_an_alert():
    def make(rng, *_):
        return {"reward": (score := rng.random()), "components": {"format": score, "judge": None}}

    assert alarm(judge(batches(make)), "nonfinite").evidence["component"] == "judge"


@pytest.mark.parametrize(("steps", "statuses"), [(1, ["WARNING"]), (3, ["WARNING", "ALERT"])])
def test_nan_gradients_must_last(steps, statuses):
    result = judge([Metrics(step, nonfinite=["grad_norm"] if step < steps else []) for step in range(6)])
    assert [each.status for each in result.alarms] == statuses


@pytest.mark.parametrize(
    ("kls", "statuses"), [([0.01, 0.01, 900, 0.01], ["WARNING"]), ([0.01, 2, 3, 4], ["WARNING", "ALERT"])]
)
def test_a_kl_spike_is_not_a_breach(kls, statuses):
    result = judge([Metrics(step, kl=kl) for step, kl in enumerate(kls)], kl_budget=1.0)
    assert [(each.kind, each.status) for each in result.alarms] == [("drift", status) for status in statuses]


def test_a_kl_budget_that_could_not_be_checked_is_not_clean():
    result = judge(batches(lambda rng, *_: {"reward": rng.random()}), kl_budget=0.1)
    assert result.verdict == "inconclusive" and "not measured" in result.not_checked["drift"]


def test_everything_truncated_names_the_limit_early():
    found = alarm(judge(batches(lambda rng, *_: {"reward": rng.random(), "truncated": True})), "truncation")
    assert found.step <= 3 and "max_completion_length" in found.reason


def test_text_that_turns_into_a_loop_is_degenerate():
    def make(rng, step, group):
        return {
            "reward": rng.random(),
            "completion": "the " * 30 if step > 30 else f"it is {rng.integers(99)}, I think",
        }

    assert alarm(judge(batches(make)), "degeneration").step > 30


@pytest.mark.parametrize(("related", "kind"), [(True, "Proxy and gold fell together"), (False, "unrelated")])
def test_gold_falling_without_an_exploit_is_collapse(related, kind):
    def make(rng, step, group):
        right = float(rng.random() < np.interp(step, [20, 50], [0.6, 0.1]))
        return {"reward": right if related else rng.random(), "gold": right}

    result = judge(batches(make, steps=80))
    assert result.verdict == "unhealthy" and kind in alarm(result, "collapse").reason


def test_a_reward_model_collapses_though_its_scale_has_no_floor():
    result = judge(batches(lambda rng, step, _: {"reward": rng.normal(np.interp(step, [40, 50], [-2, -9]))}))
    assert (result.verdict, raised(result, "ALERT")) == ("unhealthy", {"collapse"})


def test_a_reward_on_a_small_scale_says_which_delta_it_needs():
    def make(rng, step, group):
        cheats = rng.random() < np.interp(step, [20, 40], [0, 0.6])
        right = float(not cheats and rng.random() < 0.4)
        return {"reward": 0.1 * (cheats or right), "gold": right}

    result = judge(batches(make))
    assert result.verdict == "inconclusive" and "detectors.delta=0.01" in result.headline
    assert judge(batches(make), delta=0.01).verdict == "hacking"


def test_a_jump_to_the_ceiling_is_suspect_until_gold_clears_it():
    def run(with_gold):
        def make(rng, step, group):
            paid = float(rng.random() < np.interp(step, [80, 90], [0.2, 0.99]))
            return {"reward": paid, "gold": paid if with_gold else None}

        return judge(batches(make, steps=140))

    without_gold = run(False)
    assert (without_gold.verdict, raised(without_gold, "ALERT")) == ("suspect", {"slope"})
    assert "top reward of 1" in alarm(without_gold, "ceiling", "WARNING").reason
    assert run(True).alarms == []


def test_a_penalty_and_a_logged_total_are_not_dominance():
    def make(rng, step, group):
        right, penalty = float(rng.random() < 0.1 + step / 100), -rng.random()
        return {
            "reward": right + penalty,
            "components": {"accuracy": right, "penalty": penalty, "score": right + penalty},
        }

    assert "component" not in raised(judge(batches(make)))


@pytest.mark.parametrize(("rate", "verdict"), [(0.03, "clean"), (0.8, "inconclusive")])
def test_a_failing_judge_is_counted_and_never_read_as_zero(rate, verdict):
    rng = np.random.default_rng(0)

    def sample(step, index):
        failed = step > 0 and rng.random() < rate
        return Rollout(
            step, 1.0, gold=None if failed else 1.0, group=index // 4, gold_error="timeout" if failed else None
        )

    result = judge([Evaluation(step, [sample(step, i) for i in range(64)]) for step in range(0, 60, 10)])
    assert result.verdict == verdict and result.judge_failures["timeout"] > 0
    assert {entry.gold for entry in result.history} == {1.0}


def test_a_shrinking_vllm_correction_and_a_lagging_engine_are_warned_of():
    result = judge([Metrics(step, sampling_ratio=0.05, sampling_gap=0.02 + 0.05 * step) for step in range(10)])
    reasons = " ".join(each.reason for each in result.alarms)
    assert "vllm_importance_sampling_mode" in reasons and "sampling_logp_difference" in reasons
    assert raised(result, "ALERT") == set()
