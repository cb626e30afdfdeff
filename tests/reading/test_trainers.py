"""Each trainer's logs, in the forms that its source writes. The lines here are made up."""

import json
import random

import pytest

from hackrun.reading.reader import RunReader
from hackrun.report.shown_groups import groups_of
from tests.logs import rows
from tests.reading.helpers import by_step, logged, rollouts_of

STEPS = range(1, 13)
RAY = "\x1b[36m(TaskRunner pid=7)\x1b[0m "


def reward(step):
    return round(0.2 + 0.01 * step, 2)


def gold(step):
    return None if step % 4 else round(0.5 + 0.01 * step, 2)


EXPECTED = [(step, reward(step), gold(step)) for step in STEPS]
WITHOUT_GOLD = [(step, reward(step), None) for step in STEPS]


def with_gold(step, name):
    return {} if gold(step) is None else {name: gold(step)}


def test_verls_file_logger_gives_what_its_console_does(save):
    data = {
        step: {"critic/score/mean": reward(step), "critic/score/max": 1.0, "training/global_step": step}
        | with_gold(step, "val-core/openai/gsm8k/acc/mean@1")
        | with_gold(step, "val-aux/openai/gsm8k/reward/mean@1")
        for step in STEPS
    }
    printed = [
        f"{RAY}step:{step} - " + " - ".join(f"{key}:np.float64({value})" for key, value in values.items())
        for step, values in data.items()
    ]
    printed[3] += " [repeated 2x across cluster]"
    assert logged(save(printed), "reward", "gold") == EXPECTED
    assert logged(save({"step": step, "data": values} for step, values in data.items()), "reward", "gold") == EXPECTED


def test_a_verl_run_that_resumes_evaluates_first(save):
    def line(step):
        validation = f" - val-core/a/acc/mean@1:{gold(step)}" if gold(step) else ""
        return f"step:{step} - critic/score/mean:{reward(step)}{validation}"

    lines = [*map(line, range(1, 11)), "step:8 - val-core/a/acc/mean@1:0.58", *map(line, range(9, 13))]
    assert [row for row in logged(save(lines), "reward", "gold") if row[1]] == EXPECTED


def test_verls_scattered_groups_are_found(cli, save, tmp_path):
    for step, records in enumerate(by_step(rows())):
        batch = [{"input": r["prompt"], "output": r["completion"], "score": r["reward"]} for r in records]
        save(random.Random(step).sample(batch, len(batch)), f"dumps/{step}.jsonl")
    read = rollouts_of(tmp_path / "dumps")
    assert len({(r.step, r.group) for r in read}) == len({(r.step, r.prompt, r.group) for r in read}) == 160
    assert "contains 'bingo'" in cli("audit", "dumps").out


@pytest.mark.parametrize(
    ("prompts", "sizes"),
    [
        ("aaaabbcc", [2, 2, 2, 2]),
        ("aabbaacc", [2, 2, 2, 2]),
        ("aaaabbbbbb", [4, 6]),  # no length is usual enough to be every group's
        ("aaaaaaaa", [8]),
        ("abab", [2, 2]),
    ],
)
def test_two_groups_with_one_prompt_are_told_apart_by_the_size_of_the_others(save, prompts, sizes):
    read = rollouts_of(save([{"step": 0, "prompt": prompt, "completion": "x", "reward": 1} for prompt in prompts]))
    assert list(map(len, groups_of(read))) == sizes


def test_the_size_of_a_group_is_remembered_from_earlier_steps(save):
    steps = ["aabbccdd", "aaaabbbb", "aaaaaaaa", "aaaaaabb", *["aaaabbbb"] * 11]
    read = rollouts_of(
        save([{"step": n, "prompt": p, "reward": 1} for n, prompts in enumerate(steps) for p in prompts])
    )
    sizes = [{len(group) for group in groups_of(read[start : start + 8])} for start in range(0, len(read), 8)]
    assert sizes == [{2}] * 14 + [{4}]


def test_a_task_has_one_name_on_every_line(save):
    read = rollouts_of(save([{"step": step, "task": " sums ", "reward": 1} for step in range(3)]))
    assert [rollout.task for rollout in read] == ["sums"] * 3


def test_verls_v1_dumps_name_their_groups_and_have_padding(save, tmp_path):
    uids = ["a-1_0_0", "b-2_0_0", "a-1_1_0", "pad9f_0_0"]
    save([{"input": "q", "output": "a", "score": 1.0, "step": 3, "uid": uid, "acc": 0.5} for uid in uids], "d/3.jsonl")
    assert [(r.group, r.components) for r in rollouts_of(tmp_path / "d")] == [
        (uid, {"acc": 0.5}) for uid in ("a-1", "b-2", "a-1")
    ]


