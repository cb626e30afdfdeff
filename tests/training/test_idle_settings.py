"""A setting that a run will not use is named before it trains."""

import pytest

from hackrun.cli.idle_settings import idle_notes
from hackrun.cli.overrides import applied
from hackrun.cli.resolve import resolve


def notes(words):
    overrides = words.split()
    return idle_notes(resolve(applied({}, overrides)), overrides)


@pytest.mark.parametrize(
    ("words", "keys", "reason"),
    [
        ("gold.model=judge gold.max_calls=5", "gold.model, gold.max_calls", "gold=exact does not use that"),
        ("gold.kind=review gold.scale=5", "gold.scale", "gold=review does not"),
        ("gold.kind=none gold.on_rollouts=true", "gold.on_rollouts", "gold=none does not"),
        ("gold.on_rollouts=false gold.rollout_share=0.5", "gold.rollout_share", "gold.on_rollouts is false"),
        ("task.path=data.csv task.columns.prompt=q", "task.path, task.columns", "task=arithmetic does not"),
        ("task.source=file task.split=test model.max_operand=5", "task.split, model.max_operand", "task=file does not"),
        ("task.source=file model.system_prompt=Hi", "model.system_prompt", "the prompts take theirs from task"),
        ("task.tool_timeout=5", "task.tool_timeout", "the task has no tools"),
        ("holdout.enabled=false holdout.k=2 holdout.every=5", "holdout.k, holdout.every", "holdout=none"),
        ("task.source=hub holdout.path=held.csv holdout.split=test", "holdout.split", "holdout.path is set"),
        ("trainer.max_steps=150 trainer.num_train_epochs=3", "trainer.num_train_epochs", "trainer.max_steps is 150"),
        ("trainer.save_total_limit=2", "trainer.save_total_limit", "trainer.save_steps is not set"),
        ("trainer.vllm_server_port=9", "trainer.vllm_server_port", "hardware.vllm is not set"),
        ("model.revision=main", "model.revision", "a bundled model"),
        ("sandbox.timeout=1", "sandbox.timeout", "hackrun runs no code"),
        ("hardware.accelerate_config=a.yaml hardware.strategy=fsdp", "hardware.strategy", "hardware.accelerate_config"),
        ("persona.layer=1", "persona.layer", "persona.enabled is false"),
    ],
)
def test_a_note_gives_the_keys_and_the_reason(words, keys, reason):
    (note,) = notes(words)
    assert note.startswith(f"Setting {keys} has no effect, since {reason}")


@pytest.mark.parametrize(
    "words",
    [
        "gold.kind=llm gold.model=judge gold.max_calls=5 gold.scale=5",
        "holdout.path=held.csv task.columns.prompt=q",
        "holdout.enabled=false holdout.n_prompts=5",  # they are still kept out of training
        "holdout.enabled=false holdout.every=5 stop.max_rollbacks=1 trainer.save_total_limit=2",
        "trainer.max_steps=-1 trainer.num_train_epochs=3",
        "trainer.use_vllm=true trainer.vllm_mode=server",
        "model.system_prompt=Hi task.system_prompt=Hi",
        "gold.kind=hidden_tests sandbox.timeout=1",
    ],
)
def test_a_setting_that_is_used_gets_none(words):
    assert notes(words) == []


def test_a_scan_that_can_never_run_is_pointed_out():
    assert "never runs" in notes("detectors.buffer=7")[0] and notes("detectors.buffer=8") == []


def test_a_single_run_says_so_before_it_starts(cli, started):
    output = cli("task.path=data.csv", "hydra/launcher=submitit_local", "--resolve")
    assert "Not trained." in output.err
    assert output.out.splitlines() == [
        "Note: --resolve has no effect without --cfg.",
        "Note: Setting hydra/launcher has no effect, since only a sweep, with -m, uses that.",
        "Note: Setting task.path has no effect, since task=arithmetic does not use that.",
    ]


def test_a_sweep_says_so_once_and_counts_the_jobs(cli, monkeypatch):
    monkeypatch.setattr("hackrun.study.sweep.run_group", lambda file: print("training starts"))
    output = cli("-m", "gold=exact,math", "gold.timeout=9", "hydra.run.dir=here")
    before, _, _ = output.out.partition("training starts")
    assert [line for line in before.splitlines() if line.startswith("Note: ")] == [
        "Note: Setting hydra.run.dir has no effect, since a sweep writes to hydra.sweep.dir.",
        "Note: Setting gold.timeout has no effect, since gold=exact does not use that. "
        "That holds for 1 of these 2 jobs.",
    ]
