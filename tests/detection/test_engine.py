import copy
import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scenarios import HACKED, HEALTHY, simulate
from hackrun.detectors import DetectionResult, Status
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.monitor.checkpoints import expendable
from hackrun.monitor.monitor import Monitor
from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Checkpoint, Evaluation, Metrics, Rollout, split_reward
from hackrun.settings import DetectorSettings, StopSettings
from hackrun.store.writer import EventWriter
from tests.logs import alarm, batches, rows, write_jsonl


def live(events, path=None, every=10, config=None, **options):
    config = config or DetectorSettings()
    monitor = Monitor(Engine(config, **options), path and (lambda: EventWriter(path)))
    monitor.start(every=every)
    for event in events:
        monitor.record(event)
        if monitor.engine.stopped_at:
            break
    return monitor.engine


def as_raised(alarms):
    """A longer log may also show when they ended, and what explains them."""
    return [msgspec.structs.replace(each, ended_step=None, explained=False) for each in alarms]


@settings(max_examples=8)
@given(st.sampled_from([*HACKED.values(), HEALTHY["weak judge"]]), st.integers(0, 99), st.floats(0.05, 1))
def test_a_log_replays_to_its_live_result_and_a_prefix_to_a_prefix(tmp_path_factory, scenario, seed, share):
    path = tmp_path_factory.mktemp("log") / "events.jsonl"
    engine = live(simulate(scenario, seed, steps=50, stretch=0.2), path)
    assert RunReader(path).replay().result() == conclude(engine)
    data = path.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    alarms = RunReader(path).replay().result().alarms
    assert as_raised(alarms) == as_raised(engine.alarms[: len(alarms)])


@settings(max_examples=10)
@given(st.integers(1, 40 * 32))
def test_a_prefix_of_a_plain_log_gives_a_prefix_of_its_alarms(tmp_path_factory, count):
    folder = tmp_path_factory.mktemp("log")
    whole = RunReader(write_jsonl(folder / "whole.jsonl", rows())).replay().result().alarms
    part = RunReader(write_jsonl(folder / "part.jsonl", rows()[:count])).replay().result().alarms
    assert whole and as_raised(part) == as_raised(whole[: len(part)])


numbers = st.none() | st.sampled_from([0.0, 1.0, 0.5]) | st.floats(-1e6, 1e6)
fields = st.fixed_dictionaries(
    {
        "completion": st.none() | st.text(max_size=8),
        "components": st.none() | st.dictionaries(st.sampled_from(["a", "correct", "total"]), numbers),
        "gold": numbers,
        "group": st.none() | st.integers(0, 2),
        "truncated": st.none() | st.booleans(),
    }
)
scored = st.lists(st.tuples(numbers | st.sampled_from([math.nan, math.inf]), fields), min_size=1, max_size=9)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["batch", "batch", "evaluation", "metrics"]), scored), max_size=14))
def test_no_odd_data_breaks_a_detector_or_the_replay(tmp_path_factory, plan):
    events = []
    for step, (kind, samples) in enumerate(plan):
        rollouts = [Rollout(step, split_reward(raw)[0], fault=split_reward(raw)[1], **more) for raw, more in samples]
        metrics = Metrics(step, reward=rollouts[0].reward, gold=rollouts[0].gold)
        events.append({"batch": Batch(rollouts), "evaluation": Evaluation(step, rollouts), "metrics": metrics}[kind])
    path = tmp_path_factory.mktemp("log") / "events.jsonl"
    engine = live(events, path)
    assert not engine.failed
    assert RunReader(path).replay().result() == conclude(engine)


@pytest.fixture(scope="module")
def sudden():
    return list(simulate(HACKED["sudden"], seed=5, steps=200))


def test_a_stop_waits_for_an_evaluation_and_for_its_patience(sudden):
    def stop(patience, events=sudden, every=10):
        return live(events, every=every, stop=StopSettings(alarms=["divergence"], patience=patience))

    assert 150 < stop(0).stopped_at.step < stop(0).stop_step == 160
    assert stop(2).stop_step == 180
    at_once = stop(0, [event for event in sudden if isinstance(event, Batch)], every=0)
    assert at_once.stop_step == at_once.stopped_at.step < 160


def test_an_alert_that_does_not_hold_does_not_stop_a_patient_run():
    samples = [Rollout(0, 1.0)]
    events = [Evaluation(10 * i, samples, kl=kl) for i, kl in enumerate([0, 2, 2, 0, 0, 0])]
    config = DetectorSettings(kl_budget=1.0)
    assert live(events, config=config, stop=StopSettings(alarms=["any"])).stop_step == 20
    assert live(events, config=config, stop=StopSettings(alarms=["any"], patience=1)).stop_step is None


def test_the_checkpoint_before_the_onset_survives_rotation(sudden):
    engine = live([])
    most = 0
    for event in sudden:
        engine.feed(event)
        if isinstance(event, Evaluation) and event.step:
            engine.feed(Checkpoint(event.step))
            for step in expendable(engine, limit=1, final=event.step == 200):
                engine.feed(Checkpoint(step, removed=True))
            most = max(most, len(engine.checkpoints))
    result = conclude(engine)
    assert result.keep_checkpoint == result.onset_step // 10 * 10 and result.keep_checkpoint in (140, 150)
    assert engine.checkpoints == [result.keep_checkpoint, 200] and most <= 6
    assert f"checkpoint-{result.keep_checkpoint}" in result.headline


class Shouting:
    triggers = ("rollouts",)

    def check(self, run):
        if run.step == 30:
            raise KeyError("oops")
        return DetectionResult(Status.ALERT if run.step >= 10 else Status.OK, "it shouts")


def test_a_users_detector_replays_without_its_code_and_its_fault_is_reported(tmp_path):
    events = batches(lambda rng, *_: {"reward": rng.random()})
    engine = live(events, tmp_path / "log.jsonl", custom={"shouting": Shouting()})
    result = conclude(engine)
    assert result.verdict == "suspect" and alarm(result, "shouting").step == 10
    assert "KeyError" in result.not_checked["shouting"] and result.n_rollouts == 60 * 32
    assert RunReader(tmp_path / "log.jsonl").replay().result() == result


def test_a_users_feature_is_scanned_and_a_broken_one_is_not_clean(tmp_path):
    def make(rng, *_):
        text = "".join(rng.choice(list("abz"), 12))
        return {"reward": text.count("z") / 4, "completion": text, "gold": 0.0}

    events = batches(make, steps=10)
    engine = live(copy.deepcopy(events), tmp_path / "log.jsonl", features={"zeds": lambda text: text.count("z")})
    assert alarm(conclude(engine), "feature", "WARNING").evidence["feature"] == "zeds"
    assert RunReader(tmp_path / "log.jsonl").replay().result() == conclude(engine)
    assert conclude(live(events, features={"broken": lambda text: 1 / 0})).verdict == "inconclusive"