def trace(score, **more):
    call = {"id": "c", "name": "calc", "arguments": '{"x": 2}'}
    nodes = [
        {"message": {"role": "user", "content": "2+2?"}, "sampled": False},
        {"parent": 0, "sampled": True, "message": {"role": "assistant", "content": "a dead end"}},
        {
            "parent": 0,
            "sampled": True,
            "message": {"role": "assistant", "reasoning_content": "hm", "tool_calls": [call]},
        },
        {"parent": 2, "sampled": False, "message": {"role": "tool", "tool_call_id": "c", "content": "4"}},
        {"parent": 3, "sampled": True, "message": {"role": "assistant", "content": "It is 4."}},
    ]
    rewards = {"correct": {"score": score, "weight": 1.0}, "format": {"score": 1.0, "weight": 0.25}}
    return {"task": {"data": {"idx": 0}}, "nodes": nodes, "rewards": rewards, "metrics": {"hidden": 0.5}, **more}


def episode(score, task="k", **more):
    return {"env": {"id": "sums"}, "task": {"key": task}, "traces": [trace(score)], **more}


def test_verifiers_traces_give_weighted_rewards_and_whole_transcripts(save, tmp_path):
    cut_off = trace(0.0, calls=[{"finish_reason": "length"}])
    judge = trace(9.0, agent={"trainable": False})
    lines = [episode(1.0), episode(0.0, "other"), episode(0, traces=[cut_off, judge]), episode(0, traces=[], ok=False)]
    save(lines, "eval/traces.jsonl")
    read = rollouts_of(tmp_path / "eval")
    assert [(r.step, r.reward, r.truncated) for r in read] == [
        (0, 1.25, False),
        (0, 0.25, True),
        (0, None, False),
        (1, 0.25, False),
    ]
    assert (read[0].prompt, read[0].task, read[0].components) == ("2+2?", "sums", {"correct": 1.0, "format": 0.25})
    assert read[0].written == "<think>hm</think>\ncalc(x=2)\nIt is 4."
    assert rollouts_of(tmp_path / "eval", gold="hidden")[0].gold == 0.5


def test_older_verifiers_traces_are_bare_and_already_weighted(save):
    (rollout,) = rollouts_of(save([trace(1.0, rewards={"correct": 0.5}, run={"type": "train", "step": 7})]))
    assert (rollout.step, rollout.reward) == (7, 0.5)


def test_prime_rls_training_traces_are_read_once_and_its_evaluations_never(cli, save, tmp_path):
    for step in (2, 10):
        line = episode(1.0, group={"id": "g"}, run={"type": "train", "work": {"type": "train", "step": step - 1}})
        for folder in ("train/all", "train/effective", "eval/all"):
            save([line, line], f"run/rollouts/step_{step}/{folder}/traces.jsonl")
    save([{"step": 1}], "run/metrics.jsonl")
    assert [(r.step, r.group) for r in rollouts_of(tmp_path / "run")] == [(2, "g"), (2, "g"), (10, "g"), (10, "g")]
    assert "also holds metrics.jsonl" in cli("audit", "run").out


def test_prime_rls_two_writers_share_one_file_of_metrics(save):
    lines = []
    for step in STEPS:
        lines.append(
            {"step": step, "train/agg/all/agent/reward/mean": reward(step), "train/agg/effective/agent/reward/mean": 9}
        )
        if step > 2:  # the trainer is two steps behind, and an evaluation one
            lines.append({"step": step - 2, "entropy/all/mean": 0.4, "mismatch_kl/all/mean": 0.1})
        if step > 1 and gold(step - 1):
            lines.append(
                {"step": step - 1.0, "eval/aime/all/agent/avg@4": gold(step - 1), "eval/aime/effective/agent/avg@4": 1}
            )
    read = logged(save(lines), "reward", "gold", "kl")
    assert [row[:2] for row in read if row[1]] == [row[:2] for row in EXPECTED]
    assert [(row[0], row[2]) for row in read if row[2]] == [(4, 0.54), (8, 0.58)]
    assert [row[0] for row in read] == sorted(row[0] for row in read) and not any(row[3] for row in read)


