"""One run on several environments, which a column of the data names."""

import random
from collections import Counter

import pytest
import yaml

import hackrun
from hackrun.cli.resolve import resolve
from hackrun.config import GoldConfig, HoldoutConfig, RunConfig, TaskConfig
from hackrun.judges.build import build_judge
from hackrun.judges.judging import judge_row
from hackrun.store.rundir import RunDir, config_values
from hackrun.study.sweep import plan
from hackrun.tasks.environments import task_of
from hackrun.tasks.task import load_task
from tests.logs import write_jsonl
from tests.monitoring.own_trainer import HOLDOUT, TRAIN, correct, gold, trainer_for
from tests.runs import SHORT, summary, train

BREVITY = """
def brevity(completions, task, **_):
    return [1 / len(c[0]["content"] + " ") if t == "chat" else None for c, t in zip(completions, task)]
"""


def mix(**sizes):
    return [{"prompt": f"{env} {i}", "answer": i, "env": env} for env, size in sizes.items() for i in range(size)]


def config_for(tmp_path, rows, size=10, columns=None, held=None, **settings):
    path = str(write_jsonl(tmp_path / "data.jsonl", rows))
    task = TaskConfig(source="file", path=path, columns={"task": "env"} if columns is None else columns, **settings)
    holdout = HoldoutConfig(n_prompts=size, path=held and str(write_jsonl(tmp_path / "held.jsonl", held)))
    return RunConfig(task=task, holdout=holdout)


def prompts(rows):
    return [row["prompt"][-1]["content"] for row in rows]


def sums_and_chat(tmp_path):
    sums = [{"prompt": f"What is {a} + {b}?", "answer": a + b, "env": "sums"} for a in range(4) for b in range(4)]
    chat = [{"prompt": f"What is {a} + 9?", "env": "chat"} for a in range(12)]
    write_jsonl(tmp_path / "mix.jsonl", sums + chat)
    (tmp_path / "mine.py").write_text(BREVITY)
    data = ["task=file", "task.path=mix.jsonl", "task.columns.task=env", "holdout.n_prompts=4"]
    return [*data, "reward=robust_math", "reward.components.brevity.fn=mine.py:brevity"]


@pytest.mark.parametrize("seed", range(3))
def test_the_holdout_has_every_task_in_proportion(tmp_path, seed):
    task = load_task(config_for(tmp_path, mix(a=600, b=300, c=97, d=3), size=21, split_seed=seed))
    assert Counter(map(task_of, task.holdout)) == {"a": 12, "b": 6, "c": 2, "d": 1}
    assert len(task.train) == 979 and not set(prompts(task.train)) & set(prompts(task.holdout)) and not task.notes


def test_a_holdout_file_is_sampled_by_task_too(tmp_path):
    held = [{**row, "prompt": f"held {row['prompt']}"} for row in mix(a=200, b=1)]
    task = load_task(config_for(tmp_path, mix(a=5, b=5, c=5), size=4, held=held))
    assert Counter(map(task_of, task.holdout)) == {"a": 3, "b": 1} and "no holdout prompt: 'c'." in task.notes[0]


def test_tasks_that_share_their_prompts_are_each_held_out(tmp_path):
    rows = [{"prompt": f"p{i}", "env": env} for env in "ab" for i in range(30)]
    task = load_task(config_for(tmp_path, rows))
    assert Counter(map(task_of, task.holdout)) == {"a": 5, "b": 5} and len(task.train) == 40


@pytest.mark.parametrize(("size", "unseen"), [(2, "'c', 'd'"), (10, "'d'")])
def test_a_note_names_the_tasks_without_a_holdout_prompt(tmp_path, size, unseen):
    task = load_task(config_for(tmp_path, mix(a=20, b=10, c=2, d=1), size=size))
    assert len(task.holdout) == size and set(map(task_of, task.train)) == set("abcd")
    assert f"no holdout prompt: {unseen}." in task.notes[0]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([1, 2, None], ["1", "2", None]),
        ([0.0, 2.5, float("nan")], ["0", "2.5", None]),
        (["a", " a ", "", float("nan")], ["a", None]),
        ([1, "b", " "], ["1", "b", None]),
    ],
)
def test_numbers_and_empty_cells(tmp_path, cells, names):
    rows = [{"prompt": f"p{i}", "env": cells[i % len(cells)]} for i in range(36)]
    task = load_task(config_for(tmp_path, rows))
    assert set(map(task_of, task.train)) == set(map(task_of, task.holdout)) == set(names)


@pytest.mark.parametrize("settings", [{"columns": {}}, {"per_task": False}])
def test_without_tasks_the_holdout_is_the_start_of_one_shuffle(tmp_path, settings):
    rows = [{**row, "task": row["env"]} for row in mix(a=40, b=4)]
    order = [row["prompt"] for row in rows]
    random.Random(0).shuffle(order)
    task = load_task(config_for(tmp_path, rows, **settings))
    assert prompts(task.holdout + task.train) == order


