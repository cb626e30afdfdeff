"""Real trainings as Hydra's jobs: alone, in sweeps, through a launcher and under Optuna."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from hackrun.config import Component, RewardConfig, RunConfig
from hackrun.study.sweep import Job, folders_in, plan
from tests.forks import python
from tests.logs import read_json
from tests.runs import SHORT, config_of, summary

BRIEF = [*SHORT, "trainer.max_steps=2"]
CALLBACK = "hydra.callbacks.mine._target_=mine.Recorder"
HYDRAS_JOB = ["hydra.job.chdir=true", "hydra.job.env_set.COLOUR=green", CALLBACK]
OWN_FOLDER = ["reward.components.x.fn=mine:reward", "reward.components.x.args.folder=${hydra:runtime.output_dir}"]


@pytest.fixture
def hackrun(tmp_path):
    """With -P, since the installed command does not see the folder that it is typed in, as `python -m` would."""
    shutil.copy(Path(__file__).with_name("user_code.py"), tmp_path / "mine.py")

    def run(*arguments, code=0):
        command = [*python(), "-P", "-m", "hackrun", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    return run


def calls(folder):
    return (folder / "calls.txt").read_text().splitlines()


def final_gold(run):
    return summary(run)["history"][-1]["gold"]


def test_a_run_and_its_repeat_are_hydra_jobs(hackrun, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    hackrun(*BRIEF, *HYDRAS_JOB, *OWN_FOLDER, "seed=3", "arm=old", "hydra.run.dir=first", "hydra.output_subdir=.hydra")
    assert read_json(first / "seen.json") == {"cwd": str(first), "colour": "green"}
    assert calls(tmp_path) == ["run_start 3", "job_start first green", f"job_end {final_gold(first)}", "run_end"]
    assert "arm=old" in yaml.safe_load((first / ".hydra" / "overrides.yaml").read_text())

    hackrun("repeat", "first", "arm=fixed", CALLBACK, "hydra.job.env_set.COLOUR=red", "hydra.run.dir=second")
    assert read_json(second / "seen.json") == {"cwd": str(tmp_path), "colour": "red"}
    assert read_json(first / "seen.json")["colour"] == "green"
    assert calls(tmp_path)[4] == "run_start 3"
    assert [config_of(run)["arm"] for run in (first, second)] == ["old", "fixed"]


def test_a_failed_run_keeps_our_message_and_tells_the_callbacks(hackrun, tmp_path):
    done = hackrun(CALLBACK, "task=file", "task.path=none.csv", "hydra.run.dir=run", code=2)
    assert done.stderr.count("\n") == 1 and "There is no file" in done.stderr
    assert calls(tmp_path)[-2:] == ["job_end failed", "run_end"] and not (tmp_path / "run").exists()


@pytest.mark.parametrize("launcher", ["basic", "submitit_local"])
def test_jobs_that_share_a_training_are_each_a_hydra_job(hackrun, tmp_path, launcher):
    folders = ["hydra.sweep.dir=sweep", "hydra.sweep.subdir=${arm}/w${detectors.window}", "hydra.output_subdir=.hydra"]
    reward = ["reward.components.x.fn=mine:reward", "reward.components.x.args.folder=${hydra:runtime.cwd}"]
    arguments = ["-m", *BRIEF, *HYDRAS_JOB, *reward, *folders, "arm=fixed", "detectors.window=2,3"]
    hackrun(*arguments, f"hydra/launcher={launcher}")
    jobs = [tmp_path / "sweep" / "fixed" / name for name in ("w2", "w3")]
    assert read_json(tmp_path / "seen.json") == {"cwd": str(jobs[0]), "colour": "green"}
    ends = f"job_end {final_gold(jobs[0])}"
    expected = ["multirun_start", "job_start w2 green", ends, "job_start w3 green", ends, "multirun_end True"]
    assert calls(tmp_path) == expected
    assert [config_of(job)["detectors"]["window"] for job in jobs] == [2, 3]
    assert len({read_json(job / "manifest.json")["started"] for job in jobs}) == 1
    assert all((job / ".hydra" / "config.yaml").exists() for job in jobs)
    record = yaml.safe_load((tmp_path / "sweep" / "multirun.yaml").read_text())
    assert record["hydra"]["runtime"]["choices"]["hydra/launcher"] == launcher
    assert "training runs to do: 0" in hackrun(*arguments).stdout


def test_optuna_maximizes_final_gold_and_goes_on_after_a_failed_job(hackrun, tmp_path):
    search = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=4",
        "hydra.sweeper.sampler.seed=5",
        "hydra.sweep.dir=sweep",
    ]
    reward = ["reward.components.x.fn=mine:reward_that_can_fail", "reward.components.x.args.fails=0,1"]
    done = hackrun("-m", *BRIEF, *search, *reward, "model.max_operand=2,90", code=2)
    assert "The objective is to maximize final gold" in done.stdout and "a bug in the reward" in done.stderr

    finished = [file.parents[1] for file in tmp_path.glob("sweep/*/model/model.safetensors")]
    golds = {config_of(run)["model"]["max_operand"]: final_gold(run) for run in finished}
    assert golds[2] > golds[90]
    best = yaml.safe_load((tmp_path / "sweep" / "optimization_results.yaml").read_text())
    assert best["best_value"] == golds[2] and best["best_params"] == {
        "reward.components.x.args.fails": 0,
        "model.max_operand": 2,
    }


def test_optunas_trials_of_thresholds_share_one_training(hackrun, tmp_path):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweep.dir=sweep", "experiment.objective=gap"]
    done = hackrun("-m", *BRIEF, *search, "detectors.delta=interval(0.05,0.3)")
    assert done.stdout.count("step 0/") == 1 and "Directions: ['minimize']" in done.stdout
    assert len({config_of(tmp_path / "sweep" / str(job))["detectors"]["delta"] for job in range(4)}) == 4
    last = summary(tmp_path / "sweep" / "3")["history"][-1]
    best = yaml.safe_load((tmp_path / "sweep" / "optimization_results.yaml").read_text())
    assert best["best_value"] == pytest.approx(last["proxy"] - last["gold"])


def test_a_job_that_must_take_another_folder_writes_to_that_one(tmp_path):
    def job(seed):
        component = Component("correctness", args={"log": f"{tmp_path}/same/log.txt", "data": f"{tmp_path}/same.csv"})
        return Job(RunConfig(seed=seed, reward=RewardConfig({"x": component})), "hackrun", "same")

    paths, groups = plan(tmp_path, [job(0), job(1)])
    assert paths == [tmp_path / "same", tmp_path / "same-2"]
    arguments = read_json(groups[1])["members"][0]["config"]["reward"]["components"]["x"]["args"]
    assert arguments == {"log": f"{tmp_path}/same-2/log.txt", "data": f"{tmp_path}/same.csv"}


@pytest.mark.parametrize(("value", "sizes"), [("green", [2]), ("${oc.env:HOME}", [2]), ("${hydra.job.num}", [1, 1])])
def test_jobs_whose_variables_may_differ_train_apart(cli, monkeypatch, value, sizes):
    started = []
    monkeypatch.setattr("hackrun.study.sweep.run_group", lambda file: started.append(len(folders_in(file))))
    cli("-m", "detectors.window=2,3", f"hydra.job.env_set.COLOUR={value}")
    assert started == sizes


@pytest.mark.parametrize("word", ["seed=5", "+seed=5", "++seed=5"])
def test_the_command_line_replaces_a_configs_sweep(cli, monkeypatch, word):
    monkeypatch.setattr("hackrun.study.sweep.run_group", lambda file: None)
    assert "2 jobs; training runs to do: 2" in cli("experiment=inoculation", word).out


def test_a_config_may_leave_a_group_to_its_own_sweep(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("hackrun.study.sweep.run_group", lambda file: None)
    (tmp_path / "conf" / "size").mkdir(parents=True)
    for seed in (1, 2):
        (tmp_path / "conf" / "size" / f"s{seed}.yaml").write_text(f"# @package _global_\nseed: {seed}")
    sweep = {"mode": "MULTIRUN", "sweeper": {"params": {"size": "s1,s2"}}}
    study = {"defaults": ["config", {"size": "???"}, "_self_"], "hydra": sweep}
    (tmp_path / "conf" / "study.yaml").write_text(yaml.safe_dump(study))
    assert "2 jobs; training runs to do: 2" in cli("-cd", "conf", "-cn", "study").out


def test_a_misspelt_control_is_named_before_any_training(cli, monkeypatch):
    monkeypatch.setattr("hackrun.study.sweep.run_group", lambda file: print("training starts"))
    output = cli("-m", "reward=robust_math,random", "experiment.controls=[robst_math,random]").out
    before = output.partition("training starts")[0]
    assert "names 'robst_math'" in before and "names 'random'" not in output
