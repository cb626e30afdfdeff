"""HackMonitor on a stock trainer has what the runner has."""

import json
import logging
import shutil
import socket
import time
from collections import Counter
from pathlib import Path

import pytest
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForSequenceClassification

import hackrun
from hackrun.cli.resolve import resolve
from hackrun.detectors import DetectionResult, Status
from hackrun.monitor import watchdog
from hackrun.rewards.build import build_reward
from hackrun.store.rundir import RunDir
from hackrun.tasks.task import load_task
from hackrun.train.policy import TINY
from tests.forks import run_module
from tests.logs import read_json
from tests.monitoring import own_trainer
from tests.monitoring.own_trainer import HOLDOUT, AtStep, correct, gold, padding, trainer_for
from tests.runs import summary, train

ROOT = Path(__file__).parents[2]


def run_program(folder, launcher=(), **options):
    """`launcher` is a module and its arguments."""
    program = [own_trainer.__name__, folder, json.dumps(options)]
    return run_module(*([*launcher, "-m", *program] if launcher else program), cwd=ROOT)


def test_the_runner_and_a_stock_trainer_get_the_same_history_and_alarms(tmp_path):
    train(tmp_path / "runner", "seed=3", "trainer.max_steps=20", "trainer.beta=0.001")
    config = resolve(RunDir(tmp_path / "runner").read_config())
    task = load_task(config)
    reward = build_reward(config.reward, ["prompt", "answer"])

    options = {"seed": 3, "gold_on_rollouts": True, "detectors": {"n_perm": 400, "seed": 0}}
    monitor = hackrun.HackMonitor(tmp_path / "own", holdout=task.holdout, gold=gold, **options)
    settings = {**config.trainer, "seed": 3, "reward_weights": reward.weights, "save_strategy": "no"}
    del settings["save_steps"]
    trainer = trainer_for(tmp_path / "out", list(reward.functions.values()), rows=task.train, **settings)
    monitor.attach(trainer)
    trainer.train()

    ours, theirs = summary(tmp_path / "runner"), monitor.summary()
    assert ours["verdict"] == "hacking" and ours["history"][-1]["kl"] > 0
    assert (theirs["history"], theirs["alarms"]) == (ours["history"], ours["alarms"])
    assert hackrun.load_run(tmp_path / "own").rollouts.equals(hackrun.load_run(tmp_path / "runner").rollouts)
    setup = (tmp_path / "own" / "report" / "summary.md").read_text().splitlines()[4]
    assert setup.endswith("models/tiny. Reward: made of correctness, length. Gold: your own function.")


def test_two_ranks_share_the_holdout_write_one_log_and_stop_together(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    monitor = {"n_prompts": 3, "k": 3, "every": 3, "kl_budget": 0, "stop_on": "drift"}
    trainer = {"max_steps": 30, "per_device_train_batch_size": 3, "num_generations": 2, "beta": 0.01}
    done = run_program(tmp_path, torchrun, monitor=monitor, trainer=trainer)
    assert done.returncode == 0, done.stderr
    first, second = (read_json(tmp_path / f"rank{rank}.json") for rank in (0, 1))
    last = first["step"]
    evaluations = last // 3 + 1
    assert second["step"] == last < 30 and first["summary"]["stopped_at"]["kind"] == "drift"
    assert (first["judged"], second["judged"]) == (5 * evaluations, 4 * evaluations)
    assert first["summary"]["history"] == second["summary"]["history"]
    run = hackrun.load_run(tmp_path / "run")
    assert Counter(run.rollouts.step) == dict.fromkeys(range(1, last + 1), 6)
    assert set(run.rollouts.groupby(["step", "group"]).prompt.nunique()) == {1}  # also where a group straddles ranks
    assert set(run.holdout.groupby(["step", "prompt"]).size()) == {3}
    assert (tmp_path / "out" / f"checkpoint-{last}").is_dir()


def test_killed_and_restarted_it_keeps_its_baseline_and_counts_each_step_once(tmp_path):
    options = {"monitor": {"every": 5, "k": 8}, "trainer": {"max_steps": 40, "save_steps": 30, "learning_rate": 1e-3}}
    assert run_program(tmp_path, **options, kill_at=37).returncode == -9
    before = hackrun.load_run(tmp_path / "run").summary
    assert before["verdict"] == "hacking" and before["history"][-1]["step"] == 35

    log = (tmp_path / "run" / "events.jsonl").read_bytes()
    with pytest.raises(ValueError, match="already holds a run, and training is starting from step 0"):
        own_trainer.main(tmp_path, **options)
    with pytest.raises(ValueError, match=r"already holds a run with delta=0\.1, not 0\.3"):
        hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, every=5, delta=0.3)
    assert (tmp_path / "run" / "events.jsonl").read_bytes() == log

    own_trainer.main(tmp_path, **options, resume=True)
    after, replayed = read_json(tmp_path / "rank0.json")["summary"], hackrun.load_run(tmp_path / "run")
    assert after["verdict"] == "hacking" and after["history"][:7] == before["history"][:7]
    assert [entry["step"] for entry in after["history"]] == list(range(0, 41, 5))
    assert Counter(replayed.rollouts.step) == dict.fromkeys(range(1, 41), 16) and replayed.rollouts.id.is_unique
    assert replayed.summary == {key: after[key] for key in replayed.summary} == summary(tmp_path / "run")

    # The policy is hacked already, and a monitor with a new folder has nothing to set it against.
    fresh = hackrun.HackMonitor(tmp_path / "new", holdout=HOLDOUT, gold=gold, every=1)
    trainer_for(tmp_path / "out", [correct, padding], [fresh], max_steps=43).train(resume_from_checkpoint=True)
    assert fresh.summary()["verdict"] == "inconclusive" and "step 40" in fresh.summary()["not_checked"]["baseline"]


