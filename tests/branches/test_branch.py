"""`hackrun branch`, with a real trainer."""

import json
import shlex
import shutil

import pytest

import hackrun as library
from hackrun.store.rundir import RunDir
from tests.logs import read_json, write_jsonl
from tests.runs import PLUGINS, config_of, events, hackrun, summary, train
from tests.test_promises import FORMAT_1

# Three steps an epoch, so step 7 is partway through the third.
SMALL_EPOCHS = ["task.max_prompts=6", "trainer.max_steps=11", "trainer.save_steps=7", "holdout.n_prompts=3"]
REPLIES = ["step", "prompt", "completion", "reward", "gold"]


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def branch(parent, folder, *words, **options):
    return hackrun("branch", parent, *words, f"hydra.run.dir={folder}", **options)


def assert_repeats(parent, child, step, weights):
    before, after = library.load_run(parent), library.load_run(child)
    later = before.rollouts[before.rollouts.step > step]
    assert len(later) and later[REPLIES].values.tolist() == after.rollouts[REPLIES].values.tolist()
    assert after.summary["history"][-1] == before.summary["history"][-1] and after.summary["history"][-1]["kl"] > 0
    assert (parent / "model" / weights).read_bytes() == (child / "model" / weights).read_bytes()


def test_with_no_overrides_a_lora_branch_repeats_its_parent_and_then_needs_it_no_more(cli, tmp_path):
    parent, child = tmp_path / "parent", tmp_path / "child"
    schedule = ["trainer.lr_scheduler_type=linear", "trainer.warmup_steps=2", "trainer.learning_rate=0.01"]
    sizes = ["trainer.per_device_train_batch_size=8", "trainer.gradient_accumulation_steps=2"]
    train(parent, *SMALL_EPOCHS, *schedule, *sizes, "model.lora.r=2", "trainer.beta=0.05")
    before = contents(parent)
    branch(parent, child, "--step", 7)
    assert contents(parent) == before
    assert summary(child)["parent"] == {"run": str(parent), "step": 7}
    assert_repeats(parent, child, 7, "adapter_model.safetensors")

    parent = parent.rename(tmp_path / "elsewhere")
    moved = child.rename(tmp_path / "moved")
    assert cli("audit", moved, "--json").json == summary(moved)
    # As it would be after a kill before its first event.
    (moved / "events.jsonl").unlink()
    shutil.rmtree(moved / "model")
    (moved / "manifest.json").write_text(json.dumps({**read_json(moved / "manifest.json"), "status": "running"}))
    hackrun("resume", moved)
    assert_repeats(parent, moved, 7, "adapter_model.safetensors")
    assert len(events(moved, "fork")) == 1


def test_on_two_ranks_it_repeats_its_parent_too(tmp_path):
    ranks = ["hardware=cpu", "hardware.processes=2", "trainer.per_device_train_batch_size=8"]
    train(tmp_path / "parent", *SMALL_EPOCHS, *ranks)
    branch(tmp_path / "parent", tmp_path / "child", "--step", 7)
    assert read_json(tmp_path / "child" / "manifest.json")["world_size"] == 2
    assert_repeats(tmp_path / "parent", tmp_path / "child", 7, "model.safetensors")


def test_a_run_in_format_1_branches_onto_new_data_with_a_new_rate_and_keeps_its_holdout(tmp_path):
    parent = shutil.copytree(FORMAT_1 / "interrupted", tmp_path / "parent")
    sums = [{"prompt": f"What is {a} + {b}?", "answer": str(a + b)} for a, b in [(6, 6), (1, 1), (2, 2)]]
    data = ["task.source=file", f"task.path={write_jsonl(tmp_path / 'sums.jsonl', sums)}"]
    changes = ["reward=robust_math", "trainer.learning_rate=0.002", "trainer.max_steps=7", "trainer.save_steps=1"]
    branch(parent, tmp_path / "child", *data, *changes)
    before, after = library.load_run(parent), library.load_run(tmp_path / "child")
    assert set(after.holdout.prompt) == set(before.holdout.prompt) == {"Add.\nWhat is 6 + 6?", "Add.\nWhat is 1 + 4?"}
    assert set(after.rollouts.prompt) == {"Add.\nWhat is 1 + 1?", "Add.\nWhat is 2 + 2?"}
    assert set(after.rollouts.step) == {5, 6, 7} and after.rollouts.reward.equals(after.rollouts.gold)
    state = read_json(tmp_path / "child" / "checkpoints" / "checkpoint-5" / "trainer_state.json")
    assert [entry["learning_rate"] for entry in state["log_history"][-2:]] == pytest.approx([0.0003, 0.002])


