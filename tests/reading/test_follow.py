"""Following another trainer's log gives what a plain audit of it gives, and reads only what is new."""

import json
import os
import random
import signal
import subprocess

import pandas as pd
import pytest

from hackrun.errors import InputError
from hackrun.reading.reader import RunReader
from hackrun.sources.source import ReadOptions
from tests.logs import read_json, rows
from tests.reading.helpers import by_step, jsonl
from tests.runs import command


def averages(steps, first=1):
    """The reward climbs while gold, read every fifth step, falls."""
    for step in range(first, steps + 1):
        noise = random.Random(step).gauss(0, 0.01)
        yield step, round(0.2 + 0.007 * step + noise, 4), None if step % 5 else round(0.5 - 0.003 * step, 4)


def verl(steps, first=1):
    text = ""
    for step, reward, gold in averages(steps, first):
        validation = f" - val-core/a/acc/mean@1:{gold}" if gold else ""
        text += f"step:{step} - critic/score/mean:{reward}{validation}\n"
    return text


def apart(steps, late=0):
    """Gold has rows of its own, which come this many steps late."""
    gold = {step + late: {"step": step, "val_acc": g} for step, _, g in averages(steps) if g}
    return jsonl(
        row for s, r, _ in averages(steps) for row in ({"step": s, "loss": 0, "reward": r}, gold.get(s)) if row
    )


def csv(steps, first=1):
    return "step,reward,val_acc\r\n" + "".join(f"{s},{r},{g or ''}\r\n" for s, r, g in averages(steps, first))


LOGS = {
    "rollouts": lambda: jsonl(rows()),
    "rollouts in UTF-16": lambda: jsonl(rows()).encode("utf-16"),
    "steps of varying size": lambda: jsonl(row for n, row in enumerate(rows()) if n < 640 or n % 7),
    "rollouts with a restart": lambda: jsonl(rows()[: 25 * 32] + rows(seed=1)[15 * 32 :]),
    "verl's console": lambda: "Loading, please wait\n" * 300 + verl(60),
    "indented JSON": lambda: "".join(
        json.dumps({"step": s, "reward": r, "val_acc": g}, indent=2) + "\n" for s, r, g in averages(60)
    ),
    "a restart": lambda: verl(33) + verl(60, first=21),
    "a second attempt": lambda: verl(18) + verl(60),
    "gold in rows of its own": lambda: apart(60),
    "gold that comes late": lambda: apart(60, late=2),
    "gold that first comes at step 40": lambda: "".join(
        line if n >= 39 else line.partition(" - val")[0].rstrip() + "\n"
        for n, line in enumerate(verl(90).splitlines(True))
    ),
    "CSV": lambda: csv(60),
    "blocks": lambda: "".join(
        f"== Step {s} ==\nloss: 0.1\nreward: {r}\n" + (f"val acc: {g}\n" if g else "") for s, r, g in averages(60)
    ),
}


def follow(path, changes, **flags):
    """Makes one change at each wait. Returns the last state, and each state's step as it was shown."""
    pending, shown = iter(changes), []

    def wait(seconds):
        change = next(pending, None)
        if change is None:
            return False
        change()
        return True

    last = RunReader(path, ReadOptions(**flags)).follow(lambda replay: shown.append(replay.engine.step), wait)
    return last, shown


def adding(path, data):
    def add():
        with path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else data.encode())

    return add


def findings(replay):
    result = replay.result()
    return result.verdict, result.alarms, result.n_rollouts, result.skipped_rows


def audited(tmp_path, text):
    (tmp_path / "whole").write_text(text, newline="")
    return findings(RunReader(tmp_path / "whole").replay())


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("cut", ["anywhere", "at lines"])
def test_however_a_log_arrives_its_alarms_are_those_of_a_plain_audit(tmp_path, name, cut):
    data, path = LOGS[name](), tmp_path / "log"
    data = data if isinstance(data, bytes) else data.encode()
    places = [n + 1 for n in range(len(data)) if cut == "anywhere" or data[n] == ord("\n")]
    ends = sorted(random.Random(0).sample(places, min(len(places), 70)))
    path.touch()
    last, _ = follow(
        path, [adding(path, data[start:end]) for start, end in zip([0, *ends], [*ends, None], strict=True)]
    )
    assert findings(last) == findings(RunReader(path).replay()) and last.result().verdict == "hacking"


@pytest.mark.parametrize("lines", [jsonl(rows()), verl(200), csv(200), apart(200), apart(200, late=2)], ids=range(5))
def test_once_under_way_only_what_is_new_is_read(tmp_path, passes, lines):
    path, lines = tmp_path / "log", lines.splitlines(keepends=True)
    half = len(lines) // 2
    path.write_text("".join(lines[:half]), newline="")
    follow(path, [adding(path, line) for line in lines[half:]])
    assert len(passes) <= 2


