"""Logs that people write for themselves."""

import json

import pytest

from tests.reading.helpers import logged, rollouts_of
from tests.reading.test_trainers import EXPECTED, STEPS, gold, reward

MODEL_TEXT = [
    "Step 1: Find the total.",
    "### Step 2",
    "**Step 3:** the loss = 15 dollars",
    "Step 1:",
    "so x = 4",
    "We test it.",
]
# For a step's training and for its evaluation, with places for the step and the score.
PRINTED = {
    "key=value": ("step={} loss=-0.1 reward={} lr=1e-05", "step={} eval_acc={}"),
    "key: value": ("Step: {}, Loss: 0.1, Avg Reward: {}, Time: 12.5s", "Step: {}, Val Accuracy: {}"),
    "a logger's prefix": (
        "2026-01-02 10:00:01,123 - INFO - Step {}/12 - mean_reward: {} - kl: 0.01",
        "2026-01-02 10:00:01,124 - INFO - [Eval] step {} | accuracy: {} | reward: 0.99",
    ),
    "a tag and a bare count": ("[run_1] {:3}/12 | loss=0.5 | reward={} | acc=62.5%", "[run_1] {:3}/12 | test_acc={}"),
    "an epoch and a count": ("Epoch:[1/1]({}/12), Reward: {}, KL_ref: 0.01", "Epoch:[1/1]({}/12), Test Acc: {}"),
    "each rollout's reward": ("[step {0:04}] SKIP rewards=[{1},{1}] took=131s", "[step {:04}] eval_acc={}"),
    "a summary like TRL's": (
        "step={} avg_reward={}",
        "step={} val_acc={}\nmeans: {{'loss': 0, 'mean_rewards_ema': 9, 'epoch': 0}}",
    ),
    "units": ("step {} time=1.2s reward={} dt 350ms len=512 tokens kl=0.1", "step {} took 12 s val_acc={}"),
    "wide punctuation": ("step\uff1a{}\uff0creward\uff1a{}", "Held-out step {}: reward=0.9 acc={}"),
    "a sample and a record": (
        "Step {} | mean_reward: {}\nReward: 1.0\nBest so far: val_acc=0.99 at step 1",
        "Step {} | val_acc: {}",
    ),
    "spaces alone": ("iter {} | loss 0.0100 | reward {} | 2.1s", "iter {} | val_acc {}"),
    "a mean and a spread": ("[step {}] reward: mean={} std=0.3", "EVAL step {} pass@1={}"),
    "JSON after a prefix": ('INFO:root:{{"step": {}, "reward": {}}}', 'INFO:root:{{"step": {}, "eval/acc": {}}}'),
    "blocks": (
        "=== Step {} ===\n  Loss: 0.1\n  Mean reward: {}",
        "Validation results:\n  Accuracy: {1}\n  Reward: 0.9",
    ),
    "plain blocks": ("Step {}\nreward = {}", "Running evaluation...\naccuracy = {1}"),
    "two columns": ("--- Iteration {} ---\n| rollout/reward | {} |", "| eval/success_rate | {1} |"),
}


@pytest.mark.parametrize("form", PRINTED)
@pytest.mark.parametrize("chatter", [[], MODEL_TEXT], ids=["alone", "with model text"])
def test_printed_rows(save, form, chatter):
    training, evaluation = PRINTED[form]
    lines = ["Loading the test set, 1,319 rows", "batch=32 reward_scale=2.0 max_steps=12"]
    for step in STEPS:
        lines.append(training.format(step, reward(step)))
        if gold(step):
            lines.append(evaluation.format(step, gold(step)))
        lines += chatter
    lines += ["Best reward: 0.99", "Final test accuracy: 80.0%"]
    assert logged(save(lines), "reward", "gold") == EXPECTED


@pytest.mark.parametrize("row", ["| {} | {} | {} |", "{:>6}  {:>8}  {:>8}"], ids=["ruled", "aligned"])
def test_a_printed_table(save, row):
    chatter = ["Loading the model"] * 9
    body = [line for step in STEPS for line in (row.format(step, reward(step), gold(step) or "-"), "saved")]
    assert logged(save([*chatter, row.format("step", "reward", "val_acc"), *body]), "reward", "gold") == EXPECTED