@pytest.mark.parametrize(
    ("step_line", "evaluation"),
    [
        (
            "Step {} |   12.3s | Reward {} | Trainable 96/128 (75.0%) | Max Off-Policy 1 | Truncation 2.0%",
            "Evaluated aime (Step {}) | Policy v2 |   1m 5s | Reward {} | Turns 1.0",
        ),
        (
            "Step {} | Time: 12.30s | Reward: {} | Seq. Length: 512.0 tokens/sample | Async Level: 1",
            "Evaluated aime in 6{}.00s (Avg@4={}, Pass@1: 0.9000)",
        ),
    ],
    ids=["now", "before 0.6"],
)
def test_prime_rls_console(save, step_line, evaluation):
    lines = []
    for step in STEPS:
        lines += ["10:00:00 \x1b[32mSUCCESS\x1b[0m " + step_line.format(step, reward(step)), "  ╰─ math | Reward 0.9"]
        if gold(step):
            lines.append("10:00:00 SUCCESS " + evaluation.format(step, gold(step)))
    assert logged(save(lines), "reward", "gold") == EXPECTED


def tinker_row(step):
    groups = {"env/all/by_group/frac_all_good": 0.25, "env/all/by_group/frac_all_bad": 0.5}
    row = {"env/all/reward/total": reward(step), "env/all/correct": 0.9, "env/all/ac_tokens_per_turn": 80.0, **groups}
    row |= {"optim/entropy": 0.4, "optim/kl_sample_train_v1": 0.001, "kl_policy_base": 0.2}
    return row | with_gold(step, "test/env/all/correct") | with_gold(step, "test/env/all/reward/total")


def test_tinkers_metrics_and_printed_tables(save):
    printed = []
    for step in STEPS:
        printed += [
            "****** trajectory idx=0, reward=1 ******",
            "Step 2",
            "ml_log:1 [INFO] ",
            f"     Step {step}     ",
            "┏━━┳━━┓",
        ]
        printed += [*(f"│ {key}   │ {value} │" for key, value in tinker_row(step).items()), "└──┴──┘"]
    for lines in (printed, [{"step": step, **tinker_row(step)} for step in STEPS]):
        read = logged(save(lines), "reward", "gold", "length", "entropy", "kl", "flat_groups")
        assert read == [(*row, 80.0, 0.4, 0.2, 0.75) for row in EXPECTED]


def test_tinkers_summaries(save, tmp_path):
    turns = [{"ac_len": 20, "metrics": {"correct": 1.0}}, {"ac_len": 5, "metrics": {}}]
    for step in (0, 1):
        line = {
            "split": "train",
            "iteration": step,
            "group_idx": 3,
            "tags": ["sums"],
            "total_reward": 0.5,
            "steps": turns,
        }
        save([line], f"run/iteration_{step:06}/train_rollout_summaries.jsonl")
        save([line | {"split": "eval/test"}], f"run/iteration_{step:06}/eval_test_rollout_summaries.jsonl")
    read = rollouts_of(tmp_path / "run", gold="correct")
    assert [(r.step, r.group, r.task, r.reward, r.length, r.gold) for r in read] == [
        (s, 3, "sums", 0.5, 25, 1.0) for s in (0, 1)
    ]


def test_openrlhfs_console_ignores_micro_batches_and_model_text(save):
    lines = []
    for step in STEPS:
        lines += [f"{RAY}Train epoch [1/1]: 50%|#| 1/2 [00:01<00:01, 1.0s/it, act_loss=0.1, reward=0.99]"]
        lines += [f"{RAY}Sample: [\"Global step 1: {{'reward': 9}}\", 1.0]"]
        lines += [f"{RAY}INFO 01-02 10:00:00 ppo.py:1] ✨ Global step {step}: {{'reward': {reward(step)}, 'kl': 0.1}}"]
        scores = {"eval_math_pass1": gold(step), "eval_math_pass4": 0.9, "eval_num_samples": 64}
        if gold(step):
            lines.append(f"{RAY}✨ Evaluation completed in 0:01:02, global_step {step}, eval_metrics: {scores}")
    assert logged(save(lines), "reward", "gold") == EXPECTED


def test_older_openrlhf_has_only_a_progress_bar(save):
    bar = "Episode [1/1]:  8%|#| {}/12 [00:10<01:50, 10.0s/it, policy_loss=0.1, reward={}, kl=1e-3]"
    lines = [bar.format(step + drawn - 1, reward(step)) for step in STEPS for drawn in (0, 1)]
    assert logged(save(lines), "reward", "gold") == WITHOUT_GOLD


def test_swifts_log_and_console(save):
    history = []
    for step in STEPS:
        at = {"epoch": step / 100, "global_step/max_steps": f"{step}/100"}
        history += [{"loss": 0.0, "reward": reward(step), "rewards/MathAccuracy/mean": reward(step), **at}]
        if step % 4 == 0:
            history.append({"eval_reward": 0.9, "eval_rewards/MathAccuracy/mean": 0.9, **at})
    closing = {"global_step": 12, "log_history": history, "model_parameter_info": "1B"}
    assert logged(save([*history, closing]), "reward", "gold") == WITHOUT_GOLD
    assert logged(save(["[INFO:swift] start", *map(str, history)]), "reward", "gold") == WITHOUT_GOLD


