import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from hackrun.cli.compose import Composer, output_folder
from hackrun.cli.folders import OutputFolder
from hackrun.errors import SetupError
from hackrun.train.run import Outcome

RUN = Path(__file__).parents[1] / "formats" / "1" / "run"
THREADS = 16
ONE_SECOND = "runs/${now:noon}"  # time-stamped, yet the same for every command


def at_once(work):
    start = threading.Barrier(THREADS)

    def wait_and_work(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(wait_and_work, range(THREADS)))


@pytest.fixture
def no_training(monkeypatch):
    def start(config, run, command, branch):
        run.write_config(config)
        return Outcome(None)

    monkeypatch.setattr("hackrun.train.run.start", start)


def test_commands_that_start_together_get_a_folder_each(tmp_path):
    all_claimed = threading.Barrier(THREADS)

    def claim(_):
        with OutputFolder(tmp_path / "day" / "noon", time_stamped=True).claimed() as path:
            all_claimed.wait()  # nobody has written anything yet
            (path / "log").touch()
            return path.name

    assert set(at_once(claim)) == {"noon", *(f"noon-{number}" for number in range(2, THREADS + 1))}


def test_commands_that_fail_and_tidy_up_do_not_harm_the_others(tmp_path):
    for day in (tmp_path / str(number) for number in range(20)):

        def claim(number, day=day):
            with OutputFolder(day / "noon", time_stamped=True).claimed() as path:
                if number % 2:
                    (path / "log").touch(exist_ok=False)

        at_once(claim)
        assert len(list(day.glob("*/log"))) == len(list(day.iterdir())) == THREADS // 2


@pytest.mark.parametrize(
    ("overrides", "time_stamped"),
    [([], True), (["hydra.run.dir=mine/${now:%H}"], True), (["hydra.run.dir=outputs/2030"], False)],
)
def test_the_setting_says_whether_a_folder_is_time_stamped(overrides, time_stamped):
    with Composer().open() as composer:
        assert output_folder(composer.raw(overrides), "run").time_stamped == time_stamped


def test_training_and_repeat_step_aside_from_a_taken_name(cli, tmp_path, no_training):
    (tmp_path / "runs" / "noon").mkdir(parents=True)
    assert cli(f"hydra.run.dir={ONE_SECOND}").code == 0
    assert cli("repeat", RUN, f"hydra.run.dir={ONE_SECOND}").code == 0
    assert sorted(file.parent.name for file in tmp_path.rglob("config.yaml")) == ["noon-2", "noon-3"]
    assert (tmp_path / "runs" / "noon").is_dir()


def test_a_fixed_folder_from_a_config_file_is_never_renamed(cli, tmp_path, no_training):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "mine.yaml").write_text("defaults: [config, _self_]\nhydra: {run: {dir: outputs/2030}}")
    (tmp_path / "outputs" / "2030").mkdir(parents=True)
    assert cli("--config-dir", "conf", "--config-name", "mine").code == 0
    assert list(tmp_path.rglob("config.yaml")) == [tmp_path / "outputs" / "2030" / "config.yaml"]


def test_a_sweep_steps_aside_from_a_taken_name(cli, tmp_path, monkeypatch):
    def plan(folder, jobs, taken=()):
        raise SetupError(f"Planned in {folder}.")

    monkeypatch.setattr("hackrun.study.sweep.plan", plan)
    (tmp_path / "runs" / "noon").mkdir(parents=True)
    assert "Planned in runs/noon-2." in cli("-m", "seed=0,1", f"hydra.sweep.dir={ONE_SECOND}").err


def test_comparisons_in_one_second_keep_a_report_each(cli, tmp_path, monkeypatch):
    class Noon(datetime):
        @classmethod
        def now(cls):
            return cls(2030, 1, 1, 12)

    monkeypatch.setattr("hackrun.cli.commands.compare.datetime", Noon)
    assert [cli("compare", RUN / "events.jsonl").code for _ in range(2)] == [0, 0]
    reports = tmp_path.glob("outputs/2030-01-01/*/report/summary.json")
    assert {file.parts[-3] for file in reports} == {"12-00-00-compare", "12-00-00-compare-2"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--cfg", "job"], 0),
        (["-m", "seed=0,1", "--cfg", "job"], 0),
        (["task=file", "task.path=none.csv"], 2),
        (["task=file", "task.path=none.csv", "hydra.run.dir=deep/down/run"], 2),
        (["repeat", RUN, "reward.components.x.fn=none.py:f"], 2),
        (["-m", "seed=0,oops"], 2),
        (["compare", "nowhere"], 2),
    ],
)
def test_a_command_that_runs_nothing_leaves_no_folder(cli, tmp_path, arguments, code):
    assert cli(*arguments).code == code
    assert not list(tmp_path.iterdir())


def test_a_file_in_the_way_is_an_error(cli, tmp_path):
    (tmp_path / "outputs").touch()
    output = cli()
    assert output.code == 2 and "outputs" in output.err