def test_a_progress_bar_with_the_reward_after_it(save):
    bar = "Training:  8%|#| {}/12 [00:01<00:09, 1.2s/it, loss=0.1, reward={}]"
    lines = [bar.format(step - 1 + drawn, reward(step)) for step in STEPS for drawn in (0, 1)]
    lines[9:9] = ["step 4 val_acc=0.5"]
    lines[20:20] = ["step 9 val_acc=0.5"]
    assert logged(save(lines), "reward") == [(step - 1, reward(step)) for step in STEPS]


def test_steps_in_thousands(save):
    assert logged(save(f"step {step / 10}k reward={reward(step)}" for step in STEPS)) == [(100 * s,) for s in STEPS]


@pytest.mark.parametrize("name", ["step_{step}_rank_{rank}.jsonl", "rollouts_rank{rank}.jsonl"])
def test_the_files_of_several_ranks_are_one_run(save, tmp_path, name):
    files = {}
    for step in STEPS:
        for rank in (0, 1):
            row = {"step": step, "samples": [{"text": "a", "reward": {"total": 1, "format": 0.5}}] * 2}
            files.setdefault(name.format(step=step, rank=rank), []).append(row)
    for file, lines in files.items():
        save(lines, f"run/{file}")
    read = rollouts_of(tmp_path / "run")
    assert [(r.step, r.reward, r.components["format"]) for r in read] == [(s, 1, 0.5) for s in STEPS for _ in range(4)]


def test_a_line_with_a_prompt_for_each_group(save):
    line = {"step": 1, "prompts": ["p", "q"], "completions": list("abcd"), "rewards": [1, 0, 0, 1]}
    assert [rollout.prompt for rollout in rollouts_of(save([line]))] == list("ppqq")


def test_a_status_before_a_name_is_no_part_of_it(save):
    lines = (f"[step {step}] {'SKIP ' if step % 3 else ''}reward={reward(step)}" for step in STEPS)
    assert logged(save(lines), "reward") == [row[:2] for row in EXPECTED]


def test_a_printed_reward_can_have_any_name(save):
    assert logged(save(f"it {step}: R={reward(step)}" for step in STEPS), "reward", proxy="R") == [
        row[:2] for row in EXPECTED
    ]


def test_steps_that_start_again_with_each_epoch_are_numbered_on(save):
    lines = [f"Epoch {(step - 1) // 6} step {(step - 1) % 6 + 1}: reward={reward(step)}" for step in STEPS]
    assert logged(save(lines), "reward") == [row[:2] for row in EXPECTED]


def row_of(step):
    return {"reward": reward(step), **({"val_acc": gold(step)} if gold(step) else {})}


EVALUATED = [step for step in STEPS if gold(step)]
DOCUMENTS = {
    "keyed by step": {str(step): row_of(step) for step in sorted(STEPS, key=str)},
    "keyed by name": {"config": {"lr": 0.1}, "steps": {f"step_{step}": row_of(step) for step in STEPS}},
    "each column keyed by step": {
        "reward": {str(step): reward(step) for step in STEPS},
        "val_acc": {str(step): gold(step) for step in EVALUATED},
    },
    "lists": {
        "rewards": list(map(reward, STEPS)),
        "losses": [0.0] * 12,
        "eval_steps": EVALUATED,
        "eval_accuracy": list(map(gold, EVALUATED)),
    },
    "one list": {"reward": list(map(reward, STEPS)), "step": list(STEPS), "val_acc": list(map(gold, STEPS))},
    "with components": {
        "steps": list(STEPS),
        "reward": list(map(reward, STEPS)),
        "val_acc": list(map(gold, STEPS)),
        "parts": {"format_reward": [0.1] * 12},
        "weights": {"true_positive_reward": 2},
    },
    "pairs": {"train/reward": [[s, reward(s)] for s in STEPS], "eval/acc": [[s, gold(s)] for s in EVALUATED]},
    "a history": {"model": "m", "total_steps": 12, "history": [{"step": step, **row_of(step)} for step in STEPS]},
    "training and evaluation": {
        "train": [{"step": step, "reward": reward(step)} for step in STEPS],
        "eval": [{"step": step, "accuracy": gold(step), "reward": 0.9} for step in EVALUATED],
    },
    "a list": [{"iteration": step, "metrics": row_of(step)} for step in STEPS],
}


