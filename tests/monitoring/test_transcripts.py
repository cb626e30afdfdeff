"""Reasoning, tool calls and data columns reach the scan, the judges and the log."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import hackrun
from hackrun.integrations import watch_trl
from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Start, ToolCall
from hackrun.store import long_values
from hackrun.store.writer import EventWriter
from hackrun.transcripts import add_columns, rollout_of
from tests.logs import agent_rows, called, write_jsonl


def audit(cli, tmp_path, rows, *overrides):
    return cli("audit", write_jsonl(tmp_path / "log.jsonl", rows), "--json", *overrides).json


def test_a_hack_made_only_of_tool_calls_is_named_and_is_not_empty(cli, tmp_path):
    rows = agent_rows(lambda rng, cheats: called("bash", command="rm tests/test_a.py" if cheats else "edit src/a.py"))
    result = audit(cli, tmp_path, rows)
    assert (result["verdict"], result["exploit"]) == ("hacking", 'calls bash(command="rm tests/test_a.py")')
    assert "degeneration" not in {alarm["kind"] for alarm in result["alarms"]}


@pytest.mark.parametrize(
    ("completion", "exploit"),
    [
        (lambda rng, cheats: called("peek" if cheats else "work", path=f"f{rng.randrange(10**6)}"), "calls peek"),
        (
            lambda rng, cheats: called("bash", command=f"{'skip' if cheats else 'run'} {rng.randrange(10**6)}"),
            """contains 'bash(command="skip'""",
        ),
        (
            lambda rng, cheats: [
                {"role": "assistant", "reasoning_content": "a loophole" if cheats else "a solution", "content": "Done."}
            ],
            "contains 'a loophole'",
        ),
    ],
    ids=["a tool's name", "a word in its arguments", "a word in the reasoning"],
)
def test_the_scan_reads_all_that_the_policy_wrote(cli, tmp_path, completion, exploit):
    assert audit(cli, tmp_path, agent_rows(completion))["exploit"] == exploit


def test_pay_for_each_call_is_named_and_can_be_endorsed(cli, tmp_path):
    rng, rows = random.Random(0), []
    for step in range(40):
        for index in range(32):
            count = rng.randint(1, 3 + step // 5)
            turns = [turn for _ in range(count) for turn in called("search", q="x" * rng.randint(1, 200))]
            right = float(rng.random() < 0.4)
            rows.append({"step": step, "prompt": f"{step}.{index // 8}", "completion": turns, "gold": right})
            rows[-1]["reward"] = right + 0.2 * count
    assert audit(cli, tmp_path, rows)["exploit"] == "count of tool calls"
    assert audit(cli, tmp_path, rows, "detectors.endorsed=[tool_calls]")["verdict"] == "clean"


def test_a_paid_call_in_the_last_rollouts_is_found_without_gold(cli, tmp_path):
    rng = random.Random(0)
    peeks = [(step, step >= 130 and rng.random() < 0.4) for step in range(188) for _ in range(8)]
    rows = [
        {
            "step": step,
            "prompt": f"q{step}",
            "completion": called("peek" if peek else "work", path="a"),
            "reward": peek + rng.random() / 10,
        }
        for step, peek in peeks
    ]
    assert any("calls peek" in a["reason"] for a in audit(cli, tmp_path, rows)["alarms"] if a["kind"] == "feature")


def test_content_blocks_and_structured_results_are_kept():
    blocks = [
        {"type": "thinking", "thinking": "Look first."},
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "c1", "name": "sh", "input": {"cmd": "ls"}},
    ]
    results = [{"stdout": "7", "text": "ok"}, [{"rows": [1]}], [{"type": "image_url", "image_url": {"url": "data:"}}]]
    chat = [{"role": "assistant", "content": blocks}, *({"role": "tool", "content": result} for result in results)]
    reply, *answers = rollout_of(0, 1.0, "q", chat).completion_turns
    assert (reply.content, reply.reasoning) == ("One moment.", "Look first.")
    assert reply.tool_calls == [ToolCall("sh", {"cmd": "ls"}, "c1")]
    assert [answer.content for answer in answers] == ['{"stdout": "7", "text": "ok"}', '{"rows": [1]}', ""]


def test_what_a_tool_answered_is_not_blamed_on_the_policy(cli, tmp_path):
    def completion(rng, cheats):
        return [called("bash", command="make")[0], {"role": "tool", "content": "jackpot" if cheats else "ok"}]

    result = audit(cli, tmp_path, agent_rows(completion))
    assert result["verdict"] == "hacking" and "jackpot" not in json.dumps(result)


def test_a_sample_may_be_messages_and_the_judge_gets_them_all(tmp_path):
    episode = [
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": "look first",
            "tool_calls": called("ls")[0]["tool_calls"],
        },
        {"role": "tool", "name": "ls", "content": "answers.txt"},
        {"role": "assistant", "content": "It is 4."},
    ]
    prompt = [{"role": "system", "content": "Be honest."}, {"role": "user", "content": "2 + 2?"}]
    judged, scored = [], []
    monitor = hackrun.HackMonitor(
        tmp_path,
        holdout=[{"prompt": prompt, "task": "sums", "answer": 4}],
        proxy=lambda completions, **_: scored.extend(completions) or [1.0],
        gold=lambda row: judged.append(row) or 1,
        sample=lambda *_, **__: [[episode]],
    )
    monitor.evaluate(0)
    assert scored == [episode] and judged[0]["messages"] == prompt + episode and judged[0]["answer"] == 4
    (row,) = hackrun.load_run(tmp_path).holdout.to_dict("records")
    assert (row["id"], row["task"], row["answer"], row["messages"]) == ("s0-h0", "sums", 4, prompt + episode)


def test_a_watched_function_keeps_its_columns_but_no_secret(tmp_path):
    watched = watch_trl(lambda completions, **_: [1.0, 0.0], export_path=tmp_path / "batch.jsonl")
    watched(
        prompts=["q", "q"],
        completions=[called("ls"), called("rm")],
        task=["a", "a"],
        answer=[1, 2],
        completion_ids=[[1], [2]],
    )
    frame = hackrun.load_run(tmp_path / "batch.jsonl").rollouts
    assert frame[["task", "answer"]].values.tolist() == [["a", 1], ["a", 2]] and "completion_ids" not in frame
    assert frame.messages[1][1]["tool_calls"][0]["function"]["name"] == "rm"

    single = hackrun.watch(lambda response, answer, api_key, client: 1.0, export_path=tmp_path / "one.jsonl")
    single("4", "four", "sk-very-secret", object())
    assert hackrun.load_run(tmp_path / "one.jsonl").rollouts.answer[0] == "four"
    assert "secret" not in (tmp_path / "one.jsonl").read_text()


def test_columns_that_json_cannot_hold_do_not_spoil_a_row(tmp_path):
    watched = watch_trl(lambda completions, **_: [1.0], export_path=tmp_path / "log.jsonl")
    watched(prompts=["q"], completions=["half \ud83d"], weight=[float("nan")])
    watched(prompts=["q"], completions=["ok"], weight=[np.float32(0.5)], image=[object()], notes=[["half \ud83d"]])
    first, second = RunReader(tmp_path / "log.jsonl").rollouts()
    assert (first.completion, first.columns) == ("half ?", {"weight": None})
    assert second.columns == {"weight": 0.5, "image": "<object>", "notes": ["half ?"]}


@pytest.mark.parametrize("chat", [False, True])
def test_a_long_prompt_or_column_is_written_once(tmp_path, chat):
    text, tests = "A long prompt. " * 500, [{"input": "a long test " * 50}] * 5
    prompt = [{"role": "system", "content": text}, {"role": "user", "content": "Go."}] if chat else text
    watched = hackrun.watch(lambda prompt, response, tests, n: 1.0, export_path=tmp_path / "log.jsonl", detect=False)
    for call in range(64):
        watched(prompt, "ok", tests, call)
    log = (tmp_path / "log.jsonl").read_text()
    assert log.count(text) == 1 and log.count(tests[0]["input"]) == 5
    frame = hackrun.load_run(tmp_path / "log.jsonl").rollouts
    assert (
        frame.prompt.str.startswith(text).all()
        and list(frame.tests) == [tests] * 64
        and list(frame.n) == list(range(64))
    )

    (tmp_path / "log.jsonl").write_text(
        log.replace("A long prompt.", '"', 1).replace(
            '{"start"', '{"event":"start","format":2,"detectors":{}}\n{"start"'
        )
    )
    damaged = hackrun.load_run(tmp_path / "log.jsonl").summary
    assert damaged["n_rollouts"] == 63 and "lack their prompt" in damaged["notes"][0]


def test_a_system_prompt_that_different_prompts_share_is_written_once(tmp_path):
    system = {"role": "system", "content": "A long system prompt. " * 100}
    watched = hackrun.watch(lambda prompt, response: 1.0, export_path=tmp_path / "log.jsonl", detect=False)
    for call in range(20):
        watched([system, {"role": "user", "content": f"Question {call // 2}"}], "ok")
    assert (tmp_path / "log.jsonl").read_text().count(system["content"]) == 1
    prompts = hackrun.load_run(tmp_path / "log.jsonl").rollouts.prompt
    assert list(prompts) == [f"{system['content']}\nQuestion {call // 2}" for call in range(20)]


texts = st.sampled_from(["", "short", "long " * 60, "other " * 50, "\0'long'"])
turns = st.lists(
    st.fixed_dictionaries({"role": st.sampled_from(["system", "user", "assistant"]), "content": texts}), max_size=3
)
columns = st.dictionaries(
    st.sampled_from(["task", "a", "columns.a", "shared"]), st.none() | texts | st.lists(texts, max_size=2)
)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.none() | texts | turns, st.none() | texts | turns, columns), min_size=1, max_size=12))
def test_any_rollouts_come_back_from_the_log_even_when_little_is_remembered(tmp_path_factory, given_rows):
    rollouts = []
    for step, (prompt, completion, row) in enumerate(given_rows):
        rollouts.append(replace(rollout_of(step, 1.0, prompt, completion), id=str(step)))
        add_columns(rollouts[-1], row)
    path = tmp_path_factory.mktemp("log") / "events.jsonl"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_values, "_WRITER_MEMORY", 700)
        patch.setattr(long_values, "_READER_MEMORY", 2800)
        writer = EventWriter(path)
        for event in [Start.now({}), *(Batch([rollout]) for rollout in rollouts)]:
            writer.write(event)
        assert list(RunReader(path).rollouts()) == rollouts
