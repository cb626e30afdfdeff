"""No part of a stop policy is accepted in silence where it can have no effect."""

import pytest

from hackrun.cli.resolve import resolve
from hackrun.engine.roster import check_kinds, roster
from hackrun.engine.stop_policy import LIBRARY, NOTICE, RunPlan, following_notice, stop_notice
from hackrun.errors import SetupError
from hackrun.settings import DetectorSettings, Plugin, StopSettings
from tests.detection.scripted import cheating
from tests.logs import judge

WITH_GOLD, NO_GOLD = RunPlan(100, 10, has_gold=True), RunPlan(100, 10, has_gold=False)
MINE = {"gap": Plugin(fn="mine.py:Gap")}


def notice(plan, detectors, **stop):
    return stop_notice(DetectorSettings(**detectors), StopSettings(**stop), plan)


@pytest.mark.parametrize("kind", [each.kind for each in roster(DetectorSettings()) if each.verdict is None])
def test_a_kind_that_only_warns_is_refused_for_that(kind):
    with pytest.raises(SetupError, match=f"stop_on: {kind} only ever warns"):
        check_kinds(DetectorSettings(), StopSettings(alarms=[kind]), "stop_on")


@pytest.mark.parametrize(
    ("kind", "detectors", "reason"),
    [
        ("ceiling", {}, "ceiling only ever warns"),
        ("drift", {}, "no kl_budget is set"),
        ("length", {"endorsed": ["tokens"]}, "length is endorsed"),
        ("feature", {"buffer": 4}, "detectors.scan_min is over detectors.buffer"),
        ("collapse", {"rule": "classic"}, "detectors=classic does not check that"),
    ],
)
def test_a_kind_that_the_settings_rule_out_is_pointed_out_to_a_run_and_to_a_follower(kind, detectors, reason):
    settings, stop = DetectorSettings(**detectors), StopSettings(alarms=[kind])
    check_kinds(settings, stop, "stop.alarms")
    assert stop_notice(settings, stop, WITH_GOLD) == following_notice(settings, stop) == f"{NOTICE}, since {reason}."


def test_a_followed_log_may_yet_show_gold_or_canaries():
    assert following_notice(DetectorSettings(), StopSettings(alarms=["divergence", "canary", "slope"])) is None


@pytest.mark.parametrize(
    ("plan", "stop", "expected"),
    [
        (WITH_GOLD, {"alarms": ["slope", "component"]}, "silent for as long as gold is read"),
        (WITH_GOLD, {"patience": 2}, "stop.patience is not used"),
        (WITH_GOLD, {"alarms": ["any"], "go_back": False}, "stop.go_back is not used"),
        (NO_GOLD, {"fail_on": ["hacking"]}, "which stop.fail_on names, since there is no gold"),
    ],
)
def test_what_this_run_rules_out_is_pointed_out(plan, stop, expected):
    assert expected in notice(plan, {}, **stop)


@pytest.mark.parametrize(
    ("plan", "detectors", "stop"),
    [
        (NO_GOLD, {}, {"alarms": ["slope", "component"]}),
        (NO_GOLD, {}, {"fail_on": ["hacking", "suspect"]}),
        (WITH_GOLD, {}, {"fail_on": ["hacking"]}),
        (WITH_GOLD, {"rule": "classic", "endorsed": ["length"]}, {"alarms": ["length"]}),
        (NO_GOLD, {"custom": MINE}, {"alarms": ["gap"]}),
        (NO_GOLD, {"custom": MINE, "rule": "classic"}, {"alarms": ["gap"]}),
    ],
)
def test_what_can_take_effect_gets_no_notice(plan, detectors, stop):
    assert notice(plan, detectors, **stop) is None


def test_one_component_cannot_take_over():
    config = resolve({"gold": {"kind": "none"}, "reward": {"components": {"right": {"fn": "exact_match"}}}})
    assert "only one component" in notice(RunPlan.of(config, 100), {}, alarms=["component"])


def test_a_library_user_is_not_sent_to_a_config_key():
    assert "task.canaries" not in stop_notice(DetectorSettings(), StopSettings(alarms=["canary"]), WITH_GOLD, LIBRARY)


def test_a_scan_that_can_never_run_says_why():
    assert "scan_min is over" in judge(cheating("bingo", steps=3), buffer=4).not_checked["feature"]
