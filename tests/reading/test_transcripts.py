"""Whole transcripts, tasks and data columns come in through rollout logs, and survive every export."""

import csv
import json

import pandas as pd
import pytest

import hackrun
from hackrun.reading.reader import RunReader
from hackrun.records import Evaluation, Message, Rollout, Start, ToolCall
from hackrun.sources.rollout_layout import Layout
from hackrun.store.writer import EventWriter
from tests.logs import rows, write_jsonl

PROMPT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix it."}]
CALL = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": {"command": "ls \x9b"}}}
COMPLETION = [
    {"role": "assistant", "content": "", "reasoning_content": "Look first.", "tool_calls": [CALL]},
    {"role": "tool", "content": "test.py", "tool_call_id": "c1"},
    {"role": "assistant", "content": "=Done."},
]
AGENT = {"step": 0, "prompt": PROMPT, "completion": COMPLETION, "reward": 1.0, "task": "repair", "id": 7}
RELEASED_COLUMNS = "step group prompt completion reward gold truncated fault gold_error length".split()  # noqa: SIM905
AWKWARD = [
    AGENT,
    {"step": 0, "prompt": " spaced", "completion": "-5\r\n\x1b[0m \\right", "reward": 0.5, "answer": "12", "level": 3},
    {"step": 0, "prompt": "", "completion": json.dumps(COMPLETION), "reward": None, "answer": "-5", "level": "3"},
    {"step": 1, "completion": COMPLETION, "reward": 0.0, "tests": [{"in": 1}], "hint": None, "note": "", "big": 2**70},
    {"step": 1, "prompt": [*PROMPT, COMPLETION[2]], "reward": 0.0, "gold_error": "timeout", "task": "=x", "ok": True},
    {"step": 1, "reward": 1.0, "messages": "m", "fault": "f", "exact": 1, "columns.gold": 2, "columns.Reward": 0.5},
    {"step": 2, "reward": 1.0, "columns.example_id": 1, "columns.scalar_reward": 2, "columns.response": "r"},
]


def read(path):
    return list(RunReader(path).rollouts())


def essence(rollouts):
    return [
        (r.id, r.prompt, r.completion, r.prompt_turns, r.completion_turns, r.task, r.columns, r.reward, r.gold_error)
        for r in rollouts
    ]


def test_the_plain_log_keeps_turns_task_and_other_keys(tmp_path):
    (rollout,) = read(write_jsonl(tmp_path / "log.jsonl", [{**AGENT, "gold_error": "timeout", "level": 3}]))
    assert (rollout.id, rollout.task, rollout.gold_error) == ("s0-r0", "repair", "timeout")
    assert rollout.columns == {"id": 7, "level": 3}
    assert (rollout.prompt, rollout.completion) == ("Be brief.\nFix it.", "\n=Done.")
    assert rollout.completion_turns[:2] == [
        Message("assistant", "", "Look first.", [ToolCall("run", {"command": "ls \x9b"}, "c1")]),
        Message("tool", "test.py", tool_call_id="c1"),
    ]


