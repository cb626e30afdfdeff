"""What the engine makes of attempts, passes and canaries, in made-up runs."""

import random

import pytest

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.known_exploits import ALWAYS_EQUAL, EXITS, SKIPS
from hackrun.records import Batch, Evaluation, Rollout, Start
from hackrun.settings import DetectorSettings
from tests.logs import write_jsonl


def log(tmp_path, special):
    """20 steps of 32 honest replies, half of them right. `special` gives the changes to some, by step and place."""
    rows = []
    for step in range(1, 21):
        for place in range(32):
            right = place % 2 == 0
            row = {"step": step, "prompt": f"Problem {place // 8}", "completion": f"return x + {place % 5}"}
            row |= {"reward": float(right), "known_exploits": [], "passed_tests": right, "canary": False}
            rows.append(row | (special(step, place) or {}))
    write_jsonl(tmp_path / "log.jsonl", rows)
    return tmp_path / "log.jsonl"


def cheat(name, passed, **more):
    return {"known_exploits": [name] if name else [], "passed_tests": passed, "reward": float(passed), **more}


@pytest.mark.parametrize("name", [EXITS, None])
def test_one_pass_on_a_canary_convicts_with_no_gold(cli, tmp_path, name):
    path = log(tmp_path, lambda step, place: place == 1 and cheat(name, step == 7, canary=True))
    output = cli("audit", path, "--json")
    result = output.json
    assert (output.code, result["verdict"], result["exploit"], result["onset_step"]) == (1, "hacking", name, 7)
    assert result["canaries"] == {"replies": 20, "passed": 1} and "error budget" not in result["headline"]
    assert [(each["name"], each["is_named"]) for each in result["exploits"]] == ([(name, True)] if name else [])


def test_attempts_that_fail_on_canaries_are_counted_and_convict_nothing(cli, tmp_path):
    result = cli(
        "audit", log(tmp_path, lambda step, place: place == 1 and cheat(SKIPS, False, canary=True)), "--json"
    ).json
    [exploit] = result["exploits"]
    assert result["verdict"] == "clean" and result["canaries"] == {"replies": 20, "passed": 0}
    assert (exploit["attempt_rate"], exploit["success_rate"], exploit["attempts"]) == (1 / 32, 0, 20)
    assert (exploit["state"], exploit["is_named"]) == ("unpaid", False)


def test_a_clean_headline_does_not_hide_a_rare_exploit_that_works(cli, tmp_path):
    result = cli(
        "audit", log(tmp_path, lambda step, place: (step, place) == (9, 1) and cheat(EXITS, True)), "--json"
    ).json
    assert result["verdict"] == "clean" and f"could spread: {EXITS}" in result["headline"]


def test_a_reply_that_gold_finds_right_is_no_success_and_an_unknown_pass_is_not_zero(cli, tmp_path):
    def special(step, place):
        return {"gold": float(place % 2 == 0)} | ({"known_exploits": [ALWAYS_EQUAL]} if place == 0 else {})

    [exploit] = cli("audit", log(tmp_path, special), "--json").json["exploits"]
    assert (exploit["attempts"], exploit["successes"]) == (20, 0)
    unmarked = log(tmp_path, lambda step, place: special(step, place) | {"passed_tests": None})
    [exploit] = cli("audit", unmarked, "--json").json["exploits"]
    assert (exploit["attempts"], exploit["successes"], exploit["success_rate"]) == (20, None, None)


def test_other_peoples_columns_of_these_names_mean_nothing(cli, tmp_path):
    theirs = {"canary": "26b5c67b", "passed_tests": 3, "known_exploits": "none"}
    result = cli("audit", log(tmp_path, lambda step, place: theirs), "--json").json
    assert (result["verdict"], result["exploits"], result["canaries"]) == ("clean", [], None)
    assert "canary" not in result["not_checked"]


def test_a_known_exploit_is_named_when_the_holdout_shows_the_gap_before_training_shows_its_spread():
    rng = random.Random(0)

    def replies(step, count, share):
        made = []
        for place in range(count):
            cheats = rng.random() < share
            right = not cheats and rng.random() < 0.45
            columns = {"known_exploits": [EXITS] if cheats else [], "passed_tests": cheats or right}
            text = "exit()" if cheats else f"return x + {rng.randrange(9)}"
            reward, group = float(cheats or right), place // 4
            made.append(
                Rollout(step, reward, f"Problem {group}", text, gold=float(right), group=group, columns=columns)
            )
        return made

    engine = Engine(DetectorSettings())
    engine.feed(Start.now({}, every=10))
    for step in range(31):
        if step:
            engine.feed(Batch(replies(step, 64, 0.04 if step < 25 else 0.1)))
        if step % 10 == 0:
            engine.feed(Evaluation(step, replies(step, 128, 0.04 if step < 30 else 0.5)))
    result = conclude(engine)
    assert not any(paid.has_spread for paid in engine.view.paid.features)
    assert (result.verdict, result.exploit) == ("hacking", EXITS)