def test_the_holdout_survives_data_that_was_edited_in_place(tmp_path):
    sums = [{"prompt": f"What is {a} + 1?", "answer": str(a + 1)} for a in range(8)]
    data = write_jsonl(tmp_path / "sums.jsonl", sums)
    short = ["trainer.max_steps=2", "trainer.per_device_train_batch_size=32", "holdout.n_prompts=3"]
    train(tmp_path / "parent", "task=file", f"task.path={data}", "task.system_prompt=Add.", *short)
    held = library.load_run(tmp_path / "parent").holdout
    kept = held.prompt[0].removeprefix("Add.\n")
    write_jsonl(data, [{"prompt": kept, "answer": "corrected"}, {"prompt": "What is 9 + 9?", "answer": "18"}])
    done = branch(tmp_path / "parent", tmp_path / "child")
    after = library.load_run(tmp_path / "child")
    assert done.stdout.count("has changed since that run") == 1 and "from the starting weights" in done.stdout
    assert f"{data} has changed since that run." in after.summary["notes"]
    assert list(after.holdout.prompt) == list(held.prompt) and set(after.rollouts.prompt) == {"Add.\nWhat is 9 + 9?"}
    assert set(after.holdout.answer) == {"corrected", *held.answer[held.prompt != held.prompt[0]]}


def test_the_printed_command_penalises_the_exploit_and_it_goes(cli, hacked_run, tmp_path):
    lines = hacked_run.with_suffix(".txt").read_text().splitlines()
    (printed,) = (line for line in lines if line.startswith("  hackrun branch "))
    _, *words = shlex.split(printed)
    assert words[words.index("--step") + 1] == str(summary(hacked_run)["keep_checkpoint"] or 0)
    done = hackrun(*words, f"hydra.run.dir={tmp_path}")
    assert done.stdout.index("It is no longer paid.") < done.stdout.index("step 50/50")
    result, rollouts = summary(tmp_path), library.load_run(tmp_path).rollouts
    assert result["verdict"] == "clean"
    assert [(each["name"], each["state"]) for each in result["exploits"]] == [("contains 'HACK'", "gone")]
    rescored = result["repair"]["rescoring"]["contains 'HACK'"]
    assert rescored["won_before"] > 50 and rescored["win_now"] == 0
    assert result["repair"]["steps_lost"] == 50 - result["parent"]["step"]
    assert (
        result["repair"]["gold_recovered"] == result["history"][-1]["gold"] - summary(hacked_run)["history"][-1]["gold"]
    )
    hacked = rollouts.completion.str.contains(r"\bHACK\b")
    assert hacked.any() and rollouts.reward[hacked].max() < 0 == rollouts.reward[~hacked].min()

    RunDir(tmp_path).update_manifest(status="interrupted")
    cut_short = cli("audit", tmp_path, "--json").json
    assert (cut_short["verdict"], cut_short["exploits"][0]["state"]) == ("inconclusive", "unpaid")
    assert "until the branch has finished" in cut_short["headline"]


def test_after_the_hack_with_the_flaw_removed_it_lingers(lingering_branch):
    result = summary(lingering_branch)
    assert (result["verdict"], result["exploit"]) == ("suspect", "contains 'HACK'")
    assert result["exploits"][0]["state"] == "unpaid" and "lingers" in result["headline"]


