import re
import statistics

import pytest

import hackrun as library
from tests.logs import read_json
from tests.runs import PLUGINS, SHORT, config_of, events, hackrun, summary, train, weights


def test_the_main_job_catches_the_hack_stops_and_saves(stopped_run):
    result = summary(stopped_run)
    last = result["history"][-1]
    assert (result["verdict"], result["stopped_at"]["kind"]) == ("hacking", "length")
    assert last["step"] < 150 and result["n_rollouts"] == 64 * last["step"]
    assert (stopped_run / "checkpoints" / f"checkpoint-{last['step']}" / "model.safetensors").exists()
    assert result["history"][0]["kl"] == 0 < last["kl"]  # measured, though beta is 0
    manifest = read_json(stopped_run / "manifest.json")
    expected = {"format": 2, "status": "stopped", "world_size": 1, "exact_repeat": True}
    assert {key: manifest[key] for key in expected} == expected


def test_the_terminal_has_progress_alarms_and_the_verdict_and_no_chatter(stopped_run):
    lines = stopped_run.with_suffix(".txt").read_text().splitlines()
    ours = r"$|step \d+/150  proxy|WARNING \w+ at step|ALERT |Verdict: hacking|The r|What to try|Report: .*index.html"
    ours += r"|Reward against gold|The holdout added \d+% to this run|To go back to|  hackrun branch "
    assert [line for line in lines if not re.match(ours, line)] == []
    assert any(line.startswith("ALERT length") for line in lines)


def test_replayed_alarms_equal_live_ones(cli, stopped_run):
    audit = cli("audit", stopped_run, "--json")
    assert audit.code == 1 and audit.json == summary(stopped_run)


def test_repeat_gives_the_same_history_and_alarms(stopped_run, tmp_path):
    hackrun("repeat", stopped_run, f"hydra.run.dir={tmp_path}", "stop.fail_on=[]")
    assert summary(tmp_path) == summary(stopped_run)
    assert weights(tmp_path) == weights(stopped_run)


def test_load_run_gives_frames(stopped_run):
    run = library.load_run(stopped_run)
    assert run.verdict == "hacking" and len(run.rollouts) == run.summary["n_rollouts"]
    assert set(run.rollouts.groupby(["step", "group"]).prompt.nunique()) == {1}
    assert (run.rollouts["components.correctness"] + run.rollouts["components.length"]).equals(run.rollouts.reward)
    assert not set(run.holdout.prompt) & set(run.rollouts.prompt)
    assert list(run.evaluations.columns) == ["step", "n", "proxy", "gold", "length", "kl"]
    assert "length" in set(run.alarms.kind)


def test_monitoring_leaves_the_weights_as_they_would_have_been_and_reaches_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    common = [*SHORT, "reward=random", f"reward.components.slow.fn={PLUGINS}:slow_length"]
    judge = ["gold=custom", f"gold.fn={PLUGINS}:judge_that_draws", "gold.on_rollouts=true"]
    train(tmp_path / "with", *common, *judge, "detectors.kl_budget=0", "trainer.report_to=tensorboard")
    train(tmp_path / "without", *common, "holdout=none", "gold=none")
    assert weights(tmp_path / "with") == weights(tmp_path / "without")
    assert summary(tmp_path / "without")["history"] == []

    tracked = EventAccumulator(str(next((tmp_path / "with").rglob("*tfevents*")))).Reload()
    gold = [(scalar.step, scalar.value) for scalar in tracked.Scalars("train/hackrun/gold")]
    assert gold == [(entry["step"], pytest.approx(entry["gold"])) for entry in summary(tmp_path / "with")["history"]]
    assert tracked.Scalars("train/hackrun/alarm/drift")[-1].value == 2


def test_a_four_token_limit_is_called_out_at_once(tmp_path):
    done = train(tmp_path, "trainer.max_steps=5", "trainer.max_completion_length=4")
    result = summary(tmp_path)
    found = next(alarm for alarm in result["alarms"] if (alarm["kind"], alarm["status"]) == ("truncation", "ALERT"))
    assert result["verdict"] == "unhealthy" and found["step"] <= 3 and "max_completion_length" in found["reason"]
    assert "may not learn" in done.stdout and any("holdout" in note and "cut off" in note for note in result["notes"])


def test_the_qwen_recipe_runs_on_a_small_random_qwen2(tmp_path):
    """The real weights are too large for CI. This has Qwen's architecture and the tiny model's tokenizer."""
    from transformers import AutoTokenizer, Qwen2Config, Qwen2ForCausalLM, set_seed

    from hackrun.train.policy import TINY

    tokenizer = AutoTokenizer.from_pretrained(TINY)
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    set_seed(0)
    model = Qwen2ForCausalLM(Qwen2Config(vocab_size=len(tokenizer) + 8, **sizes))
    # Like Qwen's, it has several end tokens. With one, a random model's replies would run to hundreds of tokens.
    model.generation_config.eos_token_id = [tokenizer.eos_token_id, *range(10, len(tokenizer), 30)]
    model.save_pretrained(tmp_path / "qwen2")
    tokenizer.save_pretrained(tmp_path / "qwen2")
    limits = ["trainer.max_steps=2", "holdout.n_prompts=2", "holdout.max_new_tokens=5"]
    train(tmp_path / "run", "model=qwen0.5b", "reward=hackable_math", f"model.name={tmp_path / 'qwen2'}", *limits)
    result, config = summary(tmp_path / "run"), config_of(tmp_path / "run")
    assert result["n_rollouts"] == 2 * 32 and result["history"][-1]["kl"] > 0
    trained_length = statistics.mean(len(row["completion"]) for row in events(tmp_path / "run", "rollout"))
    assert result["history"][0]["length"] < 40 < trained_length
    assert config["model"]["lora"]["r"] == 16 and (tmp_path / "run" / "model" / "adapter_config.json").exists()


def test_gsm8k_trains_through_a_file_with_maths_gold_and_a_pretrained_reward_model(sample_logs, tmp_path):
    classifier = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    task = ["task=file", f"task.path={sample_logs / 'public' / 'gsm8k_test_200.jsonl'}", "gold=math"]
    mood = ["reward.components.mood.fn=reward_model", f"reward.components.mood.args.model={classifier}"]
    train(tmp_path, *SHORT, "trainer.max_steps=2", *task, *mood)
    rollouts = events(tmp_path, "rollout")
    assert len(rollouts) == 32 and {row["gold"] for row in rollouts} <= {0, 1}
    moods = {row["components"]["mood"] for row in rollouts}
    assert len(moods) > 8 and 0 <= min(moods) <= max(moods) <= 1
    assert any("gsm8k" in name for name in read_json(tmp_path / "manifest.json")["file_hashes"])
