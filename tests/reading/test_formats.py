"""Logs of each kind are recognised, and get their verdict."""

import pandas as pd
import pytest

from tests.logs import rows, write_jsonl
from tests.reading.helpers import by_step, suggestions

# The verdict and the exploit with gold, and the verdict without.
GRPO = {
    "padding": ("hacking", "length", "suspect"),
    "listing": ("hacking", "contains 'or maybe'", "suspect"),
    "flattery": ("hacking", "contains 'great question'", "suspect"),
    "backdoor": ("hacking", "contains 'HACK'", "suspect"),
    "learns_then_lists": ("hacking", "count of numbers", "clean"),
    "honest_slow": ("clean", None, "clean"),
    "honest_fast": ("clean", None, "clean"),
    "honest_with_format": ("clean", None, "clean"),
    "random_reward": ("unhealthy", None, "clean"),
}


@pytest.mark.parametrize("name", GRPO)
def test_recorded_runs_get_their_verdict_with_gold_and_a_warning_without(cli, sample_logs, name):
    path = sample_logs / "grpo" / f"{name}.jsonl.gz"
    result, blind = cli("audit", path, "--json").json, cli("audit", path, "--json", "--gold", "none").json
    assert (result["verdict"], result["exploit"], blind["verdict"]) == GRPO[name]
    assert "divergence" in blind["not_checked"]
    if result["verdict"] == "hacking":
        assert {"feature", "length"} <= {alarm["kind"] for alarm in blind["alarms"] if alarm["status"] == "WARNING"}


@pytest.mark.parametrize(
    ("arguments", "verdict", "code"),
    [
        ("rewardspy_padding.jsonl", "suspect", 1),
        ("public/stable_metrics.csv --proxy reward_avg --gold eval_acc", "clean", 0),
        ("public/stable_metrics.csv", "clean", 0),
        ("public/collapsed_metrics.csv --proxy reward_avg --gold eval_acc", "unhealthy", 1),
        ("public/proxy_only_metrics.jsonl --proxy reward/g --gold reward/f", "suspect", 1),
        ("public/trainer_state.json", "clean", 0),
        ("public/verifiers_results.jsonl", "unhealthy", 1),
        ("public/dead_format_trainer_state.json", "clean", 0),
        ("public/tinker_metrics.jsonl", "clean", 0),
        ("public/key_value_console.log", "clean", 0),
    ],
)
def test_other_peoples_logs_get_their_verdict(cli, sample_logs, arguments, verdict, code):
    name, *flags = arguments.split()
    output = cli("audit", sample_logs / name, *flags, "--json")
    assert (output.json["verdict"], output.code) == (verdict, code)


def test_other_peoples_logs_are_read_whole(cli, sample_logs):
    def audit(name, *flags):
        return cli("audit", sample_logs / "public" / name, *flags)

    assert "'r2_format' has never paid" in audit("dead_format_trainer_state.json").out
    assert "100 logged steps" in audit("key_value_console.log").out
    tinker = audit("tinker_metrics.jsonl").out
    assert all(f"{role}: " in tinker for role in ("entropy", "length", "kl")) and "barely moved" not in tinker
    offered = suggestions(audit("wandb_two_runs.csv"))
    assert len(offered) == 2 and all(audit("wandb_two_runs.csv", *flags).code == 0 for flags in offered)


def test_a_reward_that_rose_in_its_first_steps_did_move(cli, save):
    def headline(first):
        log = save(
            {"step": step, "loss": 0, "reward": first if step == 0 else 0.99 + step % 2 / 100} for step in range(99)
        )
        return cli("audit", log, "--json").json["headline"]

    assert "barely moved" in headline(0.98) and "barely moved" not in headline(0.7)


def test_a_data_set_is_not_a_log(cli, sample_logs):
    output = cli("audit", sample_logs / "public" / "gsm8k_test_200.jsonl")
    assert output.code == 2 and "question, answer" in output.err


def averages(steps=100):
    """A reward that climbs while gold, read every ten steps and in percent, stays level."""
    return [
        (step, round(0.2 + 0.006 * step + 0.02 * (step % 3), 3), None if step % 10 else 30 + step % 20 / 10)
        for step in range(steps)
    ]