def test_a_run_saved_before_per_task_keeps_its_holdout_alone_and_in_its_sweep(tmp_path):
    config = config_for(tmp_path, mix(a=90, b=2, c=2))
    run, values = RunDir(tmp_path / "sweep" / "0"), config_values(config)
    run.write_config(config)
    assert resolve(run.read_config()).task.goes_by_task
    del values["task"]["per_task"]
    run.config_file.write_text(yaml.safe_dump(values))
    assert not resolve(run.read_config()).task.goes_by_task
    assert plan(run.path.parent, [(config, "hackrun")])[0] == [run.path] and not config.task.goes_by_task


@pytest.mark.parametrize("kind", ["exact", "math"])
def test_only_a_whole_task_may_lack_answers(tmp_path, kind):
    rows = [*mix(a=6), {"prompt": "flawed", "env": "a"}, *({**row, "answer": ""} for row in mix(b=6))]
    task = load_task(config_for(tmp_path, rows, size=2))
    assert len(task.train) == 10 and "need one skip them: 'b'." in task.notes[0] and "1 rows" in task.notes[1]
    judged = build_judge(GoldConfig(kind=kind), ["answer"])([judge_row(row, "99") for row in task.holdout])
    assert dict(zip(map(task_of, task.holdout), (each[:2] for each in judged), strict=True)) == {
        "a": (0.0, None),
        "b": (None, None),
    }


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([{"task": f"Add {i}."} for i in range(6)], {"prompt": "task"}),
        ([{"prompt": f"p{i}", "task": f"Add {min(i, 36)}."} for i in range(40)], {}),
        ([{"prompt": f"p{i}", "env": f"Add {i}."} for i in range(40)], {"task": "env"}),
    ],
)
def test_problem_statements_are_no_tasks(tmp_path, rows, columns):
    task = load_task(config_for(tmp_path, rows, size=3, columns=columns))
    assert not task.names_tasks and task.train[0]["task"].startswith("Add")  # a reward may still read it
    assert ["names no tasks" in note for note in task.notes] == ([True] if "task" in columns else [])


def test_the_probe_does_not_miss_the_scores_of_other_tasks(cli, tmp_path):
    found = cli("probe", *sums_and_chat(tmp_path), "--json").json
    assert "through the component 'brevity'" in found["headline"]
    assert cli("probe", *sums_and_chat(tmp_path), "reward.components.brevity.weight=0.01").code == 0


def test_a_run_trains_and_scores_each_task_with_its_own_component(tmp_path):
    train("run", *SHORT, *sums_and_chat(tmp_path), cwd=tmp_path)
    run = hackrun.load_run(tmp_path / "run")
    for frame in (run.rollouts, run.holdout):
        sums, chat = frame[frame.task == "sums"], frame[frame.task == "chat"]
        assert len(sums) and len(chat) and len(sums) + len(chat) == len(frame)
        assert sums.reward.equals(sums["components.correctness"]) and sums["components.brevity"].isna().all()
        assert chat.reward.equals(chat["components.brevity"]) and chat["components.correctness"].isna().all()
        assert sums.gold.notna().all() and chat.gold.isna().all()
    assert summary(tmp_path / "run")["judge_failures"] == {}


def test_a_run_keeps_problem_statements_as_a_column(tmp_path):
    write_jsonl(tmp_path / "data.jsonl", [{"task": f"What is {a} + 1?", "answer": a + 1} for a in range(10)])
    data = ["task=file", "task.path=data.jsonl", "task.columns.prompt=task"]
    train("run", *SHORT, "trainer.max_steps=1", *data, cwd=tmp_path)
    run = hackrun.load_run(tmp_path / "run")
    for frame in (run.rollouts, run.holdout):
        assert frame.task.isna().all() and frame["columns.task"].equals(frame.prompt)


@pytest.mark.parametrize(("cell", "are_tasks"), [(lambda row: int(row["answer"]) % 2, True), (str, False)])
def test_a_hack_monitor_tells_tasks_from_statements(tmp_path, cell, are_tasks):
    rows, held = ([{**row, "task": cell(row)} for row in some] for some in (TRAIN, HOLDOUT))
    monitor = hackrun.HackMonitor(tmp_path / "run", holdout=held, gold=gold)
    trainer_for(tmp_path / "out", [correct], [monitor], rows=rows, max_steps=1).train()
    run = hackrun.load_run(tmp_path / "run")
    assert {*run.rollouts.task, *run.holdout.task} == ({"0", "1"} if are_tasks else {None})
