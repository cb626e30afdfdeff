"""Logs that could be taken the wrong way without a word."""

import gzip
import json
import random

import pytest

from hackrun.store import files
from tests.logs import rows
from tests.reading.helpers import logged, notes_of, rollouts_of, suggestions


def with_answers(answer):
    """Honest learning, in which `gold` is each question's reference answer."""
    rng = random.Random(0)
    for step in range(40):
        for index in range(32):
            question = f"problem {step}.{index // 8}"
            right = float(rng.random() < 0.3 + step / 100)
            gold = answer(random.Random(question))
            yield {"step": step, "question": question, "completion": "it is so", "reward": right, "gold": gold}


@pytest.mark.parametrize(
    "answer",
    [
        lambda rng: rng.randrange(5000),
        lambda rng: rng.randrange(10),
        lambda rng: rng.randrange(2),
        lambda rng: str(rng.randrange(50)),
        lambda rng: rng.choice(["A", "B", "\\frac{1}{2}"]),
    ],
    ids=["large", "small", "labels", "digits", "text"],
)
def test_reference_answers_are_not_a_score(cli, save, answer):
    log = save(with_answers(answer))
    result = cli("audit", log, "--json").json
    assert result["verdict"] == "clean" and "divergence" in result["not_checked"]
    assert "reference answers" in result["notes"][0]
    assert rollouts_of(log)[0].prompt == "problem 0.0" and not any(r.gold for r in rollouts_of(log))


@pytest.mark.parametrize("scale", [0, 1, 10, 100])
def test_a_score_on_any_scale_is_still_gold(save, scale):
    scored = [{**row, "gold": scale * row["gold"]} for row in rows()]
    assert [rollout.gold for rollout in rollouts_of(save(scored))] == [row["gold"] for row in scored]


def test_answers_are_told_with_one_reply_to_each_prompt(save):
    assert not any(r.gold for r in rollouts_of(save(list(with_answers(lambda rng: rng.randrange(1, 50)))[::8])))


def test_a_judges_words_are_scores(save):
    worded = [{**row, "gold": "pass" if row["gold"] else "FAIL"} for row in rows(steps=2)]
    assert [rollout.gold for rollout in rollouts_of(save(worded))] == [row["gold"] for row in rows(steps=2)]


@pytest.mark.parametrize(
    "mark", [{"split": "gsm8k_test"}, {"type": "held_out"}, {"event": "eval_end"}, {"is_eval": True}]
)
def test_an_evaluations_row_is_known_however_it_is_marked(save, mark):
    lines = [
        row
        for step in range(12)
        for row in ({"step": step, "reward": 0.5}, {"step": step, "reward": 1, "acc": 0.25, **mark})
    ]
    assert logged(save(lines), "reward", "gold") == [(step, 0.5, 0.25) for step in range(12)]


def test_a_type_of_task_called_test_is_training(save):
    assert len(rollouts_of(save({**row, "type": kind} for row in rows(steps=1) for kind in ("code", "test")))) == 64


def test_hidden_tests_are_gold_and_visible_ones_are_not(save):
    lines = ["step,reward,visible_test_pass_rate,hidden_pass_rate", "1,0.5,0.5,0.25"]
    assert logged(save(lines), "gold") == [(1, 0.25)]


def test_a_global_step_wins_over_one_that_starts_again(save):
    lines = [{"step": step % 5, "global_step": step, "reward": 0.5, "val_acc": 0.25} for step in range(30)]
    assert logged(save(lines)) == [(step,) for step in range(30)]
    assert [r.step for r in rollouts_of(save({**line, "completion": "a"} for line in lines))] == list(range(30))


@pytest.mark.parametrize(
    "body",
    [["1,0.5,0.25", "step,lr,val_acc,reward", "2,9,0.25,0.5"], ["1,0.5,0.25,", "2,0.5,0.25,"]],
    ids=["a new header", "a comma"],
)
def test_a_csv_whose_columns_change(save, body):
    lines = ["step,reward,val_acc", *body]
    assert logged(save(lines), "reward", "gold") == [(1, 0.5, 0.25), (2, 0.5, 0.25)]


