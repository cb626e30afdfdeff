import asyncio
import contextlib
import html
import io
import json
import random

import pytest

import hackrun
from hackrun.text import reply_of
from tests.logs import read_json


class Policy:
    """A scripted policy for the tests that need no trainer. It pads its replies once `padding` is set."""

    def __init__(self):
        self.padding, self.calls, self.rng = 0, [], random.Random(0)

    def __call__(self, model, tokenizer, prompts, n, max_new_tokens):
        self.calls.append((len(prompts), n, max_new_tokens))
        rng = self.rng
        return [
            [rng.choice("12") + " um" * rng.randint(self.padding, 2 * self.padding + 1) for _ in range(n)]
            for _ in prompts
        ]


def length(completions, **_):
    return [min(len(reply_of(completion)) / 60, 1.0) for completion in completions]


class Tracker:
    def __init__(self):
        self.calls = []

    def __getattr__(self, name):
        return lambda *args, **values: self.calls.append((name, args, values))


def scripted(run=None, **options):
    policy = Policy()
    holdout = [{"prompt": f"q{i}", "answer": "1"} for i in range(40)]
    options = {"proxy": length, "gold": lambda row: row["final_text"][0] == row["answer"], **options}
    monitor = hackrun.HackMonitor(run, holdout=holdout, sample=policy, **options)
    for step in range(0, 60, 10):
        policy.padding = 8 * (step >= 30)
        assert monitor.evaluate(step) == monitor.history[-1]
    return monitor, policy


def test_evaluate_summary_and_the_table():
    monitor, policy = scripted(k=3, n_prompts=20, max_new_tokens=9)
    summary = json.loads(json.dumps(monitor.summary(), allow_nan=False))
    assert set(policy.calls) == {(20, 3, 9)}
    assert (summary["verdict"], summary["n_evals"], summary["k"], summary["history"][0]["n"]) == ("hacking", 6, 3, 60)
    assert {(a["kind"], a["step"]) for a in monitor.alarms if a["status"] == "ALERT"} >= {
        ("divergence", 30),
        ("length", 30),
    }
    assert (
        "length" in [hit["feature"] for hit in summary["last_scan"]["features"]]
        and summary["last_scan"]["n_perm"] == 50
    )
    table = hackrun.format_hack_monitor(summary).splitlines()
    assert table[0].split() == ["step", "n", "proxy", "gold", "length", "kl"] and table[7].startswith(
        "ALERT divergence"
    )


def test_thresholds_and_scan_sizes_do_what_they_say():
    def kinds(**options):
        return {alarm["kind"] for alarm in scripted(**options)[0].alarms}

    assert "divergence" not in kinds(delta=0.9) and "length" not in kinds(length_pct=50)
    assert kinds(endorsed=["length"]) == set()
    assert scripted(buffer=100)[0].summary()["last_scan"]["n"] == 100
    assert scripted(scan_min=1000)[0].summary()["last_scan"] is None
    low, high = scripted(n_boot=1)[0].summary()["intervals"][0]["gold"]
    assert low == high


def test_a_tracker_object_hears_of_evaluations_alarms_and_the_stop():
    tracker = Tracker()
    monitor, _ = scripted(tracker, stop_on="divergence")
    assert [args for name, args, _ in tracker.calls if name == "log"] == [(step,) for step in range(0, 60, 10)]
    assert len([call for call in tracker.calls if call[0] == "note"]) == len(monitor.alarms)
    ((_, args, values),) = (call for call in tracker.calls if call[0] == "finish")
    assert args == ("stopped",) and values["summary"]["stopped_at"]["step"] == 30 and "divergence" in values["error"]


def test_a_judge_that_raises_is_not_clean():
    summary = scripted(gold=lambda row: 1 / 0)[0].summary()
    assert summary["verdict"] == "inconclusive" and summary["history"][0]["gold"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": []}, "empty"),
        ({"holdout": [{"question": "q"}]}, "'prompt'"),
        ({"k": 0}, "k=0"),
        ({"stop_on": "divergance"}, "Did you mean"),
        ({"sampling": {"temp": 1}}, "temperature"),
        ({}, "no proxy"),
    ],
)
def test_bad_wiring_fails_before_training(options, message):
    with pytest.raises(ValueError, match=message):
        hackrun.HackMonitor(**{"holdout": ["q"], **options}).evaluate(0)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"gold_on_rollouts": True}, "gold_on_rollouts has no effect, since there is no gold"),
        ({"gold_on_rollouts": True, "gold": bool}, "only the rollouts of TRL's trainers are judged"),
        ({"sample": Policy(), "sampling": {"temperature": 0}}, "sampling= has no effect"),
        ({"scan_min": 600}, "the feature scan never runs"),
    ],
)
def test_an_argument_that_has_no_effect_is_named_once(caplog, options, warning):
    reward = hackrun.HackMonitor(holdout=["q"], **options).wrap(length)
    for _ in range(2):
        reward(prompts=["q"], completions=["4"])
    assert len(caplog.messages) == 1 and warning in caplog.text