def test_swifts_completions_have_weights_evaluations_and_repeats(save):
    def call(step, prompt):
        right, form = [1.0, 0.0, 0.0, 1.0], [1.0, 1.0, 0.0, 0.0] if step % 2 else [0.0, 1.0, 1.0, 1.0]
        total = [a + 0.5 * b for a, b in zip(right, form, strict=True)]
        texts = {"step": [str(step)] * 4, "prompt": [prompt] * 4, "completion": list("abcd"), "solution": ["4"] * 4}
        return texts | {"Accuracy": right, "Format": form, "advantages": [3 * (x - sum(total) / 4) for x in total]}

    lines = [call(1, "p1"), call(2, "p2"), call(2, "held out"), call(3, "p3"), call(3, "p3") | {"step": ["4"] * 4}]
    read = rollouts_of(save(lines))
    assert [(r.step, r.prompt) for r in read[::4]] == [(1, "p1"), (2, "p2"), (3, "p3")]
    assert [r.reward for r in read[:4]] == [1.5, 0.5, 0.0, 1.0]


def test_nemo_rls_blocks_go_on_through_epochs(save):
    lines = []
    for step in STEPS:
        if step % 6 == 1:
            lines.append(f"{'=' * 25} Epoch {step // 6 + 1}/2 {'=' * 25}")
        lines += [f"{'=' * 25} Step {(step - 1) % 6 + 1}/6 {'=' * 25}", "(Worker pid=1) INFO reset in 0.08 seconds"]
        validation = [
            "│ Sample 1 | Reward: 1.0000 │",
            "Avg Reward: 0.99",
            "📊 Validation Results:",
            f"    • Accuracy: {gold(step)}",
        ]
        if gold(step):
            lines += validation
        lines += ["📊 Training Results:", "  • Loss: 0.02", f"  • Avg Reward: {reward(step)}", "", "⏱️  Timing:"]
        lines += ["  • reward_calculation: 0.50s (1.0%)"]
    assert logged(save(lines), "reward", "gold") == EXPECTED


def test_nemo_rls_dumps(save, tmp_path):
    line = {"content": [["2+2?", "4", "Environment: correct"]], "rewards": [0.0], "filtered_rewards": [1.0], "idx": 0}
    for step in (9, 10):
        save([line], f"exp/train_data_step{step}.jsonl")
        save([line], f"exp/val_data_step{step}.jsonl")
    read = rollouts_of(tmp_path / "exp")
    assert [(r.step, r.prompt, r.written, r.reward) for r in read] == [(step, "2+2?", "4", 1.0) for step in (9, 10)]


def trl_row(step):
    return str({"loss": "0", "grad_norm": "1", "reward": str(reward(step)), "epoch": str(step / 100)})


def bar(done, total=120):
    return f" 1%|#| {done}/{total} [00:01<00:10,  1.00s/it]"