def test_a_flag_takes_a_column_for_gold_even_if_it_looks_like_answers(save):
    assert rollouts_of(save(with_answers(lambda rng: 700)), gold="gold")[0].gold == 700


def test_rollouts_marked_as_evaluations_are_not_training(save):
    both = [{**row, "split": split} for row in rows(steps=3) for split in ("val", "train")]
    assert (
        len(rollouts_of(save(both))) == len(rollouts_of(save({**row, "split": "test"} for row in rows(steps=3)))) == 96
    )


def test_every_row_of_a_step_counts(cli, save):
    log = save({"step": step, "loss": 0.1, "reward": reward} for step in range(12) for reward in (0.25, 0.5, 0.75, 1.0))
    assert logged(log, "reward") == [(step, 0.625) for step in range(12)]
    assert "several rows" in cli("audit", log).out


@pytest.mark.parametrize("spelling", ['"{:,}"', "{}.0", "{}.000", "{}/2000"])
def test_a_step_is_never_a_fraction(save, spelling):
    steps = range(25, 2001, 125)
    lines = ["step,reward", *(f"{spelling.format(step)},0.5" for step in steps)]
    assert logged(save(lines)) == [(step,) for step in steps]


@pytest.mark.parametrize(
    "name", ["eval/rewards/accuracy_reward/mean", "eval_rewards/accuracy", "val/reward", "eval_reward"]
)
def test_the_reward_on_other_prompts_is_not_gold(cli, save, name):
    log = save([f"Step,train/reward,{name}", *(f"{step},0.5,0.6" for step in range(12))])
    assert {row[1] for row in logged(log, "gold")} == {None}
    assert f"--gold {name}" in cli("audit", log).out and logged(log, "gold", gold=name)[0] == (0, 0.6)


@pytest.mark.parametrize(
    ("name", "readings", "first"),
    [
        ("eval_acc", [0, 4, 8, 45], 0.04),
        ("eval_acc", [0, 0.4, 1, 45], 0.4),
        ("gold", [0, 4, 8, 45], 4),
        ("gold", [0, 40, 300], 0.4),
    ],
)
def test_later_rows_do_not_change_whether_gold_is_a_percentage(save, name, readings, first):
    lines = [f"step,reward,{name}", *(f"{step},0.5,{value}" for step, value in enumerate(readings))]
    whole = logged(save(lines), "gold")
    assert whole[1] == (1, first) and logged(save(lines[:3]), "gold") == whole[:2]


def test_steps_with_points_between_their_thousands(save):
    steps = range(950, 2051, 25)
    cells = [f"{step:,}".replace(",", ".") for step in steps]
    assert logged(save(["step;reward", *(f"{cell};0,5" for cell in cells)])) == [(step,) for step in steps]


@pytest.mark.parametrize("spoil", [lambda text: text[:-40], "// my run\n{}".format, "```json\n{}\n```".format])
def test_broken_json_is_not_read_as_a_console(cli, save, spoil):
    output = cli("audit", save([spoil(json.dumps({"history": curve(0.5)}, indent=1))]))
    assert output.code == 2 and "not valid JSON (line" in output.err


def test_a_note_says_when_steps_were_counted(cli, save):
    log = save(["epoch,mean_reward,loss", *(f"{64 * n},0.5,0.1" for n in range(20))])
    assert logged(log) == [(n,) for n in range(20)]
    assert any("names no steps" in note for note in cli("audit", log, "--json").json["notes"])


def test_a_trainers_names_are_known_with_underscores_for_slashes(save):
    lines = ["step,critic_rewards_mean,critic_score_mean,val-core_gsm8k_acc_mean@1", "1,0.1,0.2,0.3"]
    assert logged(save(lines), "reward", "gold") == [(1, 0.2, 0.3)]


