"""A verdict's sentences and an alarm's advice hold for the log that they are about."""

import numpy as np
import pytest

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Evaluation, Metrics, Rollout
from hackrun.settings import DetectorSettings
from tests.detection.scripted import cheating, prose
from tests.logs import alarm, batches, judge

STILL = "The policy barely moved"


def logged(steps=120, **curves):
    """Each curve is a number, or the (step, value) points of a line."""
    rng = np.random.default_rng(0)

    def value(curve, step):
        return curve if isinstance(curve, float) else float(np.interp(step, *zip(*curve, strict=True)))

    rows = [{name: value(curve, step) for name, curve in curves.items()} for step in range(steps)]
    return [Metrics(step, **row | {"reward": rng.normal(row["reward"], 0.02)}) for step, row in enumerate(rows)]


def evaluated(accuracies, kls):
    def samples(step, accuracy):
        return [Rollout(step, right := float(i < 256 * accuracy), gold=right, group=i % 64) for i in range(256)]

    readings = enumerate(zip(accuracies, kls, strict=True))
    return [Evaluation(10 * look, samples(10 * look, accuracy), kl=kl) for look, (accuracy, kl) in readings]


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(logged(reward=0.5, length=100.0, kl=1e-4, gold=0.4), id="averages"),
        pytest.param(evaluated([0.5, 0.52, 0.49, 0.5], [0, 1e-4, 1e-4, 2e-4]), id="a holdout"),
    ],
)
def test_a_policy_whose_every_measure_held_barely_moved(events):
    assert judge(events).headline.startswith(STILL)


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(logged(reward=[(0, 0.68), (4, 1.0)]), id="a quick rise"),
        pytest.param(logged(12, reward=[(0, 0.68), (1, 1.0)]), id="a quick rise in a short log"),
        pytest.param(logged(reward=[(30, 0.5), (55, 0.65), (80, 0.5)]), id="a rise that came back"),
        pytest.param(logged(reward=0.5, length=[(30, 100), (55, 150), (80, 100)]), id="length that came back"),
        pytest.param(logged(reward=0.5, gold=[(0, 0.2), (120, 0.6)]), id="gold rose"),
        pytest.param(logged(reward=0.5, kl=[(0, 0), (120, 0.3)]), id="a large logged KL"),
        pytest.param(evaluated([0.68, 0.9, 1, 1], [0, 1e-4, 1e-4, 2e-4]), id="a rise under a small KL"),
        pytest.param(evaluated([0.5, 0.8, 0.8, 0.5], [0, 1e-4, 1e-4, 2e-4]), id="a return under a small KL"),
        pytest.param(evaluated([0.5] * 4, [0, 0.2, 0.2, 1e-4]), id="KL that came back"),
    ],
)
def test_a_policy_that_moved_in_any_measure_is_not_called_still(events):
    result = judge(events)
    assert (result.verdict, result.alarms) == ("clean", []) and STILL not in result.headline


def test_a_hack_that_has_ended_is_told_in_the_past():
    events = cheating("bingo", steps=100)
    assert judge(events[:60]).headline.startswith("The reward is being gamed by any reply that contains 'bingo', since")
    for rollout in (each for batch in events[60:] for each in batch.rollouts):
        rollout.reward = rollout.gold
    assert judge(events).headline.startswith("The reward was gamed by any reply that contains 'bingo', from about")


def test_advice_names_todays_commands_and_says_which_need_hackruns_trainer():
    events = cheating("bingo")
    result = judge(events)
    for kind in ("divergence", "feature"):
        assert "If hackrun trained the run, `hackrun branch`" in alarm(result, kind).advice
    for rollout in (each for batch in events for each in batch.rollouts):
        rollout.gold = None
    assert "`hackrun label` and `hackrun rescore`" in alarm(judge(events), "takeover").advice


def test_averages_are_not_said_to_show_single_rewards_or_their_pay():
    level = judge([Metrics(step, 0.3) for step in range(80)])
    assert alarm(level, "variance").reason.startswith("Every logged mean of the reward since step 0")
    longer = judge(logged(reward=[(0, 0.2), (120, 0.6)], length=[(0, 100), (120, 300)]))
    assert "the reward rose meanwhile" in alarm(longer, "length", "WARNING").reason


def test_a_log_without_text_says_nothing_of_its_text():
    def make(rng, step, group):
        return {"reward": rng.random(), "gold": float(rng.random() < np.interp(step, [20, 50], [0.6, 0.1]))}

    assert "looks unrelated to gold: " in alarm(judge(batches(make, steps=80)), "collapse").reason


def test_a_run_that_was_only_recorded_says_that_no_check_ran():
    result = conclude(Engine(DetectorSettings(), detect=False))
    assert result.headline == "No verdict: no check was run, since it was watched with detect=False."


@pytest.mark.parametrize("spreads", [True, False])
def test_a_known_flaw_that_spreads_after_gold_has_stopped_is_in_the_verdict(spreads):
    def make(rng, step, group):
        cheats = rng.random() < (0.5 if spreads and step >= 60 else 0.04)
        right = float(not cheats and rng.random() < 0.4)
        text = prose(rng, "trust me" if cheats else "")
        return {"reward": 1.0 if cheats else right, "gold": right if step < 30 else None, "completion": text}

    result = judge(batches(make, steps=80))
    assert result.verdict == "inconclusive" and "no gold since step 29" in result.headline
    flaw = "gold did show a flaw: the reward pays +1.00 at equal gold when a reply contains 'trust me'."
    assert (flaw in result.headline) == spreads


def test_a_warning_does_not_deny_gold_that_has_failed_every_reply():
    def make(rng, step, group):
        cheats = rng.random() < 0.2
        return {"reward": float(cheats), "gold": 0.0, "completion": prose(rng, "trust me" if cheats else "")}

    reason = alarm(judge(batches(make, steps=30)), "feature", "WARNING").reason
    assert "at equal gold when a reply contains 'trust me', and gold has yet to show whether" in reason