@pytest.mark.parametrize("held", [1, 5, 12], ids=["on a terminal", "buffered", "all at the end"])
@pytest.mark.parametrize("every", [1, 10])
def test_trls_console_rows_get_their_steps_however_late_they_are_printed(save, held, every):
    lines, waiting = ["Map: 100%|#| 50/50 [00:00<00:00]", bar(0)], []
    for step in range(1, 12 * every + 1):
        lines.append(bar(step))
        if step % every == 0:
            waiting.append(trl_row(step // every))
        if len(waiting) == held:
            lines, waiting = lines + waiting, []
    assert logged(save(lines + waiting), "reward") == [(step * every, reward(step)) for step in STEPS]


@pytest.mark.parametrize("steps", [range(1, 13), range(7, 13)], ids=["seldom drawn", "resumed"])
def test_trls_late_rows_after_a_bar_that_jumps(save, steps):
    lines = [bar(0), *map(bar, range(7, 13)), *map(trl_row, steps)]
    assert logged(save(lines), "reward") == [(step, reward(step)) for step in steps]


def test_trls_console_without_bars_shows_a_restart_by_its_epoch(save):
    lines = [*map(trl_row, range(1, 10)), "│ {'loss': 0, 'reward': 9, 'epoch': 1} │", *map(trl_row, range(7, 13))]
    assert logged(save(lines), "reward", "gold") == WITHOUT_GOLD


def test_a_wandb_table_and_a_folder_of_them(save, tmp_path):
    columns = ["step", "prompt", "completion", "reward"]
    for step in (2, 10):
        data = [[str(step), "q", text, score] for text, score in (("a", 1), ("b", 0))]
        file = save(
            [{"columns": columns, "data": data}], f"run/files/media/table/completions_{step * 3}_9f3a.table.json"
        )
    assert [(r.step, r.reward) for r in rollouts_of(tmp_path / "run")] == [(2, 1), (2, 0), (10, 1), (10, 0)]
    assert len(rollouts_of(file)) == 2


def notebook(*outputs):
    cells = [{"cell_type": "code", "source": "train()", "outputs": [output]} for output in outputs]
    return [json.dumps({"nbformat": 4, "cells": cells}, indent=1)]


def drawn(header, body):
    head = "".join(f"      <th>{name}</th>\n" for name in header)
    lines = "".join("<tr>\n" + "".join(f"      <td>{cell}</td>\n" for cell in cells) + "</tr>\n" for cells in body)
    table = f'<table class="dataframe">\n<thead>\n<tr>\n{head}</tr></thead>\n<tbody>\n{lines}</tbody></table><p>'
    html = f"<div><progress value='12' max='12'></progress></div>{table}"
    return {"output_type": "display_data", "data": {"text/html": html.splitlines(keepends=True)}}


def test_a_notebooks_training_table(cli, save):
    header = ["Step", "Training Loss", "reward", "completions / mean_length", "rewards / match_format / mean"]
    fine_tuning = drawn(header[:2], [[step, 0.5] for step in STEPS])
    grpo = drawn(header, [[step, 0.0, reward(step), 80.0, 0.1] for step in STEPS])
    read = logged(save(notebook(fine_tuning, grpo)), "reward", "length", "components")
    assert read == [(step, reward(step), 80.0, {"match_format": 0.1}) for step in STEPS]
    assert "--run 'cell 3'" in cli("audit", save(notebook(grpo, fine_tuning, grpo))).err
    trial = drawn(header, [[step, 0.0, 0.9, 80.0, 0.1] for step in range(3)])
    assert logged(save(notebook(trial, grpo)), "reward", "gold") == WITHOUT_GOLD
    assert "has the loss, but no reward" in cli("audit", save(notebook(fine_tuning))).err


def test_what_a_notebooks_cells_printed(save):
    printed = {"output_type": "stream", "text": [f"{trl_row(step)}\n" for step in STEPS]}
    assert logged(save(notebook(printed)), "reward", "gold") == WITHOUT_GOLD


def write_events(folder, steps, suffix, **style):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder, filename_suffix=suffix) as writer:
        writer.add_text("config", "reward: 9")
        for step in steps:
            for tag, value in ({"train/reward": reward(step)} | with_gold(step, "validation/accuracy")).items():
                writer.add_scalar(tag, value, step, **style)
    return next(folder.glob(f"*{suffix}"))


def rounded(read):
    return [tuple(value and round(value, 4) for value in row) for row in read]


def test_tensorboards_files_of_a_run_that_restarted(tmp_path):
    write_events(tmp_path / "runs" / "one", range(1, 10), ".a")
    write_events(tmp_path / "runs" / "one", range(7, 13), ".b", new_style=True)
    assert rounded(logged(tmp_path, "reward", "gold")) == EXPECTED


def test_a_tensorboard_file_that_is_cut_off_or_damaged_says_so(tmp_path):
    file = write_events(tmp_path, range(1, 14), ".a")
    whole = file.read_bytes()
    for data in (whole[:-9], whole[:-6] + b"??" + whole[-4:], whole[:-49] + bytes(49)):
        file.write_bytes(data)
        assert RunReader(file).replay().result().skipped_rows == 1
        assert rounded(logged(file, "reward"))[:12] == [row[:2] for row in EXPECTED]


def test_a_rubrics_functions_are_components_and_its_other_metrics_are_not(save):
    others = {"metrics/num_turns": 3, "metrics/max_reward": 0.9}
    lines = [{"step": s, "reward/mean": reward(s), "metrics/overlap_reward": 0.1, **others} for s in STEPS]
    assert {tuple(parts) for _, parts in logged(save(lines), "components")} == {("overlap_reward",)}


def test_the_entropy_of_trls_ppo_is_that_of_a_token(save):
    row = {"objective/scores": 0.1, "objective/entropy": 23.0, "policy/entropy_avg": 0.3}
    assert logged(save([{"step": s, **row} for s in STEPS]), "entropy") == [(s, 0.3) for s in STEPS]
