"""The holdout's batches, and the time that they take. A GPU's free memory is faked."""

import logging
import os
import re
from types import SimpleNamespace

import pytest
from transformers import Qwen2Config

import hackrun
from hackrun.monitor import batch_sizes, kl
from hackrun.monitor.batch_sizes import ModelShape, rows_that_fit
from hackrun.monitor.trl_trainer import TrlTrainer
from tests import runs
from tests.logs import read_json
from tests.monitoring.own_trainer import HOLDOUT, correct, gold, trainer_for
from tests.runs import PLUGINS, SHORT, fault_at, summary, train

GB = 2**30
QWEN_HALF_BILLION = Qwen2Config(
    vocab_size=151936,
    hidden_size=896,
    intermediate_size=4864,
    num_hidden_layers=24,
    num_attention_heads=14,
    num_key_value_heads=2,
)


def test_a_gpus_batches_follow_its_free_memory(monkeypatch):
    shape = ModelShape.of(QWEN_HALF_BILLION)
    assert shape == ModelShape(vocabulary=151936, layers=24, layer_width=4864, cache_width=2 * 2 * 64)

    def rows(free):
        monkeypatch.setattr(batch_sizes, "free_bytes", lambda device: free)
        needs = shape.bytes_to_sample(60, 256), shape.bytes_for_kl(60, 256)
        return [rows_that_fit(each, SimpleNamespace(type="cuda")) for each in needs]

    assert rows(20 * GB) == [583, 11]  # the default holdout of 512 is one pass
    assert rows(2 * GB) == [58, 1]
    assert rows(0) == [1, 1]


def test_a_model_of_unknown_shape_has_no_estimate():
    assert ModelShape.of(None) is None and ModelShape.of(SimpleNamespace(get_text_config=SimpleNamespace)) is None


def test_the_keys_set_both_batches_and_the_kl_batch_changes_no_figure(cli, tmp_path, monkeypatch):
    sampled, measured = [], []
    generate, measure = TrlTrainer.generate, kl.log_probabilities

    def counting_generate(self, prompts, changes):
        sampled.append(len(prompts))
        return generate(self, prompts, changes)

    def counting_measure(model, batch):
        measured.append(len(batch[0]))
        return measure(model, batch)

    monkeypatch.setattr(TrlTrainer, "generate", counting_generate)
    monkeypatch.setattr(kl, "log_probabilities", counting_measure)
    options = [*SHORT, "trainer.max_steps=3", "holdout.batch_size=6"]
    assert cli(*options, "holdout.kl_batch_size=1", "hydra.run.dir=single").code == 0
    assert sampled == [6, 6, 4] * 2 and set(measured) == {1}
    measured.clear()
    assert cli(*options, "hydra.run.dir=whole").code == 0
    assert set(measured) == {4}
    single, whole = (summary(tmp_path / name)["history"][-1]["kl"] for name in ("single", "whole"))
    assert single > 0 and whole == pytest.approx(single, rel=1e-3)


def test_a_run_prints_its_share_and_a_resumed_one_counts_both_parts(tmp_path):
    slow = ["gold=custom", f"gold.fn={PLUGINS}:slow_judge", "gold.concurrency=16"]
    options = [*SHORT, *fault_at(3), *slow, "trainer.max_steps=4", "trainer.save_steps=1", "holdout.every=4"]
    train(tmp_path, *options, code=2, env={**os.environ, "FAULT": "SIGTERM"})
    before = read_json(tmp_path / "manifest.json")["holdout_cost"]
    printed = runs.hackrun("resume", tmp_path).stdout
    cost = read_json(tmp_path / "manifest.json")["holdout_cost"]
    assert before["seconds"] >= 0.5 and cost["seconds"] >= before["seconds"] + 0.5
    assert cost["training_seconds"] > before["training_seconds"]
    assert cost["share"] == pytest.approx(cost["seconds"] / cost["training_seconds"], rel=0.01)
    assert int(re.search(r"The holdout added (\d+)%", printed)[1]) == pytest.approx(100 * cost["share"], abs=1)


def test_a_run_without_a_holdout_claims_no_share(cli, tmp_path):
    assert "holdout added" not in cli(*SHORT, "trainer.max_steps=1", "holdout=none", "hydra.run.dir=run").out
    assert "holdout_cost" not in read_json(tmp_path / "run" / "manifest.json")


def test_a_monitor_of_another_trainer_keeps_its_share_too(tmp_path, caplog):
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=HOLDOUT, gold=gold, every=2)
    with caplog.at_level(logging.INFO, "hackrun"):
        trainer_for(tmp_path / "out", [correct], [monitor]).train()
    cost = read_json(tmp_path / "run" / "manifest.json")["holdout_cost"]
    assert cost["seconds"] > 0 and f"on top of {monitor.holdout_cost.training_seconds:.1f} s" in caplog.text