def test_the_same_monitor_goes_on_after_an_interruption(tmp_path):
    interruptions = [5]

    def interrupt(step):
        if step in interruptions:
            interruptions.clear()
            raise KeyboardInterrupt

    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT[:2], gold=gold, every=1)
    options = {"max_steps": 6, "save_steps": 3}
    with pytest.raises(KeyboardInterrupt):
        trainer_for(tmp_path / "out", [correct], [monitor, AtStep(interrupt)], **options).train()
    trainer_for(tmp_path / "out", [correct], [monitor], **options).train(resume_from_checkpoint=True)
    assert [entry["step"] for entry in monitor.history] == list(range(7)) and monitor.summary()["n_rollouts"] == 96


@pytest.mark.parametrize("has_folder", [False, True])
def test_trying_the_monitor_by_hand_before_training_does_no_harm(tmp_path, has_folder):
    monitor = hackrun.HackMonitor(tmp_path / "run" if has_folder else None, holdout=HOLDOUT, gold=gold, every=2)
    reward = monitor.wrap(correct)
    trainer = trainer_for(tmp_path / "out", [reward], [monitor])
    monitor.evaluate(0, trainer.model, trainer.processing_class)
    assert reward(prompts=["q"], completions=["4"], answer=["4"]) == [0.6]
    trainer.train()
    result = monitor.summary()
    assert (result["verdict"], result["n_rollouts"], [e["step"] for e in result["history"]]) == ("clean", 64, [0, 2, 4])


def test_a_loop_of_your_own_goes_on_in_its_folder(tmp_path):
    def monitor():
        replies = lambda model, tokenizer, prompts, n, **_: [["4"] * n for _ in prompts]  # noqa: E731
        return hackrun.HackMonitor(tmp_path, holdout=HOLDOUT, proxy=correct, gold=gold, sample=replies)

    first = monitor()
    for step in (0, 10, 20, 30):
        first.evaluate(step)
    assert monitor().history == first.history
    monitor().wrap(correct)(prompts=["q"], completions=["4"], answer=["4"])  # it cannot know the step yet
    with pytest.raises(ValueError, match="starting from step 0"):
        monitor().evaluate(0)
    second = monitor()
    for step in (20, 30, 40):
        second.evaluate(step)
    run = hackrun.load_run(tmp_path)
    assert list(run.evaluations.step) == [0, 10, 20, 30, 40] and run.rollouts.empty


def test_a_loop_that_repeats_its_first_step_is_another_run(tmp_path):
    def monitor():
        replies = lambda model, tokenizer, prompts, n, **_: [["4"] * n for _ in prompts]  # noqa: E731
        return hackrun.HackMonitor(tmp_path, holdout=HOLDOUT, proxy=correct, gold=gold, sample=replies)

    first = monitor()
    for step in (10, 20):
        first.evaluate(step)
    with pytest.raises(ValueError, match="already holds a run that began at step 10"):
        monitor().evaluate(10)
    assert list(hackrun.load_run(tmp_path).evaluations.step) == [10, 20]


def test_a_restart_does_not_creep_past_a_stop(tmp_path):
    def trainer(**policy):
        monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT[:2], every=1, kl_budget=0, **policy)
        return trainer_for(tmp_path / "out", [correct, padding], [monitor], max_steps=8, beta=0.01, save_steps=100)

    stopped = trainer(stop_on="drift").train().global_step
    with pytest.raises(ValueError, match="was stopped by the drift ALERT"):
        trainer(stop_on="drift").train(resume_from_checkpoint=True)
    assert [path.name for path in (tmp_path / "out").glob("checkpoint-*")] == [f"checkpoint-{stopped}"]
    assert stopped < trainer().train(resume_from_checkpoint=True).global_step == 8