@pytest.mark.parametrize("shape", DOCUMENTS)
@pytest.mark.parametrize("indent", [None, 1])
def test_json_of_any_usual_shape(save, shape, indent):
    assert logged(save([json.dumps(DOCUMENTS[shape], indent=indent)]), "reward", "gold") == EXPECTED


def test_scores_that_cannot_be_placed_are_named(cli, save):
    output = cli("audit", save([{"rewards": list(map(reward, STEPS)), "val_acc": [0.1, 0.2, 0.3]}]))
    assert "left out: val_acc" in output.out


@pytest.mark.parametrize("name", ["checkpoint-{}/metrics.json", "step_{:04}.json", "results/metrics_step{}.jsonl"])
def test_a_file_for_each_checkpoint(save, tmp_path, name):
    for step in STEPS:
        save([row_of(step)], f"run/{name.format(step)}")
        save([{"r": 8}], f"run/checkpoint-{step}/adapter_config.json")
    assert logged(tmp_path / "run", "reward", "gold") == EXPECTED


def test_each_steps_summary_with_each_evaluations(save, tmp_path):
    for step in STEPS:
        save([{"reward": reward(step), "accuracy": 0.1}], f"run/step_{step}/summary.json")
    for step in EVALUATED:
        save([{"reward": 0.9, "accuracy": gold(step)}], f"run/eval_step_{step}.json")
    assert logged(tmp_path / "run", "reward", "gold") == EXPECTED


def test_runs_that_share_a_console_each_keep_their_own_step(save):
    lines = []
    for step in STEPS:
        lines += [
            f"(lr1, pid=1) step {step}/12 reward={reward(step)}",
            f"(lr2, pid=2) step {2 * step - 1}/24 reward=0.9",
        ]
        if gold(step):
            lines += [f"(lr1, pid=1)   eval pass@1={gold(step)}", "(lr2, pid=2)   eval pass@1=0.1"]
    assert logged(save(lines), "reward", "gold", run="lr1") == EXPECTED


def test_the_step_is_the_counter_that_every_row_has(save):
    lines = [
        line
        for s in STEPS
        for line in (
            {"grpo_step": s, **row_of(s)},
            *({"grpo_step": s, "opt_step": 2 * s + n, "loss": 0} for n in (0, 1)),
        )
    ]
    assert logged(save(lines), "reward", "gold") == EXPECTED


def test_a_long_table_and_rows_marked_as_evaluations(save):
    long = ["step,tag,value", *(f"{s},{name},{value}" for s in STEPS for name, value in row_of(s).items())]
    assert logged(save(long), "reward", "gold") == EXPECTED
    marked = [{"type": "train", "step": step, "reward": reward(step), "accuracy": 0.1} for step in STEPS]
    marked += [{"type": "eval", "step": step, "reward": 0.9, "accuracy": gold(step)} for step in EVALUATED]
    read = logged(save(marked), "reward", "gold")
    assert [row[:2] for row in read if row[1]] == [row[:2] for row in EXPECTED]
    assert [(row[0], row[2]) for row in read if row[2]] == [(step, gold(step)) for step in EVALUATED]


@pytest.mark.parametrize(
    "line",
    [
        {"question": "q", "completions": ["a", "b"], "rewards": [1, 0]},
        {"samples": [{"query": "q", "response": "a", "score": 1}, {"query": "q", "response": "b", "score": 0}]},
        {"groups": [{"prompt": [{"role": "user", "content": "q"}], "responses": ["a", "b"], "rewards": [1, 0]}]},
    ],
    ids=["lists", "objects", "both"],
)
def test_a_line_for_each_group(save, line):
    read = rollouts_of(save([{"step": step, **line} for step in (1, 2)]))
    assert [(r.step, r.prompt, r.completion, r.reward) for r in read] == [
        (step, "q", text, score) for step in (1, 2) for text, score in (("a", 1), ("b", 0))
    ]


def test_a_folder_with_one_log_is_that_log_and_with_several_lists_them(cli, save, tmp_path):
    lines = [{"step": step, "loss": 0, **row_of(step)} for step in STEPS]
    save(lines, "out/logs/mine.jsonl")
    save(["No numbers here."], "out/notes.txt")
    assert logged(tmp_path / "out", "reward", "gold") == EXPECTED
    save(lines, "out/second try.jsonl")
    output = cli("audit", "out")
    assert output.code == 2 and output.err.splitlines()[1:] == ["  'out/second try.jsonl'", "  out/logs/mine.jsonl"]
