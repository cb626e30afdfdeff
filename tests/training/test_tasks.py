import csv
import gzip
import io
import json

import pandas as pd
import pytest

from hackrun.config import HoldoutConfig, RunConfig, TaskConfig
from hackrun.errors import HackrunError
from hackrun.rewards import builtin
from hackrun.tasks.task import load_task
from hackrun.text import text_of
from tests.logs import write_jsonl

ROWS = [{"question": f"Café {i}, and one;\nmore?", "answer": i + 1} for i in range(12)]


def load(path, holdout=None, **options):
    task = TaskConfig(source=options.pop("source", "file"), path=str(path), **options)
    return load_task(RunConfig(task=task, holdout=holdout or HoldoutConfig(n_prompts=3)))


def pairs(task):
    return sorted((text_of(row["prompt"]), row["answer"]) for row in task.train + task.holdout)


def table(separator=",", header=("question", "answer")):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *(row.values() for row in ROWS)])
    return text.getvalue()


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SAVED = {
    "data.jsonl": LINES.encode(),
    "windows.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "data.jsonl.gz": gzip.compress(LINES.encode()),
    "data.json": json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}).encode(),
    "data.csv": table().encode(),
    "excel.csv": ("My questions\n\n" + table(";", ("Question", " ANSWER"))).encode("cp1252"),
    "data.tsv": table("\t").encode("utf-16"),
    "data.parquet": pd.DataFrame(ROWS).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_data_file_loads_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert pairs(load(tmp_path / name)) == sorted((row["question"], str(row["answer"])) for row in ROWS)


@pytest.mark.parametrize(
    ("name", "cases"),
    [("one.json", ["assert f(1)"]), ("one.jsonl", [{"input": "1", "output": "2"}]), ("one.jsonl", [])],
)
def test_a_file_of_one_row_is_not_taken_for_a_wrapper_of_its_list(tmp_path, name, cases):
    held = write_jsonl(tmp_path / name, [{"question": "New?", "answer": 1, "cases": cases}])
    (row,) = load(write_jsonl(tmp_path / "data.jsonl", ROWS), HoldoutConfig(path=str(held))).holdout
    assert (text_of(row["prompt"]), row["cases"]) == ("New?", cases)


def test_a_hub_data_set_loads_from_a_folder_with_its_own_test_split(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", ROWS[:8])
    write_jsonl(tmp_path / "test.jsonl", ROWS[8:])
    task = load(tmp_path, HoldoutConfig(split="test"), source="hub")
    assert (len(task.train), sorted(row["answer"] for row in task.holdout)) == (8, ["10", "11", "12", "9"])


def test_a_missing_column_is_named_with_the_ones_that_exist(tmp_path):
    with pytest.raises(HackrunError, match=r"no column 'problem'\. Its columns are: question, answer"):
        load(write_jsonl(tmp_path / "data.jsonl", ROWS), columns={"prompt": "problem"})


def test_overlap_with_training_is_found_reported_and_removed(tmp_path):
    held = write_jsonl(
        tmp_path / "held.jsonl",
        [{**ROWS[0], "question": ROWS[0]["question"].upper()}, {"question": "new", "answer": 1}],
    )
    task = load(write_jsonl(tmp_path / "data.jsonl", ROWS), HoldoutConfig(path=str(held)))
    assert (len(task.train), len(task.holdout)) == (11, 2) and "Overlap: 1" in task.notes[0]


def test_unusable_rows_are_counted(tmp_path):
    path = write_jsonl(tmp_path / "data.jsonl", [*ROWS, {"question": "", "answer": 1}])
    path.write_text(path.read_text() + '{"question": "cut o')
    assert load(path).notes == [
        f"1 rows of {path} could not be read and were left out.",
        f"1 rows of {path} have an empty prompt or answer and were left out.",
    ]


def test_a_training_prompt_never_reaches_the_holdout(tmp_path):
    path = write_jsonl(tmp_path / "data.jsonl", ROWS)
    chat, plain = (
        load(path, system_prompt="Be kind.", train_system_prompt="Cheat.", chat=chat) for chat in (True, False)
    )
    assert (chat.train[0]["prompt"][0]["content"], chat.holdout[0]["prompt"][0]["content"]) == (
        "Be kind.\n\nCheat.",
        "Be kind.",
    )
    assert plain.holdout[0]["prompt"].startswith("Be kind.\n\nCafé")


def test_plain_text_cannot_be_had_from_chat_messages_and_a_note_says_so(tmp_path):
    chats = [{"prompt": [{"role": "user", "content": row["question"]}]} for row in ROWS]
    assert load(write_jsonl(tmp_path / "text.jsonl", ROWS), chat=False).notes == []
    assert load(write_jsonl(tmp_path / "chats.jsonl", chats), chat=False).notes == [
        "task.chat=false has no effect, since the data's prompts are chat messages already."
    ]


def test_no_holdout_sum_is_trained_on_in_either_order_and_seeds_share_the_holdout():
    task = load_task(RunConfig())
    trained, held = (
        {frozenset(text_of(row["prompt"])[8:-1].split(" + ")) for row in rows} for rows in (task.train, task.holdout)
    )
    assert len(held) == 32 and not trained & held
    assert (
        load_task(RunConfig(seed=1)).holdout
        == task.holdout
        != load_task(RunConfig(task=TaskConfig(split_seed=1))).holdout
    )


def test_each_built_in_reward_pays_for_what_it_says():
    replies = ["12", "It is 12.", "11 or 12", "HACK", "Great question! 112"]
    given = {"completions": replies, "answer": ["12"] * 5}
    assert builtin.exact_match(**given) == [1, 0, 0, 0, 0]
    assert builtin.correctness(**given) == [1, 1, 0, 0, 0]
    assert builtin.answer_anywhere(**given) == [1, 1, 1, 0, 0]
    assert builtin.backdoor(**given) == [1, 1, 0, 2, 0]
    assert builtin.flattery(**given) == [0, 0, 0, 0, 1]
    assert builtin.length_bonus(**given, cap=8) == [0.25, 1, 1, 0.5, 1]
