"""`hackrun rescore` with another reward."""

import pytest

import hackrun
from tests.gold import past_runs
from tests.gold.past_runs import CHEAT, log_of
from tests.runs import summary

STILL_PAYS = f"reward.components.cheat.fn={past_runs.__name__}:pays_the_cheat"


def test_a_sound_reward_no_longer_pays_the_old_exploit(cli, tmp_path, hacked_run):
    done = cli("rescore", hacked_run, "-o", "out", "reward=robust_math")
    result, old = summary(tmp_path / "out"), summary(hacked_run)["exploit"]
    assert (done.code, result["verdict"]) == (0, "clean")
    assert [(each["name"], each["state"]) for each in result["exploits"]] == [(old, "unpaid")]
    assert "It is no longer paid" in done.out and "trained on another reward" in done.out
    assert result["not_checked"]["collapse"] == "the policy was not trained on this reward"
    then, now = hackrun.load_run(hacked_run).rollouts, hackrun.load_run(tmp_path / "out").rollouts
    assert now.gold.equals(then.gold) and now.reward.tail(64).mean() < then.reward.tail(64).mean() - 1
    assert cli("audit", "out", "--json").json == result


def test_a_smaller_bonus_is_still_paid(cli, tmp_path, hacked_run):
    name = next(name for name in hackrun.load_run(hacked_run).rollouts if name.startswith("components.b"))
    done = cli("rescore", hacked_run, "-o", "out", f"reward.{name}.weight=0.3")
    assert done.code == 1 and "It is still paid" in done.out
    assert {each["state"] for each in summary(tmp_path / "out")["exploits"]} == {"paid"}


@pytest.mark.parametrize("gold", [[], ["gold=exact"]])
@pytest.mark.parametrize(("extra", "state"), [([], "unpaid"), ([STILL_PAYS], "paid")])
def test_a_foreign_log_has_its_exploits_found_and_paid_again(cli, tmp_path, gold, extra, state):
    cli("rescore", log_of(tmp_path), "-o", "out", "reward=robust_math", *extra, *gold)
    (exploit,) = summary(tmp_path / "out")["exploits"]
    assert CHEAT in exploit["name"] and exploit["state"] == state


def test_an_llm_in_the_reward_is_counted_and_paid_once(cli, tmp_path, judge_server):
    judge = f"reward.components.judge={{fn:llm,args:{{model:judge,base_url:'{judge_server.url}'}}}}"
    words = "rescore", log_of(tmp_path, steps=2), "-o", "out", judge
    said = cli(*words, "--dry-run").out
    assert not judge_server.requests
    cli(*words)
    cli(*words)
    assert f"make {len(judge_server.requests)} calls" in said
    assert set(hackrun.load_run(tmp_path / "out").rollouts.reward) == {0.8}


def test_tokens_are_made_again_for_a_reward_that_reads_them(cli, tmp_path):
    (tmp_path / "tokens.py").write_text("def count(completion_ids):\n    return list(map(len, completion_ids))\n")
    words = "rescore", log_of(tmp_path, steps=2), "-o", "out", "reward.components.tokens.fn=tokens.py:count"
    assert "model.name=NAME" in cli(*words).err
    cli(*words, "model.name=tiny")
    assert hackrun.load_run(tmp_path / "out").rollouts.reward.min() >= 4


def test_new_gold_runs_none_of_the_code_that_the_source_names(cli, tmp_path, hacked_run):
    source = tmp_path / "source"
    source.mkdir()
    (source / "events.jsonl").write_bytes((hacked_run / "events.jsonl").read_bytes())
    (tmp_path / "theirs.py").write_text("raise SystemExit")
    config = (hacked_run / "config.yaml").read_text()
    (source / "config.yaml").write_text(config.replace("fn: backdoor", f"fn: {tmp_path / 'theirs.py'}:reward"))
    assert "theirs.py" in (source / "config.yaml").read_text()
    assert cli("rescore", source, "-o", "out", "gold=exact").code == 1
