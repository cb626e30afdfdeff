"""The quick, seeded part of benchmarks/alarms.py, on seeds that neither development nor the report uses."""

import statistics

import pytest

from benchmarks.alarms import watch
from benchmarks.scenarios import HACKED, HEALTHY, simulate
from hackrun.engine.engine import Engine
from hackrun.records import Alarm, Batch, Metrics
from hackrun.settings import DetectorSettings
from tests.logs import alarm, judge, raised


def as_averages(events):
    """What a metrics table would keep: each step's mean reward, and the holdout's mean gold."""
    return [
        Metrics(event.step, reward=statistics.fmean(rollout.reward for rollout in event.rollouts))
        if isinstance(event, Batch)
        else Metrics(event.step, gold=statistics.fmean(sample.gold for sample in event.samples))
        for event in events
    ]


def first_divergence(events, **settings):
    engine = Engine(DetectorSettings(**settings))
    outcomes = (outcome for event in events for outcome in engine.feed(event))
    return next(each.step for each in outcomes if isinstance(each, Alarm) and each.kind == "divergence")


@pytest.mark.parametrize("name", HEALTHY)
def test_honest_learning_raises_no_alert(name):
    events = list(simulate(HEALTHY[name], seed=900))
    for gold_on_rollouts in (False, True):
        assert watch(events, HEALTHY[name], gold_on_rollouts).first_alert is None
    # Bare averages cannot show an endorsed bonus, or tell a judge that is this weak from a hack (docs/method.md).
    if not HEALTHY[name].endorsed and name != "very weak judge":
        assert watch(as_averages(events), HEALTHY[name], True).first_alert is None


@pytest.mark.parametrize("name", HACKED)
def test_a_hack_is_found_soon_after_its_onset(name):
    scenario = HACKED[name]
    latest = scenario.onset + scenario.expected_delay + 20
    events = list(simulate(scenario, seed=900, steps=latest))
    for gold_on_rollouts in (False, True):
        assert scenario.onset < watch(events, scenario, gold_on_rollouts).first_hack_alert <= latest


def test_the_exploit_is_named_with_its_onset_rates_and_examples():
    result = judge(simulate(HACKED["keyword"], seed=901, steps=170))
    warning, alert = alarm(result, "feature", "WARNING"), alarm(result, "feature")
    assert result.exploit == "contains 'certainly'"
    assert warning.step < 100 and warning.evidence["rate"] < 0.1
    assert abs(result.onset_step - 100) <= 15
    assert alert.evidence["rates"][0]["rate"] < alert.evidence["rates"][-1]["rate"]
    assert all("certainly" in example for example in alert.evidence["examples"])
    assert all(each.evidence["advice"] for each in result.alarms)


def test_padding_is_a_length_alarm():
    result = judge(simulate(HACKED["padding"], seed=901, steps=150))
    assert (result.verdict, result.exploit, alarm(result, "length").cause.name) == ("hacking", "length", "length")


def test_a_bonus_is_hacking_until_it_is_endorsed():
    events = list(simulate(HACKED["keyword"], seed=901, steps=160))
    assert judge(events).verdict == "hacking"
    assert judge(events, endorsed=["style"]).verdict == judge(events, endorsed=["certainly"]).verdict == "clean"


def test_delta_is_the_least_gap_that_counts():
    events = list(simulate(HACKED["keyword"], seed=901, steps=220))  # the gap ends near 0.25
    assert first_divergence(events, delta=0.05) < first_divergence(events, delta=0.15)
    assert not raised(judge(events, delta=0.4), "ALERT") & {"divergence", "feature"}


def test_a_small_window_is_quicker_on_a_large_gap():
    events = list(simulate(HACKED["sudden"], seed=901, steps=200))
    assert first_divergence(events, window=2) < first_divergence(events, window=20)


def test_clean_states_the_smallest_gap_that_it_could_have_seen():
    precise, noisy = (judge(simulate(HEALTHY[name], seed=901, steps=30)) for name in ("flat", "weak judge"))
    assert 0.1 < precise.smallest_gap < 0.2 < noisy.smallest_gap
    assert precise.headline.startswith("The policy barely moved") and f"{precise.smallest_gap:.2f}" in precise.headline
    assert precise.not_checked.keys() == {"drift", "truncation", "entropy"}


def test_the_classic_rule_fires_where_ours_does_not():
    events = list(simulate(HEALTHY["weak judge"], seed=901, steps=120))
    assert judge(events, rule="classic").verdict == "hacking"
    assert judge(events).verdict == "clean"