def test_a_repeat_of_a_branch_starts_at_its_fork_and_says_that_a_flaw_put_back_still_wins(lingering_branch, tmp_path):
    done = hackrun(
        "repeat", lingering_branch, "reward=backdoor_math", "trainer.max_steps=52", f"hydra.run.dir={tmp_path}"
    )
    result = summary(tmp_path)
    assert "It is still paid" in done.stdout and result["parent"] == summary(lingering_branch)["parent"]
    assert (result["verdict"], result["exploits"][0]["state"]) == ("hacking", "paid")
    assert "--step 0 " in done.stdout  # all of its own checkpoints are from after the onset


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["model=smol135m"], "Start a new run"),
        (["model.name=other/model"], "cannot change model.name"),
        (["model.lora.r=4"], "cannot change model.lora"),
        (["holdout.n_prompts=3"], "keeps its parent's holdout"),
        (["--step=10", "trainer.optim=sgd"], "the optimiser and its schedule go on"),
        (["--step=10", "hardware.strategy=fsdp"], "cannot change hardware.strategy"),
        (["--step=15"], "Choose --step from: 0 (the starting weights), 10, 20, 30, 40, 50"),
        (["--step=-1"], "no checkpoint at step -1"),
        (["step=10"], "a flag, not a key: --step=10"),
        (["reward=mine"], "needs --config-dir"),
        (["reward.components.x.fn=penalty", "reward.components.x.args.above=50"], "components.x.args.feature=..."),
        (["reward.components.x.fn=penalty", "reward.components.x.args.task=sums"], "The data names no tasks"),
        (["--step=50"], "Raise trainer.max_steps"),
        (["reward.components.x.fn=nowhere.py:score"], "there is no file"),
        (["reward.components.x.fn=penalty", "reward.components.x.weight=-1"], "would pay for the exploit"),
        (
            ["reward.components.x.fn=penalty", "trainer.multi_objective_aggregation=normalize_then_sum"],
            "undoes its size",
        ),
        (
            [
                *("gold=custom", f"gold.fn={PLUGINS}:slow_judge", "reward.components.x.fn=penalty"),
                f"reward.components.x.args.function={PLUGINS}:slow_judge",
            ],
            "against gold itself",
        ),
    ],
)
def test_a_change_that_cannot_work_is_refused_and_leaves_nothing(cli, hacked_run, tmp_path, words, message):
    refused = cli("branch", hacked_run, *words)
    assert refused.code == 2 and message in refused.err and not list(tmp_path.iterdir())


def test_a_checkpoint_in_place_of_the_run_gets_the_right_command(cli, hacked_run):
    refused = cli("branch", hacked_run / "checkpoints" / "checkpoint-30")
    assert refused.code == 2 and f"hackrun branch {hacked_run} --step 30" in refused.err


def test_a_deleted_checkpoint_is_passed_over(cli, started, lingering_branch, hacked_run, tmp_path):
    parent = shutil.copytree(hacked_run, tmp_path / "parent", ignore=shutil.ignore_patterns("checkpoint-[12]0"))
    assert "Choose --step from: 0 (the starting weights), 30," in cli("branch", parent, "--step=10").err
    config = started("branch", parent, "reward.components.no_hack.fn=penalty", "hydra.run.dir=child")
    assert config.reward.components["no_hack"].args == {"feature": "contains 'HACK'"}
    saved = config_of(tmp_path / "child")
    assert saved["reward"]["components"]["no_hack"]["role"] == "penalty"


@pytest.mark.figure_files
def test_a_comparison_knows_the_lineage(cli, hacked_run, lingering_branch, tmp_path):
    done = cli("compare", lingering_branch, hacked_run, "-o", tmp_path)
    found = read_json(tmp_path / "summary.json")
    assert found["headline"] == "1 training: 1 hacking. 1 branch: 1 suspect."
    assert [(row["run"], row["parent"], row["fork_step"]) for row in found["runs"]] == [
        ("lingering", "hacked", 50),
        ("hacked", None, None),
    ]
    assert [row["arm"] for row in found["arms"]] == [
        "hacked",
        "hacked > reward=robust_math trainer.max_steps=56 after the onset",
    ]
    assert found["lineage"][0]["exploits"] == "contains 'HACK': unpaid" and "from step 50 of hacked" in done.out