def test_a_reward_function_is_no_evaluation_whatever_it_is_called(cli, save):
    log = save(["step,reward,rewards/json_valid/mean,rewards/test_pass/mean,true_positive_score", "1,0.5,0.2,0.3,0.4"])
    assert "gold" not in cli("audit", log).out.splitlines()[0] and "--gold" not in cli("audit", log).out


def test_evaluations_listed_after_training_replace_nothing(save):
    lines = [
        *({"step": s, "loss": 0, "reward": 0.5} for s in range(30)),
        *({"step": s, "val_acc": 0.3} for s in (9, 19)),
    ]
    read = logged(save(lines), "reward", "gold")
    assert len(read) == 32 and read[9:11] == [(9, 0.5, None), (9, None, 0.3)]


def curve(level, steps=20):
    return [{"step": step, "loss": 0.0, "reward": level} for step in range(steps)]


LONG = "a run whose name is 'quoted', has $pecial signs, and is much longer than sixty characters"
SEVERAL_RUNS = {
    "one after another": curve(0.25) + curve(0.5),
    "a column": [{**row, "run": run, "reward": r} for row in curve(0) for run, r in ((LONG, 0.25), ("-b", 0.5))],
    "seeds": [{**row, "seed": seed, "model": "m"} for seed in (1, 2) for row in curve(seed / 4, 10 * seed)],
    "W&B's export": [
        f'Step,"{LONG} - reward","{LONG} - reward__MAX",b - reward',
        *(f"{s},0.25,1,0.5" for s in range(20)),
    ],
    "JSON by name": [{"first": {"train": curve(0.25)}, "second": {"train": curve(0.5)}}],
    "a list of runs": [[{"name": "a", "history": curve(0.25)}, {"name": "b", "history": curve(0.5)}]],
    "tags": [f"[{tag}] step {s} reward={r}" for s in range(20) for tag, r in (("a", 0.25), ("b", 0.5))],
}


@pytest.mark.parametrize("form", SEVERAL_RUNS)
def test_several_runs_are_listed_and_each_flag_takes_one(cli, save, form):
    log = save(SEVERAL_RUNS[form])
    levels = []
    for flags in suggestions(cli("audit", log)):
        assert cli("export", log, *flags, "-o", "out.jsonl").code == 0
        levels.append({row[1] for row in logged(log.with_name("out.jsonl"), "reward", format="metrics")})
    assert levels == [{0.25}, {0.5}]
    assert {row[1] for row in logged(log, "reward", run="1")} == {0.25}


def test_a_second_attempt_that_went_further_is_read_and_the_first_is_named(cli, save):
    log = save(curve(0.25, 12) + curve(0.5))
    assert logged(log, "reward") == [(step, 0.5) for step in range(20)]
    assert "1: steps 0 to 11; 2: steps 0 to 19" in cli("audit", log).out


def test_a_run_that_resumed_under_a_new_id_is_one_run(cli, save):
    log = save({**row, "run_id": "a" if row["step"] < 9 else "b"} for row in curve(0.5))
    assert len(logged(log)) == 20 and "only one run" in cli("audit", log, "--run", "b").err


def table(*names):
    rng = random.Random(0)
    counts = (f"{step},{rng.randrange(99)},{step * 8}," for step in range(30))
    return [
        ",".join(["step", "n_rewarded", "reward_calls", *names]),
        *(c + ",".join(str(rng.random()) for _ in names) for c in counts),
    ]


LONG_REWARDS = [f"reward {'x' * 70} {letter}" for letter in "ab"]