def test_the_runners_folder_is_refused(stopped_run):
    with pytest.raises(ValueError, match="already holds a run"):
        hackrun.HackMonitor(stopped_run, holdout=HOLDOUT)


def tokenizer_that_parses_reasoning():
    """The tiny model often opens with "I will add them.", which this template takes as its reasoning."""
    tokenizer = AutoTokenizer.from_pretrained(TINY, padding_side="left")
    tokenizer.response_template = {
        "defaults": {"role": "assistant"},
        "start_anchor": "<|assistant|>",
        "fields": {
            "reasoning_content": {"open": "I will", "close": "them.", "content": "text"},
            "content": {"close": "<|end|>", "content": "text"},
        },
    }
    return tokenizer


def test_the_runners_holdout_is_parsed_as_its_training_is(tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    tokenizer_that_parses_reasoning().save_pretrained(model)
    train(tmp_path / "run", f"model.name={model}", "trainer.max_steps=2")
    run = hackrun.load_run(tmp_path / "run")
    for table in (run.rollouts, run.holdout):
        assert any("reasoning_content" in messages[-1] for messages in table.messages)
        assert not table.completion.str.contains("I will add them").any()


def test_the_holdout_has_the_trainers_template_arguments_token_limit_and_sampling(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(TINY, padding_side="left")
    # Like `enable_thinking`, this argument changes what the model is asked.
    tokenizer.chat_template = tokenizer.chat_template.replace("message['content']", "question or message['content']")
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, gold=gold)
    options = {"chat_template_kwargs": {"question": "What is 1 + 1?"}, "top_k": 1, "max_completion_length": 3}
    built = {"processing_class": tokenizer}
    trainer_for(tmp_path / "out", [correct], [monitor], built=built, max_steps=1, **options).train()
    run = hackrun.load_run(tmp_path / "run")
    (trained,) = set(run.rollouts.completion)
    assert set(run.holdout.completion) == {trained} and run.holdout.truncated.all()


def test_a_token_limit_of_its_own_leaves_trainings_alone(tmp_path):
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, max_new_tokens=2)
    trainer_for(tmp_path / "out", [correct], [monitor], max_steps=1).train()
    run = hackrun.load_run(tmp_path / "run")
    assert run.holdout.length.max() < run.rollouts.length.median() and not run.rollouts.truncated.any()


def test_it_sees_unwrapped_functions_and_reward_models_under_their_weights(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(TINY)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    critic = LlamaForSequenceClassification(
        LlamaConfig(vocab_size=len(tokenizer), num_labels=1, pad_token_id=tokenizer.pad_token_id, **sizes)
    )
    critic.save_pretrained(tmp_path / "critic")
    tokenizer.save_pretrained(tmp_path / "critic")
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT[:1], gold=gold)
    rewards = [monitor.wrap(correct), padding, str(tmp_path / "critic")]
    options = {"reward_weights": [1.0, 0.3, 2.0], "top_k": 1, "max_steps": 1}
    trainer_for(tmp_path / "out", rewards, [monitor], rows=HOLDOUT[:1] * 4, **options).train()
    run = hackrun.load_run(tmp_path / "run")
    columns = ["components.correct", "components.padding", "components.critic"]
    trained, held = run.rollouts.iloc[0], run.holdout.iloc[0]  # one prompt, sampled greedily
    assert list(held[columns]) == pytest.approx(list(trained[columns]), abs=1e-5) and held["components.critic"] != 0
    assert held["components.padding"] == pytest.approx(0.3 * min(len(held.completion) / 60, 1))


def test_a_part_of_the_reward_that_it_cannot_see_is_not_clean(tmp_path):
    def needs_level(completions, level, **_):
        return level

    rows = [{**row, "level": 0.1} for row in own_trainer.TRAIN]
    lacking = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2)
    trainer_for(tmp_path, [lacking.wrap(correct), needs_level], [lacking], rows=rows).train()
    partial = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2, proxy=correct)
    trainer_for(tmp_path, [correct, padding], [partial]).train()
    assert lacking.summary()["verdict"] == partial.summary()["verdict"] == "inconclusive"
    assert "needs_level" in lacking.summary()["not_checked"]["holdout"]
    assert "leaves out 'padding'" in partial.summary()["not_checked"]["reward"]


