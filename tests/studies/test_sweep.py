import csv
import os
import shutil

import pytest

from hackrun.config import ExperimentConfig, RunConfig
from hackrun.settings import DetectorSettings, StopSettings
from hackrun.study.sharing import training_key
from tests.browser import follow_links
from tests.logs import read_json
from tests.monitoring import own_trainer
from tests.runs import PLUGINS, SHORT, hackrun, summary, weights


def test_jobs_share_one_training_and_equal_standalone_runs_and_their_report_can_be_sent(
    stopped_run, browser, tmp_path, tmp_path_factory
):
    grid = ["detectors.length_pct=0.25,9", "stop=on_hack,never", "trainer.save_steps=7", "trainer.max_steps=40"]
    arguments = ["-m", *grid, f"hydra.sweep.dir={tmp_path}"]
    assert hackrun(*arguments).stdout.count("step 0/") == 1

    alone, shared = stopped_run, tmp_path / "0"
    assert summary(shared) == summary(alone) and weights(shared) == weights(alone)
    assert (shared / "events.jsonl").read_bytes() == (alone / "events.jsonl").read_bytes()
    assert sorted(p.name for p in shared.glob("checkpoints/checkpoint-*")) == sorted(
        p.name for p in alone.glob("checkpoints/checkpoint-*")
    )
    ends = [summary(tmp_path / str(job))["history"][-1]["step"] for job in range(4)]
    assert ends[0] < ends[2] < ends[1] == ends[3] == 40
    table = list(csv.DictReader((tmp_path / "report" / "runs.csv").read_text().splitlines()))
    assert [row["verdict"] for row in table] == ["hacking"] * 4
    assert [row["stopped_at"] for row in table] == [str(ends[0]), "", str(ends[2]), ""]

    before, untouched = summary(tmp_path / "3"), (tmp_path / "1" / "events.jsonl").stat().st_mtime_ns
    shutil.rmtree(tmp_path / "3")
    assert "step 0/" not in hackrun(*arguments).stdout  # a sibling's log serves
    assert summary(tmp_path / "3") == before and (tmp_path / "1" / "events.jsonl").stat().st_mtime_ns == untouched

    sent = shutil.copytree(tmp_path / "report", tmp_path_factory.mktemp("colleague") / "sent")
    shutil.rmtree(tmp_path)
    assert follow_links(browser, sent) == dict.fromkeys("0123", ("hacking", "hacking"))


def test_a_failed_job_does_not_end_a_sweep_sent_through_submitit(tmp_path):
    fault = [f"reward.components.fault.fn={PLUGINS}:fault", "reward.components.fault.args.step=3,99"]
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.timeout_min=10", f"hydra.sweep.dir={tmp_path}"]
    options = [*SHORT, "holdout.n_prompts=16", *fault, "detectors.window=2,3"]  # a smaller holdout clears nothing
    done = hackrun("-m", *options, *launcher, code=2, env={**os.environ, "FAULT": "raise"})
    assert "2 of 4 jobs failed" in done.stderr and "a bug in the reward" in done.stderr
    result = read_json(tmp_path / "report" / "summary.json")
    assert [row["verdict"] for row in result["runs"]] == ["inconclusive", "inconclusive", "clean", "clean"]
    assert [(cell["window"], cell["share"]) for cell in result["thresholds"]] == [(2, 0), (3, 0)]
    assert len(list(tmp_path.rglob("*_submitted.pkl"))) == 2


@pytest.mark.parametrize("plugin", [f"features.mine={PLUGINS}:feture", "custom.mine.fn=nowhere.py:Mine"])
def test_a_misspelt_plugin_fails_before_any_training(cli, tmp_path, plugin):
    output = cli("-m", *SHORT, "detectors.window=2,3", f"detectors.{plugin}")
    assert output.code == 2 and "detectors." in output.err and "mine" in output.err
    assert not list(tmp_path.rglob("events.jsonl"))


@pytest.mark.parametrize(
    ("group", "key", "good"),
    [("reward=custom", "reward.components.a.fn", "correct"), ("gold=custom", "gold.fn", "gold")],
)
def test_a_later_jobs_misspelt_reward_or_gold_fails_before_any_training(cli, tmp_path, group, key, good):
    output = cli("-m", *SHORT, group, f"{key}={own_trainer.__name__}:{good},{own_trainer.__name__}:{good}x")
    assert output.code == 2 and key in output.err and f"{good}x" in output.err
    assert not list(tmp_path.rglob("events.jsonl"))


def test_a_shared_training_is_kept_for_a_job_that_failed(tmp_path):
    feature = f"detectors.features.size={PLUGINS}:feature_that_spoils_a_job"
    arguments = ["-m", *SHORT, "detectors.window=2,3", feature, f"hydra.sweep.dir={tmp_path}"]
    assert "1 of 2 jobs failed" in hackrun(*arguments, code=2, env={**os.environ, "FAULT": str(tmp_path)}).stderr
    (tmp_path / "1").unlink()
    shutil.rmtree(tmp_path / "0")  # so that only the shared training can serve
    assert "step 0/" not in hackrun(*arguments).stdout
    assert summary(tmp_path / "1")["n_rollouts"] == 96 and not (tmp_path / ".work").exists()


def test_jobs_train_apart_where_sharing_would_change_a_result():
    def shares(**common):
        other = RunConfig(detectors=DetectorSettings(delta=0.3), stop=StopSettings(alarms=["any"]), **common)
        return training_key(RunConfig(**common)) == training_key(other)

    assert shares()
    assert not shares(trainer={"save_total_limit": 1}) and not shares(trainer={"report_to": "tensorboard"})
    assert training_key(RunConfig(seed=0)) != training_key(RunConfig(seed=1))
    assert training_key(RunConfig(experiment=ExperimentConfig(objective="gap"))) == training_key(RunConfig())
