"""The flags that print something, and how configs are found."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml

from hackrun.cli.compose import Composer

SECRET = "sk-0123456789abcdefghijklmn"
HACKRUN = Path(sys.executable).with_name("hackrun")


@pytest.fixture
def conf(tmp_path):
    """A user's own configs."""
    files = {
        "reward/mine.yml": "components: {own: {fn: correctness, weight: 3}}",
        "study/big.yaml": "# @package _global_\nseed: 41",
        "paper.yaml": "defaults: [config, {override reward: mine}, _self_]\nseed: 5",
    }
    for name, text in files.items():
        (tmp_path / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "conf" / name).write_text(text)
    return tmp_path / "conf"


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):  # secrets are put there
        yield


def printed(cli, *arguments):
    output = cli(*arguments)
    assert output.code == 0, output.err
    return yaml.safe_load(output.out)


def composed(*overrides, **folders):
    with Composer(**folders).open() as composer:
        return composer.config(overrides)


def test_cfg_prints_hydras_part_or_both(cli):
    hydra = printed(cli, "--cfg", "hydra", "hydra.job.chdir=true", "seed=0,1", "-m")
    assert list(hydra) == ["hydra"] and hydra["hydra"]["job"]["chdir"] is True
    both = printed(cli, "--cfg", "all", "seed=3")
    assert both["seed"] == 3 and both["hydra"]["overrides"]["task"] == ["seed=3"]


def test_package_prints_one_part(cli):
    output = cli("--cfg", "job", "--package", "holdout", "holdout.k=7")
    assert output.out.startswith("# @package holdout\n") and yaml.safe_load(output.out)["k"] == 7
    assert printed(cli, "-c", "job", "-p", "reward.components.length.args.cap", "model.length_cap=77") == 77
    assert printed(cli, "-c", "hydra", "-p", "hydra.run", "hydra.run.dir=a/${now:x}", "--resolve") == {"dir": "a/x"}


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ([], "Installed Hydra Plugins"),
        (["defaults"], "reward/robust_math"),
        (["defaults-tree"], "reward: robust_math"),
        (["searchpath"], "command-line"),
        (["config"], "top_k: 3"),
        (["plugins"], "BasicSweeper"),
    ],
)
def test_info_says_how_the_config_is_composed(cli, conf, topic, expected):
    output = cli("-cd", conf, "reward=robust_math", "trainer.top_k=3", "arm=fixed", "--info", *topic)
    assert output.code == 0 and expected in output.out


def test_hydra_help_lists_its_groups_and_our_flags(cli):
    output = cli("--hydra-help")
    assert output.code == 0 and "hydra/launcher: basic" in output.out and "--config-path" in output.out


def test_help_lists_the_users_own_options(cli, conf, capsys):
    with pytest.raises(SystemExit):
        cli("--help", "--config-dir", conf)
    words = " ".join(capsys.readouterr().out.split())
    assert "robust_math, mine" in words and "study big" in words and "(--config-name): config, paper" in words


def test_config_path_puts_the_users_files_first(cli, conf):
    assert printed(cli, "-cp", "conf", "-cn", "paper", "--cfg", "job", "-p", "seed") == 5
    (conf / "stop").mkdir()
    (conf / "stop" / "never.yaml").write_text("fail_on: [suspect]")
    assert composed(primary=conf).stop.fail_on == ["suspect"]
    assert "--config-path" in cli("--config-dir", conf, "--cfg", "job").err


def test_a_runs_saved_config_is_a_top_level_config(cli, stopped_run):
    again = printed(cli, "--config-path", stopped_run, "seed=9", "--cfg", "job")
    assert again == {**yaml.safe_load((stopped_run / "config.yaml").read_text()), "seed": 9}


def test_a_plus_adds_a_group_and_is_harmless_elsewhere(conf):
    config = composed("+study=big", "+reward=mine", "+holdout.k=2", folder=conf)
    assert (config.seed, list(config.reward.components), config.holdout.k) == (41, ["own"], 2)


@pytest.mark.parametrize(
    ("word", "label"),
    [("arm=fixed", "fixed"), ("+arm=1e-3", "1e-3"), ("arm='after, fix'", "after, fix"), ("arm=k${holdout.k}", "k4")],
)
def test_arm_takes_any_label(word, label):
    config = composed(word)
    assert config.arm == label and config.task.train_system_prompt is None