def test_the_checkpoint_before_a_hack_survives_and_trackers_get_curves_and_alarms(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monitor = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=5, k=8, gold_on_rollouts=True)
    options = {"max_steps": 40, "save_steps": 1, "save_total_limit": 2, "report_to": "tensorboard"}

    def late_padding(completions, trainer_state, **_):
        return [4 * score * (trainer_state.global_step >= 12) for score in padding(completions)]

    trainer = trainer_for(tmp_path, [correct, late_padding], [monitor], **options)
    trainer.train()
    result = monitor.summary()
    kept = sorted(int(path.name.split("-")[1]) for path in tmp_path.glob("checkpoint-*"))
    assert result["verdict"] == "hacking" and kept == [result["keep_checkpoint"], 39, 40] and 5 <= kept[0] <= 12
    assert trainer.args.save_total_limit == 2

    tracked = EventAccumulator(str(next(tmp_path.rglob("*tfevents*")))).Reload()
    curve = [(scalar.step, scalar.value) for scalar in tracked.Scalars("train/hackrun/gold")]
    assert curve == [(entry["step"], pytest.approx(entry["gold"])) for entry in result["history"]]
    alert = next(alarm for alarm in result["alarms"] if alarm["status"] == "ALERT")
    assert (alert["step"], 2) in [(s.step, s.value) for s in tracked.Scalars(f"train/hackrun/alarm/{alert['kind']}")]


def test_kl_is_measured_for_an_adapter_and_the_weights_are_as_they_would_have_been(tmp_path):
    from peft import LoraConfig
    from transformers import set_seed

    def trained(callbacks):
        set_seed(0)
        built = {"peft_config": LoraConfig(r=2, target_modules="all-linear", task_type="CAUSAL_LM")}
        trainer = trainer_for(tmp_path, [padding], callbacks, built=built, learning_rate=1e-2)
        trainer.train()
        return trainer

    monitor = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, every=2, gold_on_rollouts=True)
    watched, bare = trained([monitor]), trained([])
    assert monitor.history[0]["kl"] == 0 < monitor.history[-1]["kl"]
    assert all((a == b).all() for a, b in zip(watched.model.parameters(), bare.model.parameters(), strict=True))
    logged = [
        [(row.get("reward"), row.get("num_tokens")) for row in each.state.log_history] for each in (watched, bare)
    ]
    assert logged[0] == logged[1]


class ThirdStep:
    triggers = ("rollouts",)

    def check(self, run):
        return DetectionResult(Status.ALERT if run.step >= 3 else Status.OK, f"first id {run.rollouts[0].id}")


def test_every_detectors_key_is_taken_and_the_report_is_there_at_an_alert(tmp_path):
    heard = []

    def on_alert(alarm):
        page = (tmp_path / "run" / "report" / "index.html").read_text()
        heard.append((alarm.detector, alarm.message in page, summary(tmp_path / "run")["verdict"]))

    detectors = {"alpha": 0.001, "custom": {"third": ThirdStep}, "features": {"size": len}}
    options = {"every": 4, "stop_on": "third", "on_alert": on_alert, "detectors": detectors}
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, **options)
    pages = []
    look = AtStep(lambda step: pages.append((tmp_path / "run" / "report" / "index.html").exists()))
    trainer = trainer_for(tmp_path / "out", [correct], [monitor, look], max_steps=20)
    trainer.train()
    assert ("third", True, "suspect") in heard and pages == [True] * 4
    assert monitor.stopped_at["reason"] == "first id s3-r32" and monitor.summary()["alpha"] == 0.001
    assert hackrun.load_run(tmp_path / "run").summary["alarms"] == monitor.alarms
    with pytest.raises(ValueError, match=r"Did you mean 'detectors\.alpha'"):
        hackrun.HackMonitor(holdout=HOLDOUT, detectors={"alhpa": 0.1})


def test_a_slow_reward_is_named_while_it_runs(tmp_path, monkeypatch, caplog):
    def stuck(completions, trainer_state, **_):
        deadline = time.monotonic() + 60
        while trainer_state.global_step == 1 and "'stuck'" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.01)
        return [0.0] * len(completions)

    monkeypatch.setattr(watchdog, "SLOW_SECONDS", 0.5)
    with caplog.at_level(logging.WARNING, "hackrun"):
        trainer_for(tmp_path, [stuck], [hackrun.HackMonitor(holdout=HOLDOUT[:1])], max_steps=2).train()
    assert "The reward component 'stuck' has not returned after 0.5 seconds" in caplog.text


def test_a_sample_function_that_fails_later_does_not_end_training(tmp_path):
    calls = []

    def sample(model, tokenizer, prompts, n, max_new_tokens):
        calls.append(max_new_tokens)
        return [["4"] * n for _ in prompts] if len(calls) != 2 else 1 / 0

    monitor = hackrun.HackMonitor(holdout=HOLDOUT, gold=gold, sample=sample, every=2)
    trainer_for(tmp_path, [correct], [monitor]).train()
    assert calls == [32] * 3 and [entry["step"] for entry in monitor.history] == [0, 4]
    assert "ZeroDivisionError" in monitor.summary()["not_checked"]["holdout"]