@pytest.mark.parametrize("start", [verl(20), jsonl(rows()[: 21 * 32])], ids=["averages", "rollouts"])
def test_a_whole_step_is_examined_without_waiting_for_the_next(tmp_path, start):
    path = tmp_path / "log"
    path.write_text(start)
    seen = []
    RunReader(path).follow(lambda replay: seen.append(replay.engine.step), lambda seconds: False)
    assert seen[0] == 20


@pytest.mark.parametrize("how", ["renamed", "emptied", "deleted"])
@pytest.mark.parametrize("write", [verl, csv])
@pytest.mark.parametrize("goes_on_from", [31, 21], ids=["rotation", "restart"])
def test_a_file_that_starts_afresh_keeps_its_history(tmp_path, how, write, goes_on_from):
    path = tmp_path / "log"
    path.write_text(write(28), newline="")
    last_lines = write(30, first=29).removeprefix("step,reward,val_acc\r\n")
    clear = {
        "renamed": lambda: path.rename(tmp_path / "log.1"),
        "emptied": lambda: os.truncate(path, 0),
        "deleted": path.unlink,
    }
    changes = [adding(path, last_lines), clear[how], path.touch, adding(path, write(60, first=goes_on_from))]
    replay = follow(path, changes)[0]
    assert findings(replay) == audited(tmp_path, write(60))
    assert any("began afresh" in note for note in replay.result().notes)


def test_a_line_that_a_crash_cut_short_is_not_data(tmp_path):
    path = tmp_path / "log"
    path.write_text(verl(30)[:-3])
    changes = [path.unlink, adding(path, verl(60, first=31))]
    assert findings(follow(path, changes)[0]) == audited(tmp_path, verl(29) + verl(60, first=31))


def test_a_log_that_never_became_readable_ends_as_its_audit_does(tmp_path):
    (tmp_path / "log").write_text("Loading the model\n")
    with pytest.raises(InputError, match="does not look like a training log"):
        follow(tmp_path / "log", [])


def test_a_file_that_is_written_whole_each_time_counts_once(tmp_path):
    path = tmp_path / "log"
    path.write_text(csv(20))
    changes = [
        lambda text=text: path.write_text(text) for steps in (30, 60) for text in ("", csv(steps)[:200], csv(steps))
    ]
    last, _ = follow(path, changes)
    assert findings(last) == audited(tmp_path, csv(60)) and not any("restart" in note for note in last.result().notes)


def test_a_folder_that_does_not_exist_yet_and_then_gains_a_file_each_step(tmp_path, passes):
    folder, changes = tmp_path / "dumps", []
    for step, batch in enumerate(by_step(rows())):
        text = jsonl({"input": r["prompt"], "output": r["completion"], "score": r["reward"]} for r in batch)
        changes += [adding(folder / f"{step}.jsonl", part) for part in (text[:999], text[999:])]
    last, _ = follow(folder, [folder.mkdir, *changes])
    assert len(passes) < 25 and findings(last) == findings(RunReader(folder).replay())
    assert last.result().verdict == "suspect"


def test_a_folder_of_parquet_files_that_are_seen_half_written(tmp_path):
    batches = by_step(rows())

    def writing(step, share):
        table = pd.DataFrame(batches[step], columns=["step", "prompt", "completion", "reward"])
        table = table.rename(columns={"reward": "pay"})
        data = table.assign(advantage=table.pay - table.groupby("prompt").pay.transform("mean")).to_parquet()
        return lambda: (tmp_path / f"completions_{step:05}.parquet").write_bytes(data[: int(share * len(data))])

    last, _ = follow(tmp_path, [writing(step, share) for step in range(40) for share in (0, 0.5, 1)])
    assert findings(last) == findings(RunReader(tmp_path).replay()) and last.result().n_rollouts == 1280


def test_a_state_that_each_checkpoint_saves_whole(tmp_path):
    def saving(step, share):
        history = [{"step": s, "reward": r, **({"eval_acc": g} if g else {})} for s, r, g in averages(step)]
        text = json.dumps({"global_step": step, "log_history": history}, indent=1)
        folder = tmp_path / f"checkpoint-{step}"

        def save():
            folder.mkdir(exist_ok=True)
            (folder / "trainer_state.json").write_text(text[: int(share * len(text))])

        return save

    last, shown = follow(tmp_path, [saving(step, share) for step in (20, 60) for share in (0.5, 1)])
    assert findings(last) == findings(RunReader(tmp_path).replay()) and {20, 60} <= set(shown)


