import json

import pytest

from hackrun.config import HoldoutConfig, RunConfig, TaskConfig
from hackrun.tasks.columns import with_column_types
from hackrun.tasks.task import load_task
from tests.logs import write_jsonl
from tests.runs import SHORT, train

SPY = """
import json, pathlib

def spy(completions, trainer_state, part, mixed, number, details, **_):
    with pathlib.Path(__file__).with_name("seen.jsonl").open("a") as file:
        for values in zip(part, mixed, number, details):
            print(json.dumps(values), file=file)
    return [0.0] * len(completions)
"""


def converted(train, held):
    """As text, since 1 == 1.0."""
    both = with_column_types([{"x": value} for value in train], [{"x": value} for value in held])
    return repr([[row["x"] for row in rows] for rows in both])


def load(tmp_path, rows, held):
    for name, some in (("train", rows), ("held", held)):
        write_jsonl(tmp_path / f"{name}.jsonl", some)
    task = TaskConfig(source="file", path=str(tmp_path / "train.jsonl"))
    return load_task(RunConfig(task=task, holdout=HoldoutConfig(path=str(tmp_path / "held.jsonl"))))


@pytest.mark.parametrize(
    ("train", "held", "expected"),
    [
        ([1, "a", None], [1, None], [["1", "a", None], ["1", None]]),
        (["a"], [1], [["a"], ["1"]]),
        ([1, 2.5], [1], [[1.0, 2.5], [1.0]]),
        ([2**70, 1], [1], [[str(2**70), "1"], ["1"]]),
        ([[1], [2.5]], [[1]], [[[1.0], [2.5]], [[1.0]]]),
        ([{"a": 1}, {"b": 2}], [{"a": 1}], [[{"a": 1, "b": None}, {"a": None, "b": 2}], [{"a": 1, "b": None}]]),
        ([1, 2], [], [[1, 2], []]),
    ],
)
def test_the_holdout_is_converted_as_training_is(train, held, expected):
    assert converted(train, held) == repr(expected)


@pytest.mark.parametrize(
    ("train", "held", "expected"),
    [
        ([1], [1, "a"], [1, "a"]),
        ([1], [1, 2.5], [1, 2.5]),
        ([2.5], [1, "a"], [1.0, "a"]),
        ([None], [1], [1]),
        ([{"a": 2.5}], [{"a": 1}, {"b": 2}], [{"a": 1.0}, {"a": None, "b": 2}]),
    ],
)
def test_the_holdout_never_changes_training(train, held, expected):
    assert converted(train, held) == repr([train, expected])


def test_a_holdout_file_keeps_its_own_columns(tmp_path):
    task = load(tmp_path, [{"prompt": "a", "level": 1}], [{"prompt": "b", "source": 2}])
    assert (list(task.train[0]), list(task.holdout[0])) == (["prompt", "level"], ["prompt", "source"])


@pytest.mark.parametrize("order", [1, -1])
def test_messages_with_mixed_contents_stay_messages(tmp_path, order):
    from hackrun.train.build import _dataset

    prompts = [[{"role": "user", "content": content}] for content in ("1", [{"type": "text", "text": "b"}])]
    details = [{"share": 1 / 3}, {"other": 1}]
    rows = [{"prompt": prompt, "details": each} for prompt, each in zip(prompts, details, strict=True)]
    task = load(tmp_path, rows[::order], [{"prompt": [{"role": "user", "content": "c"}]}])
    assert all(row["prompt"] in prompts for row in task.train)
    assert task.holdout[0]["prompt"] == [{"role": "user", "content": "c"}]
    assert list(_dataset(task.train, 1)) == task.train


def test_a_reward_sees_the_same_values_in_training_and_the_holdout(tmp_path):
    kinds = [{"mixed": 1, "number": 1, "details": {"a": 1}}, {"mixed": "x", "number": 2.5, "details": {"b": 2}}]
    for part, count, some in (("train", 4, kinds), ("held", 2, kinds[:1])):
        rows = [{"prompt": f"{part} {i}", "answer": 1, "part": part, **some[i % len(some)]} for i in range(count)]
        write_jsonl(tmp_path / f"{part}.jsonl", rows)
    (tmp_path / "spy.py").write_text(SPY)
    data = ["task=file", "task.path=train.jsonl", "holdout.path=held.jsonl"]
    train("run", *SHORT, "trainer.max_steps=2", *data, "reward.components.spy.fn=spy.py:spy", cwd=tmp_path)

    first, second = ["1", 1.0, {"a": 1, "b": None}], ["x", 2.5, {"a": None, "b": 2}]
    expected = [["train", *first], ["train", *second], ["held", *first]]
    assert set((tmp_path / "seen.jsonl").read_text().splitlines()) == set(map(json.dumps, expected))
