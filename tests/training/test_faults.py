import os
import resource
from collections import Counter

from hackrun.store.rundir import RunDir
from tests.logs import read_json
from tests.runs import PLUGINS, SHORT, events, hackrun, summary, train


def fault_at(step):
    return [f"reward.components.fault.fn={PLUGINS}:fault", f"reward.components.fault.args.step={step}"]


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
    assert '"step":5' in (run / "events.abandoned.jsonl").read_text()
    assert "already ended" in cli("resume", run).out and summary(run) == after


def test_sigterm_leaves_a_report(tmp_path):
    done = train(tmp_path, *SHORT, *fault_at(3), code=2, env={**os.environ, "FAULT": "SIGTERM"})
    assert "interrupted" in done.stderr and "hackrun resume" in done.stderr
    assert read_json(tmp_path / "manifest.json")["status"] == "interrupted"
    assert summary(tmp_path)["n_rollouts"] == 32 and (tmp_path / "report" / "index.html").exists()


def test_a_log_that_cannot_grow_stays_readable(cli, tmp_path):
    """A limit on file size stands in for a full disk: both fail a write part of the way through."""
    run = tmp_path / "run"
    done = train(run, *SHORT, code=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000)))
    assert "The log is safe" in done.stderr
    assert cli("report", run).code == 0
    assert summary(run)["skipped_rows"] == 0 and summary(run)["n_rollouts"] in (16, 32, 48)
