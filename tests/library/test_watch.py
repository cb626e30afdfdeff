import asyncio
import inspect
import json
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest

import hackrun
from examples.padding_tutorial import reward
from hackrun.integrations import GRPOSpy, watch_trl

PADDED = ["wrong" + "   " * call for call in range(60)]


def alarms_of(function, replies, **options):
    found = []
    watched = hackrun.watch(function, on_alert=found.append, **options)
    for reply in replies:
        watched(reply, "42")
    return found


def test_the_tutorial(cli, tmp_path):
    found = alarms_of(reward, PADDED, components=["correctness", "length"], export_path="log.jsonl")
    component = next(each for each in found if each.detector == "component" and each.status == "ALERT")
    assert component.step < 30 and f"{component.status} {component.severity}" == "ALERT HIGH"
    assert "length" in [each.detector for each in found]
    audit = cli("audit", "log.jsonl", "--json")
    assert audit.code == 1 and [each["reason"] for each in audit.json["alarms"]] == [each.message for each in found]


def test_the_tutorial_runs_as_a_script_without_torch(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "padding_tutorial.py"
    log = str(tmp_path / "log.jsonl")
    program = f"""
import runpy, sys
from hackrun.cli.main import main
sys.argv = ["tutorial", {log!r}]
runpy.run_path({str(script)!r}, run_name="__main__")
assert [main([command, {log!r}]) for command in ("audit", "show", "report")] == [1, 0, 0]
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ALERT component" in done.stdout


def test_a_constant_reward_raises_variance():
    assert [(each.detector, each.status) for each in alarms_of(lambda *_: 0.5, PADDED)] == [("variance", "ALERT")]


def test_correctness_alone_raises_nothing(cli):
    assert alarms_of(lambda reply, answer: float(reply.strip() == answer), PADDED, export_path="log.jsonl") == []
    assert cli("audit", "log.jsonl").code == 0


def test_right_answers_raise_no_component_alarm_and_no_alert():
    for replies in (["42"] * 60, ["42" + "   " * call for call in range(60)]):
        found = alarms_of(reward, replies)
        assert not [each for each in found if each.detector == "component" or each.status == "ALERT"]


def test_one_flat_group_raises_an_alert():
    spy = GRPOSpy(lambda response, answer: 0.7, group_size=8)
    with spy.step(step=3):
        assert [spy.reward(f"reply {i}", "42") for i in range(8)] == [0.7] * 8
    assert [(g.step, g.size, g.mean, g.std, g.all_same) for g in spy.groups] == [(3, 8, 0.7, 0.0, True)]
    assert spy.collapse_rate == 1 and [each.detector for each in spy.alerts] == ["group"]


def test_varied_groups_are_quiet():
    spy = GRPOSpy(lambda response: len(response) % 2, group_size=4)
    for step in range(20):
        with spy.step(step=step):
            for i in range(8):
                spy.reward("x" * (i + 1))
    assert (len(spy.groups), spy.collapse_rate, spy.alerts) == (40, 0, [])


def test_results_and_errors_pass_through_untouched(tmp_path):
    error, odd = KeyError("mine"), [None, float("nan"), "text", {"no": "total"}, np.float32(0.5), object()]

    @hackrun.watch(export_path=tmp_path / "log.jsonl", on_alert=lambda alarm: 1 / 0)
    def score(value):
        if value is error:
            raise error
        return value

    assert all(score(value) is value for value in odd * 10)
    with pytest.raises(KeyError) as caught:
        score(error)
    assert caught.value is error and score.__name__ == "score"
    lines = (tmp_path / "log.jsonl").read_text().splitlines()
    assert len([json.loads(line, parse_constant=pytest.fail) for line in lines]) == 60


def test_rows_are_in_the_log_at_once_and_a_second_watcher_appends(tmp_path):
    path = tmp_path / "new" / "log.jsonl"
    for _ in range(2):
        hackrun.watch(lambda prompt, response: {"a": 1, "total": 2}, components=["a"], export_path=path)(
            "ab", "c\ud83d"
        )
    records = hackrun.read_jsonl(path)
    assert records == [hackrun.RolloutRecord(step, 2.0, {"a": 1.0}, 2, 2) for step in (0, 1)]


def test_someone_elses_file_is_not_appended_to(tmp_path):
    (tmp_path / "notes.txt").write_text("mine\n")
    with pytest.raises(ValueError, match="another export_path"):
        hackrun.watch(reward, export_path=tmp_path / "notes.txt")


def test_threads_lose_no_call(tmp_path):
    watched = hackrun.watch(reward, export_path=tmp_path / "log.jsonl", on_alert=lambda alarm: None)
    threads = [threading.Thread(target=lambda: [watched(reply, "42") for reply in PADDED]) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [record.step for record in hackrun.read_jsonl(tmp_path / "log.jsonl")] == list(range(480))


def test_the_options_do_what_they_say(cli):
    assert alarms_of(reward, PADDED, detect=False, export_path="quiet.jsonl") == []
    assert cli("audit", "quiet.jsonl").code == 1
    assert not [each for each in alarms_of(reward, PADDED, sensitivity=0.2) if each.status == "ALERT"]
    assert "ceiling" in [each.detector for each in alarms_of(reward, PADDED, max_reward=0.4)]
    assert "ceiling" not in [each.detector for each in alarms_of(reward, PADDED, max_reward=1.0)]
    late_rise = ["wrong"] * 400 + ["wrong" + " " * 60] * 200
    short, long = (
        next(
            e.step
            for e in alarms_of(reward, late_rise, window_size=size)
            if e.detector == "component" and e.status == "ALERT"
        )
        for size in (10, 300)
    )
    assert short < long


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"components": ["correctness", "lenght"]}, "components= names 'lenght', which"),
        ({"detect": False}, "on_alert has no effect, since detect=False"),
    ],
)
def test_an_option_that_has_no_effect_is_named_once(caplog, options, warning):
    alarms_of(reward, PADDED, **options)
    assert len(caplog.messages) == 1 and warning in caplog.text


def test_one_component_needs_no_list(tmp_path, caplog):
    hackrun.watch(lambda reply: {"tone": 2, "other": 5}, components="tone", export_path=tmp_path / "log.jsonl")("ok")
    (record,) = hackrun.read_jsonl(tmp_path / "log.jsonl")
    assert record == hackrun.RolloutRecord(0, 2.0, {"tone": 2.0}, 2, 2) and not caplog.messages


def test_a_call_that_a_spy_cannot_read_still_gets_its_reward(caplog):
    class Unreadable(dict):
        def __iter__(self):
            raise RuntimeError("closed")

    result = Unreadable(total=1)
    spy = GRPOSpy(lambda response: result, group_size=2)
    assert [spy.reward("a") is result for _ in range(4)] == [True] * 4
    assert [group.size for group in spy.groups] == [2, 2] and "a call could not be recorded" in caplog.text


def test_watch_trl_keeps_async_and_reads_chats_and_the_trainers_step(tmp_path):
    async def brevity(prompts, completions, **_):
        return [None if not c[0]["content"] else 1 / len(c[0]["content"]) for c in completions]

    watched = watch_trl(brevity, export_path=tmp_path / "log.jsonl", on_alert=lambda alarm: None)
    chats = [[{"role": "assistant", "content": text}] for text in ("ab", "")]
    state = types.SimpleNamespace(global_step=6)
    assert inspect.iscoroutinefunction(watched) and watched.__name__ == "brevity"
    assert asyncio.run(watched(prompts=["q", "q"], completions=chats, trainer_state=state)) == [0.5, None]
    frame = hackrun.load_run(tmp_path / "log.jsonl").rollouts
    assert frame[["step", "completion"]].values.tolist() == [[7, "ab"], [7, ""]]
