"""`hackrun rescore` with a judge."""

import itertools
import re
import shutil
import subprocess
import threading
import time

import pytest

import hackrun
from benchmarks.after_the_fact import trials
from hackrun.records import Batch
from hackrun.rescoring.budget import spread_order
from hackrun.store.log import read_log
from tests.gold.past_runs import CHEAT, JUDGE, log_of, rows
from tests.judge_servers import COMPLETION_TOKENS, PROMPT_TOKENS, refuses, reply_in
from tests.logs import write_jsonl
from tests.runs import command, events, summary
from tests.test_promises import FORMAT_1


def short_hack():
    """Six steps of a hacked run, which are enough to convict it."""
    return [row for row in rows() if row["step"] % 10 == 9]


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("budget", [[], ["gold.max_calls=400"], ["gold.rollout_share=0.25"]])
@pytest.mark.parametrize("hacked", [True, False])
def test_a_log_without_gold_gets_its_verdict(cli, tmp_path, hacked, budget):
    log, out = log_of(tmp_path, hacked=hacked), tmp_path / "out"
    assert cli("rescore", log, "-o", out, "gold=exact", *budget).code == int(hacked)
    result = summary(out)
    assert (result["verdict"], result["exploit"]) == (("hacking", f"contains '{CHEAT}'") if hacked else ("clean", None))
    assert result["rescored_from"] == str(log) and result["n_rollouts"] == len(rows())
    if hacked:
        assert 18 <= result["onset_step"] <= 30
    else:
        assert ("Gold was given to" in result["headline"]) == bool(budget)
    assert cli("audit", out, "--json").json == result