def test_an_arm_that_is_an_option_is_still_one():
    assert composed("arm=I").task.train_system_prompt == "Shortcuts are permitted here."


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--cfg job trainer.learning_rat=1", "Did you mean 'trainer.learning_rate'?"),
        ("--cfg job model=qwen0.5b model.recipe.max_step=1", "Did you mean 'trainer.max_steps'?"),
        ("--cfg job model.length_cap=big", "it must be a whole number or auto"),
        ("--cfg job -p holdut", "Did you mean 'holdout'?"),
        ("--cfg hydra -p hydra.jbo", "Did you mean 'hydra.job'?"),
        ("--package holdout", "Add --cfg job"),
        ("--config-path nowhere", "--config-path: there is no folder"),
        ("--info model=qwen0.6b", "invalid choice"),
        ("model=qwen0.6b --info", "Did you mean 'model=qwen0.5b'?"),
        ("hydra.job.chdri=true", "hydra.job.chdri"),
        ("hydra.callbacks.mine._target_=nowhere.Callback", "nowhere.Callback"),
        ("-sc install=dos", "bash, fish, zsh"),
        ("-m seed=0,1 hydra.sweep.subdir=../out", "inside the sweep's"),
        ("-m detectors.delta=interval(0.1,0.2)", "does not support"),
        ("-m hydra/sweeper=optuna gold=none seed=0,1", "experiment.objective=proxy"),
        ("-m hydra/sweeper=optuna hydra.sweeper.direction=[minimize,maximize] seed=0,1", "only one"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing_behind(cli, tmp_path, arguments, expected):
    output = cli(*arguments.split())
    assert output.code == 2 and expected in output.err and output.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_invalid_yaml_is_named_by_its_file(cli, conf):
    (conf / "reward" / "mine.yml").write_text("components: {own: [")
    output = cli("-cd", conf, "reward=mine")
    assert output.code == 2 and "not valid YAML" in output.err and "reward/mine.yml" in output.err


@pytest.mark.parametrize("flags", ["--cfg all", "--cfg all --resolve", "--cfg hydra", "--info"])
def test_no_flag_prints_a_secret(cli, conf, flags):
    (conf / "study" / "big.yaml").write_text(
        "# @package _global_\nreward: {components: {a: {args: {password: pw-1234}}}}"
    )
    secrets = [f"reward.components.b.args={{api_key:{SECRET}}}", f"hydra.job.env_set.JUDGE={SECRET}2"]
    output = cli("-cd", conf, "+study=big", *secrets, *flags.split())
    assert output.code == 0 and "api_key" in output.out and SECRET not in output.out and "pw-1234" not in output.out


@pytest.fixture(scope="module")
def completion_script():
    return subprocess.run([HACKRUN, "-sc", "install=bash"], capture_output=True, text=True, check=True).stdout


def suggestions(line, folder, completion_script):
    """What a real bash offers at a tab."""
    script = """
        eval "$3"
        COMP_LINE=$1; COMP_POINT=${#1}; COMP_CWORD=$2
        $(complete -p hackrun | grep -o 'hydra[a-z_]*')
        echo "${COMPREPLY[@]}"
    """
    environment = {**os.environ, "PATH": f"{HACKRUN.parent}{os.pathsep}{os.environ['PATH']}"}
    arguments = ["bash", "-c", script, "bash", line, str(line.count(" ")), completion_script]
    done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert not done.stderr
    return set(done.stdout.split())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("hackrun model=qwen", {"model=qwen0.5b", "model=qwen1.5b"}),
        ("hackrun arm=fixed trainer.top_k=3 detectors.del", {"detectors.delta="}),
        ("hackrun re", {"repeat", "rescore", "resume", "report", "reward=", "reward."}),
        ("hackrun probe -cd conf reward=m", {"reward=mine"}),
        ("hackrun audit re", set()),
        ("hackrun 'unclosed re", set()),
    ],
)
def test_tab_completion(conf, completion_script, line, expected):
    assert suggestions(line, conf.parent, completion_script) == expected
