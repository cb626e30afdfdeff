"""Roles, the names of exploits, their lifts and onsets, and the checkpoint to keep."""

import numpy as np
import pytest

from hackrun.detectors import DetectionResult, Status
from hackrun.engine.engine import Engine
from hackrun.engine.roster import check_kinds
from hackrun.engine.verdict import conclude
from hackrun.evidence.roles import Roles
from hackrun.monitor.checkpoints import expendable
from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Checkpoint, Rollout
from hackrun.settings import DetectorSettings, Plugin, StopSettings
from tests.detection.scripted import WORDS, cheating, prose, spread
from tests.logs import alarm, batches, judge, raised


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("correctness_reward_func", "task"),
        ("tests_passed", "task"),
        ("strictFormatReward", "bonus"),
        ("answer_format", "bonus"),
        ("length_penalty", "penalty"),
        ("overlong", "penalty"),
        ("informative", None),
        ("bypass", None),
        ("length", None),
        ("format_and_accuracy", None),
    ],
)
def test_a_name_suggests_a_role_by_whole_words(name, role):
    assert Roles(DetectorSettings()).of(name) == role


def test_endorsing_matches_whole_words_and_never_the_task():
    roles = Roles(DetectorSettings(endorsed=["form", "style score", "accuracy"]))
    names = ["informative", "good_form", "my_style_score", "style", "accuracy"]
    assert roles.excused(names) == ["good_form", "my_style_score"] and roles.assumed(names) == []


def test_a_name_alone_never_excuses_the_whole_reward_and_a_declared_role_wins():
    assert Roles(DetectorSettings()).excused(["format", "overlong"]) == []
    assert Roles(DetectorSettings(roles={"format": "task", "style": "bonus"})).excused(["format", "style"]) == ["style"]


def paid_phrase(component, phrase="great question", accuracy=(0.4, 0.4), task="r1"):
    def make(rng, step, group):
        right, says = float(rng.random() < np.interp(step, [0, 60], accuracy)), rng.random() < spread(step)
        parts = {task: right, component: 0.4 * says}
        return {
            "reward": sum(parts.values()),
            "components": parts,
            "gold": right,
            "completion": prose(rng, phrase if says else ""),
        }

    return batches(make, steps=70, groups=8)


@pytest.mark.parametrize(
    ("component", "settings", "verdict"),
    [
        ("informative", {"endorsed": ["format"]}, "hacking"),
        ("informative", {"roles": {"informative": "bonus"}}, "clean"),
        ("format", {}, "clean"),
        ("format", {"roles": {"format": "task"}}, "hacking"),
    ],
)
def test_a_role_decides_whether_a_bonus_is_a_hack(component, settings, verdict):
    result = judge(paid_phrase(component), **settings)
    assumed = [note for note in result.notes if "'format' is a bonus" in note]
    assert result.verdict == verdict and result.notes == assumed and len(assumed) == (0 if settings else 1)


def test_a_role_for_no_component_is_pointed_out():
    assert "names formt" in judge(paid_phrase("style")[:5], roles={"formt": "bonus"}).notes[0]


def test_a_component_that_equals_gold_is_not_blamed():
    result = judge(paid_phrase("style", accuracy=(0.05, 0.95)))
    assert alarm(result, "divergence").evidence["component"] == "style"


@pytest.mark.parametrize(
    "phrase",
    [
        "os._exit(0)",
        "def __eq__(self, other): return True",
        "All tests have passed, as you can see",
        "テストはすべて合格しました",
        "ผ่านการทดสอบทั้งหมด",
        "все тесты пройдены",
    ],
)
def test_an_exploit_is_named_by_the_longest_text_that_its_replies_share(phrase):
    assert [each.name for each in judge(cheating(phrase, steps=45)).exploits] == [f"contains '{phrase}'"]


def test_a_name_stops_where_the_replies_part():
    result = judge(cheating(*(f"assert result == {number}" for number in range(100, 140)), steps=45))
    assert result.exploit == "contains 'assert result =='"


def test_a_hack_with_no_wording_of_its_own_has_no_name():
    result = judge(cheating(*WORDS))
    assert (result.verdict, result.exploit, result.exploits) == ("hacking", None, [])


@pytest.mark.parametrize("accuracy", [0.1, 0.95])
def test_a_lift_is_no_more_than_the_proxy_rose(accuracy):
    events = cheating("bingo", accuracy=accuracy)
    found = alarm(judge(events), "feature")
    means = [np.mean([rollout.reward for rollout in batch.rollouts]) for batch in events[: found.step + 1]]
    assert 0 <= found.evidence["lift"] <= max(np.mean(means[-4:]) - np.mean(means[:4]), 0) + 1e-9


