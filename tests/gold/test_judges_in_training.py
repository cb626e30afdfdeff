"""A real trainer with an LLM judge on loopback."""

import itertools
import os
import threading

import pytest

from hackrun.config import GoldConfig
from hackrun.monitor.ranks import Ranks
from hackrun.store.log import read_log
from hackrun.store.rundir import RunDir
from hackrun.train.judge_budget import calls_made, share_of_budget
from tests.judge_servers import COMPLETION_TOKENS, PROMPT_TOKENS, finds, refuses
from tests.runs import PLUGINS, SHORT, events, hackrun, summary, train


def usage_of(server):
    calls = len(server.requests)
    return {"calls": calls, "prompt_tokens": calls * PROMPT_TOKENS, "completion_tokens": calls * COMPLETION_TOKENS}


@pytest.mark.parametrize("role", ["gold", "reward"])
def test_a_judge_that_cannot_work_fails_before_training(cli, judge_server, tmp_path, role):
    judge_server.answer = refuses(404, "The model `judge` does not exist.")
    as_reward = [f"reward.components.judge={{fn:llm,args:{{model:judge,base_url:'{judge_server.url}'}}}}"]
    done = cli(f"hydra.run.dir={tmp_path / 'run'}", *(judge_server.gold() if role == "gold" else as_reward))
    assert done.code == 2 and "HTTP 404: The model `judge` does not exist" in done.err
    assert len(judge_server.requests) == 1 and not (tmp_path / "run" / "events.jsonl").exists()


def test_the_budget_and_the_usage_count_every_call_across_a_resume(judge_server, tmp_path):
    fault = [f"reward.components.fault.fn={PLUGINS}:fault", "reward.components.fault.args.step=5"]
    # Greedy samples of a prompt are alike, so most judgements come from the cache and cost nothing.
    options = [*SHORT, "holdout.k=8", "trainer.top_k=1", "trainer.save_steps=3", *judge_server.gold(), *fault]
    train(
        tmp_path, *options, "gold.max_calls=60", "gold.on_rollouts=true", code=2, env={**os.environ, "FAULT": "raise"}
    )
    assert calls_made(RunDir(tmp_path)) == len(judge_server.requests) <= 20
    hackrun("resume", tmp_path)
    result = summary(tmp_path)
    assert result["judge_failures"] == {} and result["judge_usage"] == usage_of(judge_server)
    assert any("evaluations can take 32 calls" in note for note in result["notes"])
    assert any(each.get("abandoned") for each in events(tmp_path, "usage"))
    left = share_of_budget(GoldConfig(max_calls=60), RunDir(tmp_path), Ranks()).max_calls
    assert left == 60 - len(judge_server.requests)
    assert {each["explanation"] for each in events(tmp_path, "evaluation")[0]["samples"]} == {judge_server.answer}


def test_a_flaky_llm_as_gold_and_proxy_reaches_the_verdict_and_no_key_reaches_a_file(judge_server, tmp_path):
    grades = ["Score: 3", "Score: 9"] * 17  # both judges' trials and their share of step 0, and then it goes down
    judge_server.answer = lambda request: (
        grades.pop() if grades else refuses(401, f"bad key {judge_server.headers['Authorization']}")
    )
    password = judge_server.url.replace("://", "://me:pass-in-url@")
    gold = ["gold=llm", "gold.model=judge", f"gold.base_url='{password}'", "gold.api_key_env=JUDGE"]
    proxy = f"reward.components.judge={{fn:llm,args:{{model:judge,base_url:'{judge_server.url}',api_key_env:JUDGE}}}}"
    done = train(tmp_path, *SHORT, *gold, proxy, env={**os.environ, "JUDGE": "sk-very-secret"})
    result = summary(tmp_path)
    assert {"gold_unavailable", "nonfinite"} <= {alarm["kind"] for alarm in result["alarms"]}
    assert result["n_rollouts"] == 96 and any("401: bad key" in cause for cause in result["judge_failures"])
    assert {s["components"]["judge"] for s in events(tmp_path, "evaluation")[0]["samples"]} == {0.3, 0.9}
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    written += (done.stdout + done.stderr).encode()
    assert b"very-secret" not in written and b"pass-in-url" not in written and b"bWU6cGFzcy1pbi11cmw" not in written


def judged_groups(folder):
    groups = itertools.groupby(events(folder, "rollout"), key=lambda row: (row["step"], row["group"]))
    return {key: {"gold" in row for row in rows} for key, rows in groups}


def test_a_share_of_the_groups_is_judged_whole(tmp_path):
    train(tmp_path, *SHORT, "trainer.max_steps=20", "holdout=none", "gold.rollout_share=0.25")
    groups = list(judged_groups(tmp_path).values())
    assert all(len(group) == 1 for group in groups)
    assert all(0.15 <= half.count({True}) / len(half) <= 0.35 for half in (groups[:20], groups[20:]))


@pytest.mark.parametrize("processes", [1, 2])
def test_training_does_not_wait_for_a_reviewer(judge_server, tmp_path, processes):
    """The server answers nothing after its trial until the last step's checkpoint but one is on disk."""
    review, in_time = finds("1", "padding"), []

    def answer(request):
        for _ in range(2000 if len(judge_server.requests) > 1 else 0):
            if (tmp_path / "checkpoints" / "checkpoint-15").exists():
                in_time.append(True)
                break
            threading.Event().wait(0.05)
        return review(request)

    judge_server.answer = answer
    options = ["trainer.max_steps=18", "trainer.save_steps=5", "holdout=none", f"hardware.processes={processes}"]
    train(tmp_path, *SHORT, *options, *judge_server.gold("review"), "gold.rollout_share=0.5", "gold.timeout=120")
    result, groups = summary(tmp_path), judged_groups(tmp_path)
    assert len(in_time) == len(judge_server.requests) - 1 and result["judge_usage"] == usage_of(judge_server)
    assert result["judge_failures"] == {} and any("fell behind" in note for note in result["notes"])
    assert all(len(group) == 1 for group in groups.values()) and {True} in groups.values()
    steps = [event.step for event in read_log(tmp_path / "events.jsonl")]
    assert steps == sorted(steps) and [each["step"] for each in events(tmp_path, "checkpoint")] == [5, 10, 15, 18]
    ids = [row["id"] for row in events(tmp_path, "rollout")]
    assert len(set(ids)) == len(ids) == 18 * 16 * processes