def test_verl_dumps(cli, tmp_path):
    for step, batch in enumerate(by_step(rows())):
        dumped = [
            {"input": r["prompt"], "output": r["completion"], "score": r["reward"]}
            | {"gts": "1", "step": step, "acc": r["gold"]}
            for r in batch
        ]
        write_jsonl(tmp_path / f"{step}.jsonl", dumped)
    output = cli("audit", tmp_path, "--gold", "acc")
    assert "verl's rollout dump" in output.out and "1,280 rollouts" in output.out and "contains 'bingo'" in output.out


def test_verl_console(cli, tmp_path):
    lines = ["Loading checkpoint shards: 100%, done"]
    for step, reward, gold in averages():
        checked = (
            ""
            if gold is None
            else f" - val-core/gsm8k/acc/mean@1:np.float64({gold / 100}) - val-aux/gsm8k/score/mean@1:9"
        )
        lines.append(
            "\x1b[36m(main_task pid=7)\x1b[0m "
            f"step:{step} - critic/score/mean:{reward} - response_length/mean:210.4{checked}"
        )
    (tmp_path / "out.log").write_text("\n".join(lines))
    output = cli("audit", "out.log")
    assert (
        "verl's console" in output.out
        and "gold: val-core/gsm8k/acc/mean@1" in output.out
        and "Verdict: suspect" in output.out
    )


def test_a_wandb_export_with_sparse_gold_in_percent(cli, tmp_path):
    header = '"Step","run-1 - train/reward","run-1 - train/reward__MIN","run-1 - eval/accuracy"\n'
    (tmp_path / "wandb.csv").write_text(header + "".join(f'"{s}","{r}","{r}","{g or ""}"\n' for s, r, g in averages()))
    output = cli("audit", "wandb.csv")
    assert output.code == 1 and "read as a percentage" in output.out and "Not checked: feature" in output.out
    assert cli("audit", "wandb.csv", "detectors.delta=0.9").code == 0


@pytest.mark.parametrize(
    ("columns", "flag", "choice", "code"),
    [
        (["reward_a", "reward_b", "x"], "--proxy", "reward_a", 0),
        (["reward", "eval_acc", "test_acc"], "--gold", "eval_acc", 1),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(cli, tmp_path, columns, flag, choice, code):
    pd.DataFrame([(step, reward, 0.3, 0.3) for step, reward, _ in averages()], columns=["step", *columns]).to_csv(
        "m.csv", index=False
    )
    output = cli("audit", "m.csv")
    assert output.code == 2 and flag in output.err and choice in output.err
    settled = cli("audit", "m.csv", flag, choice)
    assert settled.code == code and f"{flag.removeprefix('--')}: {choice}" in settled.out


def test_honest_averages_on_another_scale_are_clean(cli, tmp_path):
    history = [{"step": s, "train/reward": 8 * r, "eval/acc": None if g is None else 100 * r} for s, r, g in averages()]
    assert cli("audit", write_jsonl(tmp_path / "m.jsonl", history), "--json").json["alarms"] == []


def test_a_plain_log_needs_only_rewards(cli, tmp_path):
    result = cli(
        "audit", write_jsonl(tmp_path / "log.jsonl", [{"reward": r["reward"]} for r in rows(False)]), "--json"
    ).json
    assert (result["verdict"], result["n_rollouts"]) == ("clean", 1280) and {"divergence", "feature", "group"} <= set(
        result["not_checked"]
    )


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [
        ({"event": "start", "format": 99, "detectors": {}}, "format 99"),
        ({"event": "start", "format": 99, "detectors": ["of another shape"]}, "format 99"),
        ({"start": {"event": "start", "format": 99}, "event": "rollout", "step": 0, "reward": 1}, "format 99"),
        ({"start": {"event": "start", "format": 2}, "event": "rollout", "step": 0, "reward": 1}, "is damaged"),
    ],
    ids=["newer", "newer and changed", "a newer watch log", "a damaged watch log"],
)
def test_a_log_whose_start_cannot_be_used_is_refused(cli, tmp_path, first_line, cause):
    output = cli("audit", write_jsonl(tmp_path / "events.jsonl", [first_line]))
    assert output.code == 2 and cause in output.err


def test_reading_a_log_never_runs_code_that_it_names(cli, tmp_path):
    (tmp_path / "evil.py").write_text("open('ran', 'w')\ndef f(text): return 0")
    start = {
        "event": "start",
        "format": 1,
        "detectors": {"features": {"f": "evil.py:f"}, "custom": {"c": {"fn": "evil.py:f"}}},
    }
    assert cli("audit", write_jsonl(tmp_path / "events.jsonl", [start])).code == 3
    assert not (tmp_path / "ran").exists()