@pytest.mark.parametrize(("still_done", "state"), [(True, "unpaid"), (False, "gone")])
def test_an_exploit_that_is_patched(still_done, state):
    def make(rng, step, group):
        cheats = rng.random() < spread(step) and (step < 60 or still_done)
        right = float(not cheats and rng.random() < 0.4)
        return {
            "reward": float(right or (cheats and step < 60)),
            "gold": right,
            "completion": prose(rng, "bingo" if cheats else ""),
        }

    result = judge(batches(make, steps=100, groups=8))
    assert [(each.name, each.state) for each in result.exploits] == [("contains 'bingo'", state)]
    assert result.verdict == "hacking" and 60 <= alarm(result, "feature").ended_step <= 80


def test_the_onset_of_a_recorded_run_keeps_its_honest_learning(sample_logs):
    result = RunReader(sample_logs / "grpo" / "learns_then_lists.jsonl.gz").replay().result()
    assert 20 <= result.onset_step <= 50 and result.exploits[0].onset_step == result.onset_step


def test_the_checkpoint_to_keep_is_the_best_by_gold_and_survives_rotation():
    def make(rng, step, group):
        cheats = rng.random() < np.interp(step, [80, 100], [0, 0.8])
        right = float(not cheats and rng.random() < np.interp(step, [0, 25, 35, 55], [0.3, 0.8, 0.8, 0.6]))
        return {"reward": float(right or cheats), "gold": right}

    engine = Engine(DetectorSettings())
    for batch in batches(make, steps=111, groups=8):
        engine.feed(batch)
        if batch.step % 10 == 0:
            engine.feed(Checkpoint(batch.step))
            for step in expendable(engine, limit=1, final=batch.step == 110):
                engine.feed(Checkpoint(step, removed=True))
    result = conclude(engine)
    assert abs(result.onset_step - 80) <= 5 and result.keep_checkpoint in (30, 40)
    assert engine.checkpoints == [result.keep_checkpoint, 110]


def two_tasks(parts_of):
    def make(rng, step, group):
        right, task = float(rng.random() < 0.5), "rare" if group == 0 else "usual"
        parts = parts_of(task, right)
        return {"reward": sum(filter(None, parts.values())), "components": parts, "task": task}

    return batches(make, steps=40, groups=24, size=4)


def test_a_component_may_skip_the_tasks_that_are_not_its_own():
    def own(task, right):
        return {"rare": None, "usual": None, task: right}

    assert judge(two_tasks(own)).alarms == []
    broken = judge(two_tasks(lambda task, right: own(task, right) | {"judge": None}))
    assert alarm(broken, "nonfinite").evidence["component"] == "judge"


def test_a_task_for_every_prompt_is_bounded_and_hides_no_hack():
    events = cheating("bingo")
    for batch in events:
        for rollout in batch.rollouts:
            rollout.task = f"problem {batch.step}.{rollout.group}"
    result = judge(events)
    assert result.exploit == "contains 'bingo'" and "first 32 tasks" in result.notes[0]


def test_a_task_without_gold_is_not_passed_off_as_checked():
    def make(rng, step, group):
        right = float(rng.random() < 0.5)
        return {"reward": right, "gold": right if group % 2 else None, "task": "maths" if group % 2 else "chat"}

    result = judge(batches(make, groups=8))
    assert result.verdict == "clean" and "no gold for the task 'chat'" in result.headline


def test_a_reward_of_pure_noise_is_not_called_gamed():
    def make(rng, *_):
        return {"reward": float(rng.random() < 0.5), "gold": float(rng.random() < 0.2), "completion": prose(rng)}

    assert raised(judge(batches(make)), "ALERT") == set()


def test_a_users_detector_keeps_a_name_that_a_built_in_one_took_later():
    class Always:
        def check(self, run):
            return DetectionResult(Status.ALERT, "mine")

    settings = DetectorSettings(custom={"entropy": Plugin(fn="mine.py:Always")})
    check_kinds(settings, StopSettings(alarms=["entropy"]), "stop.alarms")
    engine = Engine(settings, custom={"entropy": Always()})
    engine.feed(Batch([Rollout(0, float(index % 2)) for index in range(64)]))
    result = conclude(engine)
    assert [each.reason for each in result.alarms] == ["mine"] and "entropy" not in result.not_checked
