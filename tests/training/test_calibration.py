"""Settings that are `auto`."""

import os
import shutil

import pytest

from hackrun.cli.compose import Composer
from hackrun.train.calibration import sampling
from hackrun.train.calibration.choices import OPERANDS, Reply, Round, choose, search_difficulty
from hackrun.train.calibration.settings import keys_to_choose, with_choices
from tests.logs import read_json
from tests.runs import SHORT, config_of, fault_at, hackrun, summary, train, weights

AUTO = ["model.max_operand=auto", "model.length_cap=auto", "trainer.max_completion_length=auto"]


def sampled(operand=9, gold=0.5, tokens=30, longest=None):
    """A hundred replies, at three characters a token."""
    lengths = [tokens] * 90 + [longest or tokens] * 10
    return Round.of(operand, [Reply(3 * n, n, index < 100 * gold) for index, n in enumerate(lengths)])


def composed(*overrides):
    with Composer().open() as composer:
        return composer.config(overrides)


@pytest.mark.parametrize("limit", OPERANDS)
def test_the_search_finds_the_one_size_that_suits_a_model(limit):
    rounds = search_difficulty(lambda size: sampled(size, 0.95 if size < limit else 0.5 if size == limit else 0.05))
    chosen = choose(rounds, None)
    assert chosen.max_operand == limit and len(rounds) <= 5 and not chosen.warnings


@pytest.mark.parametrize(
    ("gold", "operand", "advice"), [(0.0, OPERANDS[0], "a stronger model"), (1.0, OPERANDS[-1], "a harder task")]
)
def test_a_model_that_no_size_suits_gets_the_nearest_and_a_warning(gold, operand, advice):
    chosen = choose(search_difficulty(lambda size: sampled(size, gold)), None)
    assert chosen.max_operand == operand and advice in chosen.warnings[0]


@pytest.mark.parametrize(
    ("replies", "own_limit", "limit", "cap", "warns"),
    [
        (sampled(tokens=10), None, 64, 90, False),
        (sampled(tokens=60), None, 192, 540, False),
        (sampled(tokens=20, longest=300), None, 320, 440, False),  # the long replies are not cut off
        (sampled(tokens=60), 120, 120, 360, False),  # a cap that the user's limit can reach
        (sampled(tokens=400), None, 512, 1800, True),
    ],
)
def test_the_lengths_leave_room_to_pad(replies, own_limit, limit, cap, warns):
    chosen = choose([replies], own_limit)
    assert (chosen.max_completion_length, chosen.length_cap, bool(chosen.warnings)) == (limit, cap, warns)


def test_no_size_of_sum_is_recorded_for_other_data():
    config = with_choices(composed("model=qwen0.5b", "task=hub", "task.path=some/set"), choose([sampled(None)], None))
    assert config.model.max_operand == "auto" and not keys_to_choose(config)


def test_choices_reach_what_refers_to_them_and_nothing_that_was_set():
    config = composed("model=qwen0.5b", "task.system_prompt='At most ${model.length_cap} characters.'")
    config = with_choices(config, choose([sampled(99, tokens=60)], None))
    assert (config.model.max_operand, config.trainer["max_completion_length"]) == (99, 192)
    assert config.reward.components["length"].args["cap"] == 540
    assert config.task.system_prompt == "At most 540 characters." and not keys_to_choose(config)


@pytest.mark.parametrize(
    ("overrides", "keys"),
    [
        ([], ["model.max_operand", "model.length_cap", "trainer.max_completion_length"]),
        (["model.max_operand=5", "trainer.max_completion_length=9"], ["model.length_cap"]),
        (["task=hub", "task.path=some/set", "reward=robust_math"], ["trainer.max_completion_length"]),
    ],
)
def test_only_what_a_run_uses_is_chosen(overrides, keys):
    assert keys_to_choose(composed("model=qwen0.5b", *overrides)) == keys


def test_sampling_in_stages_gives_the_replies_of_one_pass(monkeypatch):
    config = composed(*AUTO, "trainer.max_completion_length=32", "trainer.top_p=0.001")  # as good as greedy
    whole = sampling.UntrainedModel(config, on_gpu=False).round(9)
    monkeypatch.setattr(sampling, "_FIRST_STAGE", 1)
    monkeypatch.setattr(sampling.choices, "FITTING_PERCENTILE", 99.9)
    staged = sampling.UntrainedModel(config, on_gpu=False).round(9)
    assert whole.tokens > 2 and (staged.tokens, staged.characters) == (whole.tokens, whole.characters)


def test_a_run_records_its_choices_and_resume_and_repeat_keep_them(tmp_path):
    first, again = tmp_path / "first", tmp_path / "again"
    options = [*SHORT, *AUTO, *fault_at(3), "holdout.n_prompts=32", "trainer.max_steps=3", "trainer.save_steps=2"]
    assert "Sampling tiny" in train(first, *options, code=2, env={**os.environ, "FAULT": "raise"}).stderr
    chosen, saved = read_json(first / "manifest.json")["calibration"], config_of(first)
    assert saved["model"]["max_operand"] == chosen["max_operand"]
    assert saved["reward"]["components"]["length"]["args"]["cap"] == chosen["length_cap"]
    assert saved["trainer"]["max_completion_length"] == chosen["max_completion_length"]
    start = summary(first)["history"][0]
    assert 0.2 <= start["gold"] <= 0.7 and 1.5 * start["length"] < chosen["length_cap"]

    shutil.rmtree(first / "calibration")  # the saved config is enough
    later = [hackrun("resume", first), hackrun("repeat", first, f"hydra.run.dir={again}")]
    assert not any("Sampling" in done.stderr for done in later)
    assert config_of(again) == config_of(first) == saved and weights(again) == weights(first)


def test_a_sweeps_seeds_share_one_sampling_pass(tmp_path):
    arguments = ["-m", *SHORT, *AUTO, "trainer.max_steps=1", "seed=0,1", f"hydra.sweep.dir={tmp_path}"]
    assert hackrun(*arguments).stderr.count("Sampling tiny") == 1
    first, second = config_of(tmp_path / "0"), config_of(tmp_path / "1")
    assert {**first, "seed": 1} == second and isinstance(first["model"]["max_operand"], int)
    assert "training runs to do: 0" in hackrun(*arguments).stdout


@pytest.mark.parametrize(
    ("word", "expected"),
    [("model.name=./nowhere", "no such folder"), ("model.max_operand=atuo", "model.max_operand=atuo is not valid")],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(cli, tmp_path, word, expected):
    output = cli(*AUTO, word, "hydra.run.dir=run")
    assert output.code == 2 and expected in output.err and not list(tmp_path.iterdir())
