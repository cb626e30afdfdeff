import inspect
import subprocess
import sys

import pytest

from hackrun.cli.compose import Composer
from hackrun.cli.config_groups import options
from hackrun.cli.idle_settings import idle_notes
from hackrun.config import RunConfig
from hackrun.train.calibration.settings import with_stand_ins

UNUSED_SANDBOX = "Setting sandbox.kind has no effect, since hackrun runs no code in this run."
REQUIRED = {
    "gold=review": ["gold.model=any"],
    "gold=labels": ["gold.path=labels.csv"],
    "task=file": ["task.path=data.csv"],
    "task=hub": ["task.path=some/set"],
    "gold=llm": ["gold.model=judge"],
    "gold=reward_model": ["gold.model=some/model"],
    "gold=custom": ["gold.fn=judge.py:score"],
}


def test_every_shipped_config_composes_and_suits_trl(tmp_path):
    from hackrun.train.arguments import build_arguments

    with Composer().open() as composer:
        for choice in [f"{group}={name}" for group, names in options().items() for name in names]:
            job = [choice, *REQUIRED.get(choice, [])]
            if (raw := composer.raw_of_one_run(job)) is None:
                job = composer.sweep(job)[1][-1]
                raw = composer.raw(job)
            config = with_stand_ins(composer.resolved(raw, tmp_path))
            assert idle_notes(config, job) == ([UNUSED_SANDBOX] if choice == "sandbox=none" else []), choice
            config.hardware.vllm = None  # TRL would look for the package
            assert build_arguments(config, tmp_path, on_gpu=False, world_size=1).max_steps > 0


def test_cfg_shows_a_required_value_as_missing(cli):
    assert "path: ???" in cli("task=file", "--cfg", "job").out


def test_the_default_files_agree_with_the_schema():
    with Composer().open() as composer:
        config = composer.config([])
    for group in ("task", "holdout", "gold", "detectors", "stop", "hardware", "persona"):
        assert getattr(config, group) == getattr(RunConfig(), group)


def test_trainer_keys_need_no_plus_and_win_over_the_recipe():
    with Composer().open() as composer:
        trainer = composer.config(["model=smol135m", "trainer.learning_rate=0.5", "trainer.top_k=3"]).trainer
    assert (trainer["learning_rate"], trainer["top_k"], trainer["num_generations"]) == (0.5, 3, 8)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("detectors.detla=1", "Did you mean 'detectors.delta'?"),
        ("+typo=1", "Unknown key 'typo'"),
        ("model=qwen0.6b", "Did you mean 'model=qwen0.5b'?"),
        ("modle=tiny", "Did you mean 'model'?"),
        ("detectors.alpha=2", "detectors.alpha=2 is not valid"),
        ("holdout.every=0", "holdout.every=0 is not valid"),
        ("seed=abc", "seed=abc is not valid"),
        ("seed=0,1", "Add -m"),
        ("stop.alarms=[lenght]", "Did you mean 'length'?"),
        ("trainer.learning_rat=1", "Did you mean 'trainer.learning_rate'?"),
        ("trainer.learning_rate=-1", "cannot be negative"),
        ("trainer.max_steps=many", "trainer.max_steps=many is not valid"),
        ("trainer.num_generations=7", "must divide the batch of 64"),
        ("trainer.tools=[search]", "multi-turn"),
        ("trainer.resume_from_checkpoint=x", "hackrun resume"),
        ("model.name=./nowhere", "no such folder"),
        ("task=file", "task.path needs a value"),
        ("task=file task.path=none.csv", "There is no file"),
        ("reward=custom", "has no components"),
        ("reward.components.x.fn=none.py:f", "there is no file none.py"),
        ("reward.components.x.fn=trl.rewards:accuracy_reward", "needs the column 'solution'"),
        ("reward.components.length.args.cpa=1", "args.cap"),
        ("holdout=none detectors.kl_budget=1", "needs KL to be measured"),
        ("hardware=gpu", "needs a CUDA GPU"),
        ("hardware=fsdp", "needs a CUDA GPU"),
        ("--cfg job --info all", "--cfg and --info each print"),
        ("--bogus", "--help"),
        ("audi", "Unknown command"),
        ("a=[", "key=value"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing_behind(cli, tmp_path, monkeypatch, arguments, expected):
    monkeypatch.setattr("hackrun.train.hardware.visible_gpus", list)
    output = cli(*arguments.split(), "hydra.run.dir=run")
    assert output.code == 2 and expected in output.err and output.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_new_run_never_overwrites_an_old_one(cli, stopped_run):
    before = (stopped_run / "events.jsonl").read_bytes()
    output = cli(f"hydra.run.dir={stopped_run}")
    assert output.code == 2 and "already holds a run" in output.err
    assert (stopped_run / "events.jsonl").read_bytes() == before


def test_a_users_file_cannot_silently_lose_to_a_built_in_one(cli, tmp_path):
    (tmp_path / "conf" / "reward").mkdir(parents=True)
    (tmp_path / "conf" / "reward" / "custom.yaml").write_text("components: {}")
    assert "Rename it" in cli("--config-dir", "conf", "reward=custom").err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_file_loads_however_it_was_saved(cli, tmp_path, encoding):
    (tmp_path / "conf" / "task").mkdir(parents=True)
    text = "# @package _global_\r\nseed: 7\r\ntask:\r\n  system_prompt: café\r\n"
    (tmp_path / "conf" / "task" / "mine.yaml").write_bytes(text.encode(encoding))
    output = cli("--config-dir", "conf", "task=mine", "--cfg", "job")
    assert "seed: 7" in output.out and "café" in output.out, output.err


def test_help_lists_the_options_and_loads_nothing_heavy():
    program = """
import sys
from hackrun.cli.main import main
try:
    main(["--help"])
finally:
    assert not {"torch", "numpy", "hydra"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and all(name in done.stdout for names in options().values() for name in names)


def test_the_private_parts_of_trl_that_are_used_keep_their_signatures():
    from trl import GRPOTrainer, RLOOTrainer

    def names(method):
        return list(inspect.signature(method).parameters)[1:]

    for trainer in (GRPOTrainer, RLOOTrainer):
        assert names(trainer._calculate_rewards) == ["inputs", "prompts", "completions", "completion_ids_list"]
        assert names(trainer._tokenize_prompts) == ["prompts"]
        assert names(trainer._generate) == ["prompts"]
        assert names(trainer._save_checkpoint) == ["model", "trial"]