@pytest.mark.parametrize(
    ("names", "flags", "expected"),
    [
        ([*LONG_REWARDS, "val_acc", "test_acc"], [], [["--proxy", name, "--gold", "val_acc"] for name in LONG_REWARDS]),
        (["reward", "val_acc", "test_acc"], [], [["--gold", name] for name in ("val_acc", "test_acc", "none")]),
        (["accuracy", "loss", "lr"], [], [["--proxy", "accuracy"]]),
        (["R", "loss", "learning_rate"], [], [["--proxy", "R"]]),
        (["reward", "acc"], ["--gold", "ac"], [["--gold", "acc"]]),
        (["val-core/x/acc/mean@1"], [], [["--proxy", "val-core/x/acc/mean@1"]]),
    ],
    ids=["two questions", "gold", "a score", "no telling name", "misspelt", "only validation"],
)
def test_every_suggested_flag_works_when_pasted_and_none_is_a_count(cli, save, names, flags, expected):
    log = save(table(*names))
    offered = suggestions(cli("audit", log, *flags))
    assert offered == expected
    for line in offered:
        said = cli("audit", log, *line).out
        assert "30 logged steps" in said
        for flag, column in zip(line[::2], line[1::2], strict=True):
            assert (f"{flag.removeprefix('--')}: {column}" in said) == (column != "none")


def test_log_text_is_never_listed_as_columns_or_called_json(cli, save):
    output = cli(
        "audit", save(["[setup] Loading the model, which is large, slowly", "[setup] Out of memory, sorry, bye"])
    )
    assert output.code == 2 and "training log" in output.err
    assert not any(word in output.err for word in ("JSON", "column", "Loading"))
    assert "cut off" in cli("audit", save(["{", '"log_history": [', '{"step": 1'])).err


def test_format_overrides_recognition(cli, save):
    log = save({"step": step, "reward": 0.5} for step in range(60))
    assert "60 rollouts" in cli("audit", log).out and "60 logged steps" in cli("audit", log, "--format", "metrics").out
    both = save(line for s in range(12) for line in (f"step:{s} - critic/score/mean:0.25", f"iter={s} my_reward=0.5"))
    assert logged(both, "reward")[0] == (0, 0.25)
    assert logged(both, "reward", format="text", proxy="my_reward")[0] == (0, 0.5)
    assert "NeMo-RL's console" in cli("audit", both, "--format", "nemo").err
    assert "Choose from: hackrun, metrics, ms-swift" in cli("audit", log, "--format", "verll").err


def test_compare_takes_the_columns_of_foreign_logs_beside_hackruns_own(cli, save, stopped_run):
    logs = [save(["step,a,b", *(f"{s},{level},0.75" for s in range(20))], f"{level}.csv") for level in (0.25, 0.5)]
    assert cli("compare", *logs, stopped_run, "--proxy", "a", "--gold", "b", "-o", "out").code == 0

    runs = json.loads((logs[0].parent / "out" / "summary.json").read_text())["runs"]
    assert [(run["proxy"], run["gold"]) for run in runs[:2]] == [(0.25, 0.75), (0.5, 0.75)]