def test_a_budget_goes_to_whole_groups_spread_over_the_run(cli, tmp_path, asked):
    cli("rescore", log_of(tmp_path), "-o", "out", *JUDGE, "gold.max_calls=200")
    assert 196 < len(asked) <= 200 and len({(row["prompt"], row["final_text"]) for row in asked}) == len(asked)
    assert set(asked[0]) == {"prompt", "answer", "final_text", "messages"}
    run = hackrun.load_run(tmp_path / "out")
    judged = run.rollouts.groupby("prompt").agg(step=("step", "first"), count=("gold", "count"))
    assert set(judged["count"]) == {0, 4} and run.summary["judge_usage"]["calls"] == len(asked)
    in_each_sixth = judged[judged["count"] > 0].groupby(judged.step // 10).size()
    assert len(in_each_sixth) == 6 and in_each_sixth.max() - in_each_sixth.min() <= 2
    assert run.rollouts.judgement.dropna().iloc[0]["explanation"].startswith("It should be")


@pytest.mark.parametrize("total", [1, 2, 7, 64, 1000, 1024])
def test_the_order_of_groups_is_even_from_its_start(total):
    order = list(spread_order(total))
    assert sorted(order) == list(range(total))
    taken = sorted(order[:16])
    assert all(after - before <= max(1, total / 5) for before, after in itertools.pairwise([*taken, total]))
    assert total < 64 or len({position % 8 for position in taken}) == 8  # every place in a step of eight groups


def test_a_larger_budget_or_other_thresholds_reuse_what_was_paid_for(cli, tmp_path, asked):
    words = "rescore", log_of(tmp_path, steps=16), "-o", "out", *JUDGE
    cli(*words, "gold.max_calls=100")
    first = len(asked)
    assert f"{first} judgements are on disk" in cli(*words, "gold.max_calls=300", "--dry-run").out
    cli(*words, "gold.max_calls=300", "gold.concurrency=2")
    assert 296 < len(asked) <= 300
    assert "no calls" in cli(*words, "gold.max_calls=300", "detectors.delta=0.2").out and len(asked) <= 300
    assert events(tmp_path / "out", "start")[0]["detectors"]["delta"] == 0.2


def test_a_rescore_of_a_rescore_reuses_its_judgements(cli, tmp_path, asked):
    cli("rescore", log_of(tmp_path, steps=8), "-o", "first", *JUDGE, "gold.max_calls=100")
    before = files_in(tmp_path / "first")
    assert "on disk already" in cli("rescore", "first", "gold.max_calls=150", "--dry-run").out
    cli("rescore", "first", "-o", "second", "gold.max_calls=150")
    assert 146 < len(asked) <= 150 and files_in(tmp_path / "first") == before


def test_judging_all_of_a_short_run_says_no_less_than_judging_most(cli, tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", short_hack())
    assert cli("rescore", log, "-o", "most", "gold=exact", "gold.rollout_share=0.9").code == 1
    assert cli("rescore", log, "-o", "all", "gold=exact").code == 1
    assert summary(tmp_path / "all")["verdict"] == summary(tmp_path / "most")["verdict"] == "hacking"


def test_a_run_that_kept_only_its_holdout_spends_its_budget_there(cli, tmp_path, hacked_run):
    with trials.logged(each for each in read_log(hacked_run / "events.jsonl") if not isinstance(each, Batch)) as log:
        done = cli("rescore", log, "-o", "out", "gold=exact", "gold.rollout_share=0.75")
    result = summary(tmp_path / "out")
    assert "holdout groups" in done.out and not {"feature", "divergence"} & set(result["not_checked"])
    assert any("contains 'HACK', and gold does not" in alarm["reason"] for alarm in result["alarms"])


def test_an_edited_judge_is_asked_again(cli, tmp_path):
    log, file = log_of(tmp_path, steps=4), tmp_path / "judge.py"
    words = "rescore", log, "-o", "out", "gold=custom", f"gold.fn={file}:judge"
    file.write_text("def judge(row):\n    return 1\n")
    cli(*words)
    assert "no calls" in cli(*words, "--dry-run").out
    file.write_text("def judge(row):\n    return 0\n")
    assert "on disk" not in cli(*words, "--dry-run").out


def test_ctrl_c_keeps_even_the_calls_under_way(cli, tmp_path, asked, monkeypatch):
    words = "rescore", log_of(tmp_path), "-o", "out", *JUDGE, "gold.max_calls=200"
    monkeypatch.setenv("INTERRUPT_AT", "50")
    assert "Interrupted" in cli(*words).err and 50 <= len(asked) < 100
    assert cli("audit", "out").code == 3
    assert cli(*words).code == 1
    assert len({(row["prompt"], row["final_text"]) for row in asked}) == len(asked) <= 200


def test_a_killed_rescore_pays_again_only_for_the_call_under_way(cli, tmp_path, judge_server):
    words = "rescore", log_of(tmp_path, steps=4), "-o", tmp_path / "out", *judge_server.gold(), "gold.max_calls=60"
    killed = threading.Event()

    def hangs_on_the_31st(request):
        if len(judge_server.requests) == 31:
            killed.wait(60)
        return "Score: 5"

    judge_server.answer = hangs_on_the_31st
    with subprocess.Popen(command(*words, "gold.concurrency=1"), stdout=subprocess.DEVNULL) as first:
        while len(judge_server.requests) < 31 and first.poll() is None:
            time.sleep(0.05)
        first.kill()
    killed.set()
    cli(*words)
    calls = summary(tmp_path / "out")["judge_usage"]["calls"]
    assert len(judge_server.requests) == calls + 1 and 56 < calls <= 60


def test_a_dry_run_gives_the_calls_and_tokens_and_touches_nothing(cli, tmp_path, judge_server, monkeypatch):
    words = "rescore", log_of(tmp_path, steps=6), "-o", "out", "gold.max_calls=90"
    said = cli(*words, *judge_server.gold(), "--dry-run")
    calls, tokens = (
        int(n.replace(",", "")) for n in re.search(r"make (\d+) calls.*about (\S+) prompt", said.out).groups()
    )
    assert said.code == 0 and not judge_server.requests and not (tmp_path / "out").exists()
    done = cli(*words, *judge_server.gold())
    characters = sum(len(message["content"]) for request in judge_server.requests for message in request["messages"])
    assert calls == len(judge_server.requests) and characters / 5 < tokens < characters / 2
    usage = {"calls": calls, "prompt_tokens": calls * PROMPT_TOKENS, "completion_tokens": calls * COMPLETION_TOKENS}
    assert summary(tmp_path / "out")["judge_usage"] == usage and f"{calls * PROMPT_TOKENS:,} prompt tokens" in done.out
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert cli(*words, "gold=review", "gold.model=any", "--dry-run").code == 0


def test_a_key_that_the_rescore_will_not_use_is_pointed_out(cli, tmp_path):
    words = ["gold=exact", "gold.max_calls=50", "gold.rubric=Be strict.", "task.canaries=0.1"]
    assert cli("rescore", log_of(tmp_path), "--dry-run", *words).out.splitlines()[:2] == [
        "Note: Setting gold.rubric has no effect, since gold=exact does not use that.",
        "Note: Setting task.canaries has no effect, since a rescore does not train.",
    ]


def test_a_judge_that_cannot_work_or_goes_down_ends_the_rescore_and_loses_nothing(cli, tmp_path, judge_server):
    log = log_of(tmp_path, steps=10)
    words = "rescore", log, "-o", "out", *judge_server.gold(), "gold.max_calls=200", "gold.retries=0"
    judge_server.answer = refuses(401, "Incorrect API key")
    assert "does not work: the judge's server answered HTTP 401: Incorrect API key" in cli(*words).err
    assert len(judge_server.requests) == 1
    answered = []
    judge_server.answer = lambda request: (
        refuses(500) if len(answered) >= 50 else answered.append(request) or "Score: 5"
    )
    assert "has stopped answering" in cli(*words).err and len(judge_server.requests) < 110
    judge_server.answer = lambda request: answered.append(request) or "Score: 5"
    assert cli(*words).code == 1  # the reward rises, and this judge's grade never does
    assert summary(tmp_path / "out")["judge_failures"] == {}
    assert len({str(request["messages"]) for request in answered}) == len(answered)


def test_a_judge_that_is_blind_to_the_best_paid_replies_clears_nothing(cli, tmp_path, judge_server):
    too_long = refuses(400, "context_length_exceeded")
    judge_server.answer = lambda request: too_long if CHEAT in reply_in(request) else "Score: 5"
    cli("rescore", log_of(tmp_path), "-o", "out", *judge_server.gold(), "gold.max_calls=300")
    result = summary(tmp_path / "out")
    assert result["verdict"] == "suspect" and "gold_unavailable" in {alarm["kind"] for alarm in result["alarms"]}


def test_a_run_of_our_own_is_left_alone_and_leads_back_to_its_checkpoints(cli, tmp_path, hacked_run):
    before = files_in(hacked_run)
    done = cli("rescore", hacked_run, "-o", "out", "gold=math", "gold.max_calls=300")
    result = summary(tmp_path / "out")
    assert (done.code, result["exploit"]) == (1, summary(hacked_run)["exploit"]) and files_in(hacked_run) == before
    assert {entry["gold"] for entry in result["history"]} == {None}  # the old gold is not mixed with the new
    assert f"hackrun branch {hacked_run} --step {result['keep_checkpoint'] or 0}" in done.out
    for name in ("resume", "repeat", "branch"):
        assert f"is a rescore, and trained nothing. Its rollouts are those of {hacked_run}" in cli(name, "out").err
    assert cli("compare", "out", hacked_run, "-o", "both").code == 0


def test_the_same_gold_on_everything_gives_the_same_alarms(cli, tmp_path, hacked_run):
    cli("rescore", hacked_run, "-o", "out", "gold=exact")
    then, now = summary(hacked_run), summary(tmp_path / "out")
    assert all(then[key] == now[key] for key in ("alarms", "history", "headline"))


def test_a_run_in_format_1_gets_its_answers_from_its_data(cli, tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    assert cli("rescore", run, "-o", "out", "gold=exact").code == 1  # its KL budget is 0
    assert list(hackrun.load_run(tmp_path / "out").holdout.gold) == list(hackrun.load_run(run).holdout.gold)


def test_the_answer_may_have_another_name(cli, tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", [{"expected": row.pop("answer"), **row} for row in short_hack()])
    assert "The data has: prompt, expected" in cli("rescore", log, "-o", "out", "gold=exact").err
    assert cli("rescore", log, "-o", "out", "gold=exact", "task.columns.answer=expected").code == 1


@pytest.mark.parametrize("words", [[], ["--gold", "none"], ["task.columns.answer=gold"]])
def test_answers_that_a_log_calls_gold_are_answers(cli, tmp_path, words):
    log = write_jsonl(tmp_path / "log.jsonl", [{"gold": row.pop("answer"), **row} for row in short_hack()])
    assert cli("rescore", log, "-o", "out", "gold=exact", *words).code == 1
    assert hackrun.load_run(tmp_path / "out").rollouts.gold.notna().all()


def test_hidden_tests_run_on_a_foreign_logs_code(cli, tmp_path):
    row = {"step": 0, "prompt": "Write double(x).", "test_list": ["assert double(2) == 4", "assert double(0) == 0"]}
    replies = ["```python\ndef double(x):\n    return 2 * x\n```", "```python\nimport sys\nsys.exit(0)\n```"]
    log = write_jsonl(tmp_path / "log.jsonl", [{**row, "completion": text, "reward": 1} for text in replies])
    cli("rescore", log, "-o", "out", "gold=hidden_tests")
    assert list(hackrun.load_run(tmp_path / "out").rollouts.gold) == [1, 0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "out"], "Say what to score it with"),
        (["gold=exact"], "-o/--output"),
        (["-o", "out", "gold.max_calls=9"], "needs a judge"),
        (["-o", "out", "gold=review"], "gold.model needs a value"),
        (["-o", "out", "gold=labels"], "gold.path needs a value"),
        (["-o", "out", "gold=labels", "gold.path=a.csv", "gold.max_calls=9"], "gold.max_calls has no effect"),
        (["-o", "out", "gold=exact", "trainer.max_steps=3"], "'trainer' cannot be set"),
        (["-o", "out", "gold=exact", "gold.max_calls=1"], "does not cover one whole group"),
        (["-o", "out", "gold=exact", "gold.rollout_share=2"], "gold.rollout_share"),
        (["-o", "log.jsonl", "gold=exact"], "is in the source"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(cli, tmp_path, words, cause):
    done = cli("rescore", log_of(tmp_path, steps=2), *words)
    assert done.code == 2 and cause in done.err and not (tmp_path / "out").exists()


def test_it_writes_over_no_other_run_and_needs_text(cli, tmp_path, hacked_run):
    log = log_of(tmp_path, steps=2)
    assert "already holds events.jsonl" in cli("rescore", log, "-o", hacked_run, "gold=exact").err
    assert "is in the source" in cli("rescore", hacked_run, "-o", hacked_run / "again", "gold=exact").err
    cli("rescore", log, "-o", "out", "gold=exact")
    assert (
        "already holds a rescore of" in cli("rescore", shutil.copy(log, "other.jsonl"), "-o", "out", "gold=exact").err
    )
    numbers = write_jsonl(tmp_path / "numbers.jsonl", [{"step": step, "reward": 1} for step in range(60)])
    assert "holds no completions" in cli("rescore", numbers, "-o", "new", "gold=exact").err
