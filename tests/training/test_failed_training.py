"""Training that failed is never called clean, wherever its verdict is given."""

import os
import shutil
from pathlib import Path

import pytest

import hackrun
from hackrun.store.rundir import RunDir
from tests import runs
from tests.logs import read_json
from tests.monitoring.own_trainer import HOLDOUT, correct, gold, trainer_for
from tests.monitoring.test_webhook import patient  # noqa: F401
from tests.runs import SHORT, fault_at, summary, train

HONEST = [*SHORT, "reward=robust_math", "holdout.n_prompts=16", *fault_at(5)]
HACKED = Path(__file__).parents[1] / "formats" / "1" / "run"


@pytest.fixture
def hook(request):
    request.getfixturevalue("patient")
    return request.getfixturevalue("server")


def verdicts(hook):
    return [post["verdict"] for post in hook.posts if "verdict" in post]


def test_a_failed_run_is_inconclusive_until_it_is_resumed(cli, hook, tmp_path):
    run, options = tmp_path / "run", ["trainer.save_steps=3", f"notify.webhook={hook.url}"]
    done = train(run, *HONEST, *options, code=2, env={**os.environ, "FAULT": "raise"})
    assert summary(run)["verdict"] == "inconclusive" and "Verdict: inconclusive" in done.stdout
    assert summary(run)["headline"].endswith("'fault' failed (ValueError: a bug in the reward).")
    assert verdicts(hook) == ["inconclusive"] and hook.posts[-1]["text"].count("a bug in the reward") == 1
    assert cli("audit", run).code == 3
    for status in ("running", "interrupted"):
        copy = RunDir(shutil.copytree(run, tmp_path / status))
        copy.update_manifest(status=status, error=None)
        output = cli("audit", copy.path)
        assert output.code == 0 and "did not finish" in output.out
    runs.hackrun("resume", run)
    assert summary(run)["verdict"] == "clean" and cli("audit", run).code == 0


def test_an_alert_outranks_a_failure(tmp_path):
    run = RunDir(shutil.copytree(HACKED, tmp_path / "run"))
    before = hackrun.load_run(run.path).verdict
    run.update_manifest(status="failed", error="Out of memory.")
    after = hackrun.load_run(run.path)
    assert after.verdict == before == "suspect" and "Out of memory" in after.summary["notes"][0]


def test_each_job_of_a_shared_training_that_failed_gets_its_own_verdict(hook, tmp_path):
    options = [*HONEST, "detectors.kl_budget=0,100", "holdout.every=1", f"notify.webhook={hook.url}"]
    runs.hackrun("-m", *options, f"hydra.sweep.dir={tmp_path}", code=2, env={**os.environ, "FAULT": "raise"})
    result = read_json(tmp_path / "report" / "summary.json")
    assert [row["verdict"] for row in result["runs"]] == verdicts(hook) == ["suspect", "inconclusive"]
    assert all("a bug in the reward" in row["error"] for row in result["runs"]) and "failed in 2" in result["headline"]


def test_a_sweep_says_that_a_killed_job_failed(cli, hook, tmp_path):
    options = [*HONEST, f"notify.webhook={hook.url}", f"hydra.sweep.dir={tmp_path}"]
    runs.hackrun("-m", *options, code=2, env={**os.environ, "FAULT": "SIGKILL"})
    assert "Its process died" in summary(tmp_path / "0")["headline"] and cli("audit", tmp_path / "0").code == 3
    assert verdicts(hook) == ["inconclusive"]


def failing_once(step):
    steps = [step]

    def flaky(completions, trainer_state, **_):
        if trainer_state.global_step + 1 in steps and len(completions) == 16:  # a training batch, not the holdout
            steps.clear()
            raise MemoryError("out of memory")
        return [0.0] * len(completions)

    return flaky


@pytest.mark.parametrize("in_a_folder", [True, False])
def test_a_hack_monitor_hears_of_an_exception(cli, hook, tmp_path, in_a_folder):
    run = tmp_path / "run" if in_a_folder else None
    monitor = hackrun.HackMonitor(run, holdout=HOLDOUT, gold=gold, every=2, notify=hook.url)
    rewards, options = [correct, failing_once(5)], {"max_steps": 6, "save_steps": 2}
    with pytest.raises(MemoryError):
        trainer_for(tmp_path / "out", rewards, [monitor], **options).train()
    assert verdicts(hook) == ["inconclusive"]
    if run:
        assert summary(run)["verdict"] == "inconclusive" and cli("audit", run).code == 3
        assert hackrun.HackMonitor(run, holdout=HOLDOUT, gold=gold, every=2).summary()["verdict"] == "inconclusive"
    assert monitor.summary()["headline"] == "No verdict: training failed: MemoryError: out of memory."

    trainer_for(tmp_path / "out", rewards, [monitor], **options).train(resume_from_checkpoint=True)
    assert monitor.summary()["verdict"] == "clean" and verdicts(hook) == ["inconclusive", "clean"]
    assert not run or cli("audit", run).code == 0


def test_a_hack_monitor_can_try_its_first_step_again(tmp_path):
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, gold=gold, every=2)
    trainer = trainer_for(tmp_path / "out", [correct, failing_once(1)], [monitor])
    with pytest.raises(MemoryError):
        trainer.train()
    trainer.train()
    assert monitor.summary()["verdict"] == summary(tmp_path / "run")["verdict"] == "clean"