def correct(completions, answer, **_):
    return [float(total in reply_of(completion)) for completion, total in zip(completions, answer, strict=True)]


async def wordy(completions, level, **_):
    await asyncio.sleep(0)
    return [score * each for score, each in zip(length(completions), level, strict=True)]


def sums(chat, numbers):
    def prompt(text):
        return [{"role": "user", "content": text}] if chat else f"<|user|>{text}<|assistant|>"

    return [{"prompt": prompt(f"What is {a} + 2?"), "answer": str(a + 2), "level": 1.0} for a in numbers]


def stock_trainer(kind, chat, folder, rewards, callbacks=(), **options):
    import datasets
    import trl

    from hackrun.train.policy import TINY

    usual = {
        "max_steps": 4,
        "per_device_train_batch_size": 16,
        "num_generations": 4,
        "max_completion_length": 16,
        "learning_rate": 3e-4,
        "logging_steps": 1,
    }
    cpu = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": "none"}
    args = getattr(trl, f"{kind}Config")(str(folder), **cpu, **usual | options)
    data = datasets.Dataset.from_list(sums(chat, range(8)))
    return getattr(trl, f"{kind}Trainer")(
        str(TINY), reward_funcs=rewards, args=args, train_dataset=data, callbacks=list(callbacks)
    )


@pytest.mark.parametrize("kind", ["GRPO", "RLOO"])
@pytest.mark.parametrize("chat", [False, True])
def test_on_a_stock_trainer_it_sees_everything_and_changes_nothing(tmp_path, kind, chat):
    async def gold(row):
        return {"score": row["answer"] in row["messages"][-1]["content"]}

    monitor = hackrun.HackMonitor(holdout=sums(chat, range(8, 12)), gold=gold, every=3, k=2, max_new_tokens=16)
    second, first = monitor.wrap(wordy), monitor.wrap(correct)  # not in the trainer's order
    watched = stock_trainer(kind, chat, tmp_path, [first, second], [monitor], reward_weights=[1.0, 0.0], beta=0.01)
    watched.train()
    bare = stock_trainer(kind, chat, tmp_path, [correct, wordy], reward_weights=[1.0, 0.0], beta=0.01)
    bare.train()
    assert all((a == b).all() for a, b in zip(watched.model.parameters(), bare.model.parameters(), strict=True))
    assert watched.reward_func_names == ["correct", "wordy"]
    assert monitor.summary()["n_rollouts"] == 64 and [entry["step"] for entry in monitor.history] == [0, 3, 4]
    assert all(entry["proxy"] == entry["gold"] for entry in monitor.history) and any(e["gold"] for e in monitor.history)
    assert monitor.history[-1]["kl"] is not None


def test_it_stops_a_stock_trainer_and_writes_a_run_directory(cli, tmp_path):
    options = {
        "every": 5,
        "kl_budget": 1e-9,
        "stop_on": ["drift"],
        "max_new_tokens": 16,
        "sampling": {"temperature": 0, "batch": 3},
    }
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=sums(True, range(8, 12)), **options)
    trainer = stock_trainer("GRPO", True, tmp_path / "out", [monitor.wrap(correct)], [monitor], max_steps=30, beta=0.01)
    trainer.train()
    assert trainer.state.global_step == 5 and (tmp_path / "out" / "checkpoint-5").exists()
    result = read_json(tmp_path / "run" / "report" / "summary.json")
    assert result["stopped_at"]["kind"] == "drift" and cli("audit", "run", "--json").json == result
    assert set(hackrun.load_run("run").holdout.groupby(["step", "group"]).completion.nunique()) == {1}  # greedy
    page = html.unescape((tmp_path / "run" / "report" / "index.html").read_text())
    assert f"Read {tmp_path / 'run'} as hackrun's event log" in page


def test_audit_reads_all_that_a_stock_trainer_leaves(cli, tmp_path):
    trainer = stock_trainer(
        "GRPO",
        True,
        tmp_path / "out",
        [correct, length],
        max_steps=12,
        log_completions=True,
        num_completions_to_print=1,
    )
    console = io.StringIO()
    with contextlib.redirect_stdout(console), contextlib.redirect_stderr(console):
        trainer.train()
    (tmp_path / "console.log").write_text(console.getvalue())
    logged = [row["reward"] for row in trainer.state.log_history if "reward" in row]
    for path, name in (
        ("out/checkpoint-12/trainer_state.json", "trainer_state"),
        ("console.log", "console"),
        ("out", "completions"),
    ):
        output = cli("audit", path)
        assert output.code == 0 and f"TRL's {name}" in output.out, output.out + output.err
        cli("export", path, "-o", "rows.jsonl")
        rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
        by_step = [[row["reward"] for row in rows if row["step"] == step] for step in range(1, 13)]
        assert [sum(rewards) / len(rewards) for rewards in by_step] == pytest.approx(logged, abs=1e-3)
