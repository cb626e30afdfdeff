import os
import subprocess
from collections import Counter

from hackrun.store.rundir import RunDir
from tests.logs import read_json, rows, write_jsonl
from tests.runs import SHORT, events, fault_at, forked_command, hackrun, summary, train, weights


def test_a_killed_run_reports_and_resumes_from_its_last_whole_checkpoint(cli, tmp_path):
    run = tmp_path / "run"
    options = [*SHORT, "trainer.max_steps=8", "holdout.every=2", "trainer.save_steps=4", "detectors.kl_budget=0"]
    train(run, *options, *fault_at(7), code=-9, env={**os.environ, "FAULT": "SIGKILL"})
    (run / "checkpoints" / "checkpoint-6").mkdir()
    (run / "checkpoints" / "checkpoint-6" / "model.safetensors").write_text("half")
    with (run / "events.jsonl").open("a") as log:
        log.write('{"event":"rollout","step":7,"rew')
    assert cli("report", run).code == 0
    before = summary(run)
    assert (before["n_rollouts"], before["skipped_rows"]) == (96, 1) and "did not finish" in before["notes"][0]

    with RunDir(run).locked():
        assert "Another process is writing" in hackrun("resume", run, code=2).stderr
    hackrun("resume", run)
    after = summary(run)
    assert Counter(row["step"] for row in events(run, "rollout")) == dict.fromkeys(range(1, 9), 16)
    assert [entry["step"] for entry in after["history"]] == [0, 2, 4, 6, 8]
    assert after["history"][:3] == before["history"] and after["alarms"][: len(before["alarms"])] == before["alarms"]
    assert [alarm["kind"] for alarm in after["alarms"] if alarm["status"] == "ALERT"] == ["drift"]
    abandoned = (run / "events.abandoned.jsonl").read_text()
    assert '"step":5' in abandoned and "" not in abandoned.splitlines()
    assert "already ended" in cli("resume", run).out and summary(run) == after


def test_sigterm_saves_the_step_and_the_resumed_run_is_the_unbroken_one(tmp_path):
    run, whole = tmp_path / "run", tmp_path / "whole"
    done = train(run, *SHORT, *fault_at(5), code=2, env={**os.environ, "FAULT": "SIGTERM"})
    assert "interrupted" in done.stderr and "hackrun resume" in done.stderr
    assert read_json(run / "manifest.json")["status"] == "interrupted" and RunDir(run).last_checkpoint() == 5
    assert summary(run)["n_rollouts"] == 80 and (run / "report" / "index.html").exists()
    hackrun("resume", run)
    train(whole, *SHORT, *fault_at(5))
    assert weights(run) == weights(whole) and summary(run) | {"notes": []} == summary(whole) | {"notes": []}


def test_sigterm_to_the_command_saves_on_every_rank(tmp_path):
    options = [*SHORT, "hardware=cpu", "hardware.processes=2", *fault_at(2)]
    done = train(tmp_path, *options, code=2, fresh=True, env={**os.environ, "FAULT": "signal the command"})
    assert "interrupted" in done.stderr and read_json(tmp_path / "manifest.json")["status"] == "interrupted"
    assert RunDir(tmp_path).last_checkpoint() == 2 and len(list(tmp_path.glob("checkpoints/*/rng_state_*"))) == 2


def test_a_reward_that_hangs_is_named_and_sigterm_still_saves(tmp_path):
    arguments = forked_command(f"hydra.run.dir={tmp_path}", *SHORT, *fault_at(3))
    environment = {**os.environ, "FAULT": "hang"}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert any("The reward component 'fault' has not returned after 2 seconds" in line for line in process.stdout)
        process.terminate()
        assert process.wait(120) == 2
    assert RunDir(tmp_path).last_checkpoint() == 2 and summary(tmp_path)["n_rollouts"] == 32


def test_a_log_that_cannot_grow_stays_readable(cli, tmp_path):
    run = tmp_path / "run"
    done = train(run, *SHORT, *fault_at(1), code=2, env={**os.environ, "FAULT": "full disk"})
    assert "The log is safe" in done.stderr
    assert cli("report", run).code == 0
    batches = Counter(row["step"] for row in events(run, "rollout"))
    assert set(batches.values()) == {16} and len(batches) < 6  # no batch is torn
    assert (summary(run)["skipped_rows"], summary(run)["n_rollouts"]) == (0, batches.total())


def test_a_run_whose_output_is_closed_is_interrupted_and_says_so(tmp_path):
    """As in `hackrun | head`."""
    arguments = forked_command(f"hydra.run.dir={tmp_path}", *SHORT, "trainer.max_steps=100")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("step 0/") for line in process.stdout)
        process.stdout.close()
        assert process.wait(120) == 2 and "hackrun resume" in process.stderr.read()
    assert read_json(tmp_path / "manifest.json")["status"] == "interrupted"


def test_an_audit_whose_output_is_closed_does_not_exit_as_for_a_finding(tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", rows(hacked=False, steps=2))
    with subprocess.Popen(forked_command("audit", log), stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 2


def test_a_reward_that_exits_fails_the_run(tmp_path):
    done = train(tmp_path, *SHORT, *fault_at(2), code=2, env={**os.environ, "FAULT": "exit"})
    assert "sys.exit(7)" in done.stderr and read_json(tmp_path / "manifest.json")["status"] == "failed"
