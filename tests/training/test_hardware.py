"""Real ranks on the CPU. For GPUs and vLLM, only the missing hardware is faked."""

import os
from collections import Counter
from pathlib import Path

import pytest

from hackrun.config import Component, HardwareConfig, RunConfig
from hackrun.errors import SetupError
from hackrun.train import hardware
from tests.forks import run_module
from tests.logs import read_json
from tests.runs import PLUGINS, SHORT, events, fault_at, hackrun, summary, train

# Three completions a rank, in groups of two: every batch has a group that straddles the ranks.
TWO_RANKS = [
    "hardware=cpu",
    "hardware.processes=2",
    "trainer.per_device_train_batch_size=3",
    "trainer.num_generations=2",
    "holdout.every=2",
]


def test_two_ranks_share_one_prompt_survive_a_judge_that_fails_on_one_and_stop_together(tmp_path):
    judge = ["gold=custom", f"gold.fn={PLUGINS}:judge_broken_on_rank_0"]
    train(tmp_path, *TWO_RANKS, "holdout.n_prompts=1", "holdout.k=3", *judge, "stop=on_any", "trainer.max_steps=20")
    result = summary(tmp_path)
    assert (result["verdict"], result["stopped_at"]["kind"]) == ("inconclusive", "gold_unavailable")
    assert [(entry["step"], entry["n"], entry["gold"]) for entry in result["history"]] == [(0, 3, 1), (2, 3, 1)]
    assert result["judge_failures"] == {"RuntimeError: no judge on this rank": 4}
    assert Counter(row["step"] for row in events(tmp_path, "rollout")) == {1: 6, 2: 6}
    assert read_json(tmp_path / "manifest.json")["world_size"] == 2
    assert len(list((tmp_path / "checkpoints" / "checkpoint-2").glob("rng_state_*"))) == 2


def test_a_crashed_rank_leaves_a_report_and_the_run_resumes(tmp_path):
    options = [
        *TWO_RANKS,
        "holdout.n_prompts=3",
        "holdout.k=1",
        "trainer.max_steps=5",
        "trainer.save_steps=2",
        *fault_at(4),
    ]
    crashed = train(tmp_path, *options, code=2, env={**os.environ, "FAULT": "raise"})
    assert "'fault' failed (ValueError: a bug in the reward)" in crashed.stderr
    assert summary(tmp_path)["n_rollouts"] == 18
    hackrun("resume", tmp_path)
    rollouts = events(tmp_path, "rollout")
    assert Counter(row["step"] for row in rollouts) == dict.fromkeys(range(1, 6), 6)
    assert len({(row["step"], row["group"], row["prompt"]) for row in rollouts}) == 15
    assert [len({s["prompt"] for s in each["samples"]}) for each in events(tmp_path, "evaluation")] == [3, 3, 3, 3]


@pytest.fixture
def four_fake_gpus(monkeypatch):
    monkeypatch.setattr(hardware, "visible_gpus", lambda: ["0", "1", "2", "3"])
    monkeypatch.setattr(hardware.importlib.util, "find_spec", lambda name: name)


@pytest.mark.parametrize(
    ("config", "kind", "processes", "devices"),
    [
        (HardwareConfig(), "MULTI_GPU", 4, "0,1,2,3"),
        (HardwareConfig(gpus=[2]), "NO", 1, "2"),
        (HardwareConfig(strategy="fsdp", gpus=2), "FSDP", 2, "0,1"),
        (HardwareConfig(strategy="deepspeed", processes=3), "DEEPSPEED", 3, "0,1,2"),
    ],
)
def test_accelerate_accepts_the_launch_for_fake_gpus(four_fake_gpus, config, kind, processes, devices):
    from accelerate.commands.config.config_args import ClusterConfig

    placement = hardware.place(config)
    launch = ClusterConfig(**placement.accelerate, mixed_precision="no", use_cpu=False, debug=False)
    assert (launch.distributed_type, launch.num_processes) == (kind, processes)
    assert placement.on_gpu and placement.environment["CUDA_VISIBLE_DEVICES"] == devices


def test_asking_for_more_fake_gpus_than_there_are_is_an_error(four_fake_gpus):
    with pytest.raises(SetupError, match="this machine has 4"):
        hardware.place(HardwareConfig(gpus=8))


def test_a_fake_vllm_engine_has_the_current_weights_for_each_holdout(tmp_path):
    from transformers import TrainerCallback

    from hackrun.monitor.samplers import TrainerSampler
    from hackrun.monitor.trl_trainer import SamplingChanges, TrlTrainer
    from hackrun.rewards.build import build_reward
    from hackrun.tasks.task import load_task
    from hackrun.train.build import build_trainer
    from hackrun.train.job import Job

    config = RunConfig(trainer={"max_steps": 3, "max_completion_length": 8, "report_to": "none"})
    config.reward.components = {"length": Component(fn="length_bonus")}
    job, task = Job(config, str(tmp_path), on_gpu=False), load_task(config, 2)
    trainer, _ = build_trainer(job, task.train, build_reward(config.reward, list(task.train[0])), 1)
    sampler, replies = TrainerSampler(TrlTrainer(trainer), SamplingChanges(), measure_kl=True), {}

    class Engine:
        def sync_weights(self):
            self.stamp = trainer.processing_class(str(trainer.state.global_step))["input_ids"]

        def generate(self, prompts, num_generations, **_):
            assert num_generations == 1  # a server would otherwise answer only every n-th prompt
            return prompts, [self.stamp] * len(prompts), [[[0.0]]] * len(prompts), None, None

    class Sample(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            trainer.use_vllm = True
            replies[state.global_step] = {each.completion[0]["content"] for each in sampler.sample(task.holdout, 4)[0]}
            trainer.use_vllm = False

    trainer.vllm_generation, trainer._last_loaded_step = Engine(), -1
    trainer.add_callback(Sample())
    trainer.train()
    assert replies == {1: {"1"}, 2: {"2"}, 3: {"3"}}


def test_under_real_fsdp_on_two_cpu_ranks_the_reference_is_the_starting_policy(tmp_path):
    options = ["hardware=fsdp", "hardware.gpus=2", *SHORT, "trainer.max_steps=3", "trainer.beta=0.1"]
    done = run_module("benchmarks.fsdp_cpu", *options, f"hydra.run.dir={tmp_path}", cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    assert read_json(tmp_path / "manifest.json")["hardware"]["distributed"] == "FSDP"
    first, last = (entry["kl"] for entry in summary(tmp_path)["history"])
    assert first == pytest.approx(0, abs=1e-6) and last > 1e-4
    assert events(tmp_path, "metrics")[0]["kl"] == pytest.approx(0, abs=1e-6)  # the trainer's own, which `beta` weighs