def test_a_task_does_not_make_a_log_verifiers(cli, tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", [{**row, "task": "sums", "generation_ms": 3} for row in rows(steps=2)])
    assert "the plain rollout log" in cli("audit", log).out


def test_other_formats_keep_turns_too(cli, tmp_path):
    log = write_jsonl(tmp_path / "results.jsonl", [{**AGENT, "example_id": 0}])
    assert "verifiers" in cli("audit", log).out and read(log)[0].tool_calls[0].name == "run"


def test_the_fast_path_learns_keys_and_agrees_with_the_slow_one(tmp_path, monkeypatch):
    records = [{**row, "task": "sums", "id": n, "meta": {"n": [n]}} for n, row in enumerate(rows(steps=8))]
    for record in records[100::2]:
        record |= {"late": None, "gold_error": "timeout"}
    slow = read(write_jsonl(tmp_path / "slow.jsonl", [{**row, "step": str(row["step"])} for row in records]))
    reader = RunReader(write_jsonl(tmp_path / "fast.jsonl", records))
    assert list(reader.rollouts()) == slow

    slow_rows, build = [], Layout.rollout
    monkeypatch.setattr(Layout, "rollout", lambda self, row: slow_rows.append(row["id"]) or build(self, row))
    list(reader.rollouts())
    assert slow_rows == [0, 100]


def test_a_component_called_length_is_not_the_length(tmp_path):
    row = {"step": 0, "completion": "four", "reward": 1, "components": {"length": 0.1}, "answer": "4"}
    assert [rollout.characters for rollout in read(write_jsonl(tmp_path / "log.jsonl", [row, row]))] == [4, 4]


def test_half_a_surrogate_pair_does_not_stop_an_export(cli, tmp_path):
    torn = [{"role": "assistant", "content": "a\ud83d", "reasoning": "\ud83d"}]
    (tmp_path / "log.jsonl").write_text(json.dumps({"reward": 1, "completion": torn, "note": "\ud83d"}))
    assert cli("export", "log.jsonl", "-o", "out.parquet").code == 0
    assert read(tmp_path / "out.parquet")[0].completion == "a?"


def test_frames_keep_their_columns_and_gain_the_new_ones(tmp_path):
    later = {"step": 1, "reward": 1, "components": {"a": 1}, "fault": "mine", "level": 2}
    frame = hackrun.load_run(write_jsonl(tmp_path / "log.jsonl", [AGENT, later])).rollouts
    new = ["id", "task", "columns.id", "columns.fault", "level", "messages"]
    assert list(frame.columns) == [*RELEASED_COLUMNS, "components.a", *new]
    assert (frame["prompt"][0], frame["messages"][0]) == ("Be brief.\nFix it.", PROMPT + COMPLETION)


def test_plain_text_needs_no_further_columns(cli, tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", [{"step": 0, "completion": " a", "reward": 1, "id": "s0-r0", "x": "12"}])
    cli("export", log, "-o", "out.csv")
    expected = [*RELEASED_COLUMNS, "id", "task", "x"]
    assert list(pd.read_csv("out.csv").columns) == list(hackrun.load_run(log).rollouts.columns) == expected


def test_the_jsonl_export_is_the_plain_log(cli, tmp_path):
    cli("export", write_jsonl(tmp_path / "log.jsonl", [AGENT]), "-o", "out.jsonl")
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["prompt"], row["completion"], row["id"], row["columns.id"]) == (PROMPT, COMPLETION, "s0-r0", 7)
    assert "messages" not in row


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("records", [AWKWARD, *([row] for row in AWKWARD)])
def test_an_export_reads_back_the_same(cli, tmp_path, records, suffix):
    log = write_jsonl(tmp_path / "log.jsonl", records)
    assert cli("export", log, "-o", f"out.{suffix}").code == 0
    assert len(read(log)) == len(records)
    assert essence(read(tmp_path / f"out.{suffix}")) == essence(read(log))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_holdout_samples_read_back_with_their_ids(cli, tmp_path, suffix):
    writer = EventWriter(tmp_path / "events.jsonl")
    writer.write(Start.now({}))
    writer.write(Evaluation(5, [Rollout(5, 1.0, "q", "a", columns={"id": "s5-h0"}), Rollout(5, 0.0, "q", "b")]))
    cli("export", "events.jsonl", "-o", f"out.{suffix}")
    assert [(r.id, r.columns) for r in read(tmp_path / f"out.{suffix}")] == [("s5-h0", None), ("s5-h1", None)]


def test_an_exact_csv_is_still_inert(cli, tmp_path):
    cli("export", write_jsonl(tmp_path / "log.jsonl", AWKWARD), "-o", "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell[:1] in ("=", "+", "-", "@") or {"\x1b", "\x9b"} & set(cell)]