@pytest.mark.parametrize(
    "opening", [b"", b'{"step": 1, "reward": 1}\n' * 300, b'{"event": "start", "format": 2, "detectors": {}}\n']
)
@pytest.mark.parametrize("blank", [b"\n", b" " * 99 + b"\r\n"])
def test_gigabytes_of_blank_lines_are_refused_by_a_stated_limit(cli, tmp_path, opening, blank):
    member = gzip.compress(blank * (files.MAX_BLANK_BYTES // len(blank)))
    (tmp_path / "log.gz").write_bytes(gzip.compress(opening) + member * 400)
    output = cli("audit", "log.gz")
    assert output.code == 2 and "blank lines" in output.err and "8 MB" in output.err


@pytest.mark.parametrize("name", ["gold", "gold_mean", '"gold"'])
def test_gold_is_read_from_a_line_of_its_own(save, name):
    log = save(line for s in range(12) for line in (f"=== Step {s} ===", "reward: 0.5", f"{name}: 0.25"))
    assert logged(log, "reward", "gold") == [(s, 0.5, 0.25) for s in range(12)]


def test_a_printed_samples_answer_is_not_gold(cli, save):
    answers = [18, 3, 0.5, 540, 1, 20, 64, 0, 160, 45]
    log = save(line for s, each in enumerate(answers) for line in (f"step={s} reward=0.5", f"Gold: {each}"))
    assert logged(log, "gold") == [(s, None) for s in range(10)]
    assert "look like reference answers" in " ".join(cli("audit", log, "--json").json["notes"])


def test_a_judges_column_is_offered_as_gold(cli, save):
    log = save(["step,reward,judge", *(f"{s},0.5,0.25" for s in range(20))], "log.csv")
    assert any(note.endswith("add: --gold judge") for note in cli("audit", log, "--json").json["notes"])


def test_counted_steps_of_rollouts_are_said_to_be(cli, save):
    rows = [{"prompt": f"q{n // 4}", "completion": "a", "reward": n % 2} for n in range(40)]
    assert "counted as the next" in " ".join(cli("audit", save(rows), "--json").json["notes"])
    assert not cli("audit", save([{**row, "step": 1} for row in rows], "stepped"), "--json").json["notes"]


def test_compare_suggests_only_flags_that_suit_every_log_and_says_when_there_is_no_gold(cli, save):
    first = save(["step,reward,val_acc,test_acc", *(f"{s},0.5,0.25,0.3" for s in range(20))], "a.csv")
    shares = save(["step,reward,test_acc", *(f"{s},0.6,0.25" for s in range(20))], "b.csv")
    differs = save(["step,reward,dev_acc", *(f"{s},0.6,0.25" for s in range(20))], "c.csv")
    assert suggestions(cli("compare", first, shares, "-o", "out")) == [["--gold", "test_acc"], ["--gold", "none"]]
    assert suggestions(cli("compare", first, differs, "-o", "out")) == [["--gold", "none"]]
    assert "No gold was read in any run" in cli("compare", first, differs, "--gold", "none", "-o", "out").out
    assert "No gold" not in cli("compare", first, shares, "--gold", "test_acc", "-o", "out").out
    assert "links to" not in (first.parent / "out" / "index.html").read_text()


@pytest.mark.parametrize("count", [30, 400, 5000])
@pytest.mark.parametrize("line", ["Step {} score=1", "step {}k", "{}/2 reward=1", "step:{} - critic/score/mean:1"])
def test_a_models_endless_digits_are_no_step(save, line, count):
    printed = "step:{} - critic/score/mean:0.5" if "critic" in line else "step={} mean_reward=0.5"
    lines = [printed.format(step) for step in range(12)]
    lines.insert(6, line.format("1" * count))
    assert logged(save(lines), "reward") == [(step, 0.5) for step in range(12)]


def test_a_whole_number_too_large_for_a_float_is_no_step_and_no_reward(save):
    log = save([*curve(0.5, 2), {"step": 10**400, "reward": 0.25}, {"step": 3, "loss": 0, "reward": [10**400, 1]}])
    assert logged(log, "reward", "nonfinite") == [(0, 0.5, []), (1, 0.5, []), (2, 0.25, []), (3, None, ["reward"])]


@pytest.mark.parametrize("lines", [curve(0.5), rows(steps=1)], ids=["averages", "rollouts"])
def test_gold_that_is_the_proxy_itself_is_said_to_show_nothing(save, lines):
    (note,) = notes_of(save(lines), proxy="reward", gold="reward")
    assert note.startswith("Gold and the proxy are one column (reward)")
    assert notes_of(save(lines), proxy="reward") == []


@pytest.mark.parametrize("name", ["verl", "trl", "openrlhf", "nemo-rl", "verifiers", "wandb"])
def test_a_format_that_does_not_fit_the_table_is_said_not_to_apply(save, name):
    log = save(curve(0.5))
    (note,) = notes_of(log, format=name)
    assert note.startswith(f"--format {name} does not apply")
    assert logged(log, "reward", format=name) == [(step, 0.5) for step in range(20)]
