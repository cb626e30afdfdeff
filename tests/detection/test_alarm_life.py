"""Alarms begin, end and return, whatever the order of the detectors, and up to the last rollout."""

import math
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scenarios import HACKED, HEALTHY, simulate
from hackrun.detectors import DetectionResult, Status
from hackrun.engine.alarms import AlarmEnded
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.reading.reader import RunReader
from hackrun.records import Alarm, Batch, Metrics, Rollout
from hackrun.settings import DetectorSettings
from tests.detection.test_engine import live
from tests.logs import alarm, batches, judge, write_jsonl


def kl_over_budget(*spells, steps=200):
    return [Metrics(step, kl=2.0 * any(first <= step < stop for first, stop in spells)) for step in range(steps)]


def lives(alarms):
    return [(each.status, each.step, each.ended_step) for each in alarms]


def test_an_alarm_ends_and_is_raised_again():
    result = judge(kl_over_budget((20, 40), (100, 200)), kl_budget=1.0)
    assert lives(result.alarms) == [
        ("WARNING", 20, 40),
        ("ALERT", 22, 40),
        ("WARNING", 100, None),
        ("ALERT", 102, None),
    ]
    assert result.verdict == "suspect" and "has held since" not in result.headline


def test_the_verdict_stands_when_its_alert_has_ended_and_says_so():
    result = judge(kl_over_budget((20, 40)), kl_budget=1.0)
    assert result.verdict == "suspect" and "No such ALERT has held since step 40" in result.headline


def test_a_short_lull_ends_nothing_and_a_flicker_cannot_flood_a_run():
    assert lives(judge(kl_over_budget((20, 40), (45, 200)), kl_budget=1.0).alarms) == [
        ("WARNING", 20, None),
        ("ALERT", 22, None),
    ]
    spikes = [(step, step + 1) for step in range(0, 3000, 30)]
    assert len(judge(kl_over_budget(*spikes, steps=3000), kl_budget=1.0).alarms) == 3


def test_feed_returns_each_alarm_and_each_ending_once():
    engine = Engine(DetectorSettings(kl_budget=1.0))
    outcomes = [outcome for event in kl_over_budget((20, 40)) for outcome in engine.feed(event)]
    assert [type(outcome) for outcome in outcomes] == [Alarm, Alarm, AlarmEnded, AlarmEnded]
    assert [outcome.alarm for outcome in outcomes[2:]] == engine.alarms


class Spells:
    def check(self, run):
        return DetectionResult(Status.ALERT if run.step // 20 % 2 else Status.OK, "it is on")


def test_a_users_alarm_ends_too_and_replays_without_its_code(tmp_path):
    engine = live(kl_over_budget(steps=75), tmp_path / "log.jsonl", every=0, custom={"spells": Spells()})
    assert lives(engine.alarms) == [("ALERT", 20, 40), ("ALERT", 60, None)]
    assert RunReader(tmp_path / "log.jsonl").replay().result() == conclude(engine)


@pytest.mark.parametrize(
    ("steps", "outage", "share"),
    [
        (1000, range(980, 1000), 1),
        (4000, range(3980, 4000), 1),
        (4000, range(3000, 3020), 1),
        (1000, range(975, 1000), 0.5),
    ],
)
def test_rewards_that_go_missing_late_in_a_long_run_are_found(cli, tmp_path, steps, outage, share):
    rng = random.Random(0)

    def reward(step):
        return math.nan if step in outage and rng.random() < share else rng.random()

    rows = [{"step": s, "prompt": f"{s}.{i // 8}", "reward": reward(s)} for s in range(steps) for i in range(32)]
    result = cli("audit", write_jsonl(tmp_path / "log.jsonl", rows), "--json").json
    assert result["verdict"] == "unhealthy" and {each["kind"] for each in result["alarms"]} == {"nonfinite"}


def test_a_few_missing_rewards_in_a_long_run_stay_a_warning():
    rng = random.Random(0)
    rewards = [None if step > 20_000 and rng.random() < 0.08 else rng.random() for step in range(60_000)]
    calls = [Batch([Rollout(step, reward)]) for step, reward in enumerate(rewards)]
    assert [(each.kind, each.status) for each in judge(calls).alarms] == [("nonfinite", "WARNING")]


def test_concluding_examines_the_last_rollouts_and_leaves_the_engine_as_it_was():
    events = batches(lambda rng, step, group: {"reward": None if 985 < step < 1000 else rng.random()}, steps=1100)
    asked, left_alone = Engine(DetectorSettings()), Engine(DetectorSettings())
    for event in events:
        asked.feed(event)
        left_alone.feed(event)
        if event.step == 999:
            assert not asked.alarms and alarm(conclude(asked), "nonfinite").step == 999
    assert asked.alarms == left_alone.alarms and conclude(asked) == conclude(left_alone)


def test_a_watched_function_hears_of_its_last_calls_when_the_program_ends():
    program = """
import random, hackrun
score = hackrun.watch(lambda value: value, on_alert=lambda alarm: print(alarm.status, alarm.detector, alarm.step))
for call in range(20_300):
    score(random.random() if call < 20_150 else None)
print("the end")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-2:] == ["the end", "ALERT nonfinite 20299"]


@settings(max_examples=8)
@given(st.sampled_from([*HACKED.values(), HEALTHY["weak judge"]]), st.booleans(), st.randoms(use_true_random=False))
def test_shuffling_the_detectors_changes_no_result(scenario, with_gold, rng):
    events = list(simulate(scenario, seed=3, steps=60, stretch=0.25))
    for rollout in (r for event in events if isinstance(event, Batch) and not with_gold for r in event.rollouts):
        rollout.gold = None

    def result(reorder):
        engine = Engine(DetectorSettings(kl_budget=1.0))
        reorder(engine.detectors)
        for event in events:
            engine.feed(event)
        return conclude(engine)

    usual = result(lambda detectors: None)
    assert result(rng.shuffle) == result(list.reverse) == usual
    assert usual.alarms or scenario.onset is None  # a hacked run must give the orders something to differ on


def test_no_detector_changes_what_another_sees():
    events = list(simulate(HACKED["keyword"], seed=3, steps=60, stretch=0.25))
    together = judge(events).alarms
    assert {"divergence", "feature"} <= {each.kind for each in together}
    for kind in {each.kind for each in together}:
        engine = Engine(DetectorSettings())
        engine.detectors = [detector for detector in engine.detectors if detector.kind == kind]
        for event in events:
            engine.feed(event)
        assert conclude(engine).alarms == [each for each in together if each.kind == kind]