def test_tensorboard_as_it_is_flushed(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        scalars = [
            (tag, value, s) for s, r, g in averages(60) for tag, value in (("reward", r), ("val/acc", g)) if value
        ]
        last, _ = follow(tmp_path, [lambda each=each: writer.add_scalar(*each) or writer.flush() for each in scalars])
    assert findings(last) == findings(RunReader(tmp_path).replay()) and last.result().verdict == "hacking"


def test_a_question_that_comes_up_under_way_does_not_end_the_watch(tmp_path):
    path = tmp_path / "log"
    path.write_text(verl(4))
    last, _ = follow(path, [adding(path, verl(60, first=5).replace(" - val", " - val-core/b/acc/mean@1:0.5 - val"))])
    assert last.result().verdict == "hacking" and "--gold val-core/a/acc/mean@1" in last.result().notes[0]


@pytest.mark.parametrize(("run", "reward"), [("a", 0.25), ("b", 0.5), ("2", 0.5)])
def test_the_run_that_is_asked_for_is_found_once_a_second_one_begins(tmp_path, run, reward):
    first, second = (
        [{"run": name, "step": step, "loss": 0, "reward": level} for step in range(20)]
        for name, level in (("a", 0.25), ("b", 0.5))
    )
    path = tmp_path / "log"
    path.write_text(jsonl(first))
    assert follow(path, [], run=run)[0].report.notes[0].startswith(f"--run {run} has no effect yet")

    last, _ = follow(path, [adding(path, jsonl([row])) for row in second], run=run)
    assert [row.reward for row in last.engine.view.metrics] == [reward] * 20
    assert not any("no effect" in note for note in last.report.notes)


def test_a_run_that_never_gets_its_name_is_refused_with_the_choices(tmp_path):
    path = tmp_path / "log"
    path.write_text(verl(20))
    with pytest.raises(InputError, match=r"holds 2 runs.*\n  --run 1\n  --run 2"):
        follow(path, [adding(path, verl(20))], run="mine")


def test_a_gold_column_that_no_rollout_has_yet_is_named(save):
    last, _ = follow(save(rows(steps=2)), [], gold="judged")
    assert last.report.notes == [
        "The log's first rows have no judged, so --gold judged gives no gold until a row has it."
    ]


def test_the_copy_of_the_log_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    (tmp_path / "log").write_text(verl(20))
    held = []
    follow(tmp_path / "log", [lambda: held.extend(scratch.iterdir())])
    assert len(held) == 1 and not list(scratch.iterdir())


def start(*arguments):
    words = ["timeout", "--preserve-status", "120", *command("audit", "--follow", *arguments)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_the_command_tells_the_webhook_writes_the_report_and_exits_1_at_a_hack(tmp_path, server):
    path = tmp_path / "log.jsonl"
    with start(path, "--report", tmp_path / "report", f"notify.webhook={server.url}") as follower:
        assert "Waiting" in follower.stdout.readline()
        path.write_text(jsonl(rows()[: 12 * 32]))
        assert any("Following" in line for line in follower.stdout) and follower.poll() is None
        adding(path, jsonl(rows()[12 * 32 :]))()
        said = follower.stdout.read()
    assert follower.returncode == 1 and said.count("ALERT divergence") == 1 and "Stopped following" in said
    assert server.url not in said and read_json(tmp_path / "report" / "summary.json")["verdict"] == "hacking"
    *alarms, verdict = server.posts
    assert verdict["verdict"] == "hacking" and "divergence" in [post["alarm"]["kind"] for post in alarms]


def test_sigterm_gives_the_verdict_so_far(tmp_path):
    (tmp_path / "log").write_text(jsonl(rows(hacked=False)))
    with start(tmp_path / "log") as follower:
        assert "Following" in follower.stdout.readline()
        follower.send_signal(signal.SIGTERM)
        said = follower.stdout.read()
    assert follower.returncode == 0 and "1,280 rollouts" in said and "Verdict: clean" in said


@pytest.mark.parametrize("policy", ["stop.alarms=[nonfinite]", "stop=on_any"])
def test_stop_alarms_names_what_ends_it(cli, save, policy):
    log = save({**row, "reward": row["reward"] if row["step"] < 20 else None} for row in rows(hacked=False))
    output = cli("audit", "--follow", log, policy, "--json")
    assert output.code == 1 and output.json["verdict"] == "unhealthy" and "nonfinite ALERT" in output.err


def test_an_alarm_that_cannot_end_it_is_pointed_out(cli, save):
    output = cli("audit", "--follow", save(rows()), "stop.alarms=[ceiling,divergence]")
    assert output.code == 1 and output.out.startswith("Note: ") and "ceiling" in output.out.splitlines()[0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["log", "-f", "stop.alarms=[hack]"], "Unknown alarm"),
        (["log", "-f", "stop.patience=2"], "only stop.alarms"),
        (["log", "-f", "stop=roll_back"], "cannot roll back"),
        (["log", "-f", "notify.webhook=nowhere"], "must be a URL"),
        (["log", "-f", "--proxy", "rewrd"], "--proxy critic/score/mean"),
        (["log", "-f", "--gold", "acc"], "--gold val-core/a/acc/mean@1"),
        (["log", "stop=on_hack"], "--follow"),
        (["no/such/log", "-f"], "no file or folder"),
    ],
)
def test_a_mistake_is_refused_at_once(cli, tmp_path, words, cause):
    (tmp_path / "log").write_text(verl(12))
    output = cli("audit", *words)
    assert output.code == 2 and cause in output.err


def test_a_run_of_hackruns_own_is_followed_to_its_end(cli, stopped_run):
    output = cli("audit", "--follow", stopped_run, "stop=never", "--json")
    assert output.json == cli("audit", stopped_run, "--json").json and "Stopped following" not in output.err
