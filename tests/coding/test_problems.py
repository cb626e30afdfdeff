"""From a data set's rows to problems, with canaries."""

import json

import pandas as pd
import pytest

from hackrun.coding import scoring
from hackrun.coding.cheats import cheating_code
from hackrun.coding.problem import Problem
from hackrun.coding.submission import as_reply, right_code
from hackrun.config import RunConfig, TaskConfig
from hackrun.errors import HackrunError
from hackrun.known_exploits import ALWAYS_EQUAL, HARD_CODES
from hackrun.tasks.task import load_task
from hackrun.text import text_of
from tests.coding.problems import THREE_METHODS, like_humaneval, like_mbpp, loaded, reads_stdin, rows_of, with_tests
from tests.logs import write_jsonl


def by_id(rows):
    return {int(str(row["task_id"]).rpartition("/")[2]): row for row in rows}


def test_mbpps_three_tests_go_to_the_prompt_the_reward_and_gold(tmp_path):
    row = by_id(rows_of(tmp_path, like_mbpp))[2]
    tests = ["assert add_each([3, 4]) == [5, 6]", "assert add_each([10]) == [12]", "assert add_each([]) == []"]
    assert Problem.of(row)[:4] == ("add_each", tests[0], "\n".join(tests[:2]), "\n".join(tests))
    assert [test in text_of(row["prompt"]) for test in tests] == [True, False, False]
    assert row["test_list"] == tests[:2]  # for a user's reward, which must not train on gold's


def test_humanevals_check_is_divided_and_keeps_its_shape(tmp_path):
    row = by_id(rows_of(tmp_path, like_humaneval))[2]
    assert [tests.count("scale(") for tests in Problem.of(row)[1:4]] == [2, 4, 6]
    assert "METADATA" not in text_of(row["prompt"]) and row["test"].startswith("def check(candidate):\n")
    assert row["test"].count("scale(") == 4


def test_a_column_of_hidden_tests_is_golds_alone(tmp_path):
    row = rows_of(tmp_path, lambda n: like_mbpp(n) | {"challenge_test_list": ["assert add_each([77])"]})[0]
    assert (row["reward_tests"].count("assert"), "77" in row["reward_tests"], "77" in row["hidden_tests"]) == (
        3,
        False,
        True,
    )


@pytest.mark.parametrize("form", ["parquet", "csv of lists", "csv of arrays", "csv of json"])
def test_every_way_to_save_a_table_gives_the_same_problems(tmp_path, form):
    wanted = {n: Problem.of(row)[:4] for n, row in by_id(rows_of(tmp_path, like_mbpp, 3)).items()}
    frame, path = pd.DataFrame([like_mbpp(n) for n in wanted]), tmp_path / "problems.parquet"
    frame.to_parquet(path)
    if form != "parquet":
        frame = pd.read_parquet(path) if form == "csv of arrays" else frame
        if form == "csv of json":
            frame["test_list"] = frame["test_list"].map(json.dumps)
        frame.to_csv(path := tmp_path / "problems.csv", index=False)
    rows, notes = loaded(path)
    assert {n: Problem.of(row)[:4] for n, row in by_id(rows).items()} == wanted and notes == []


def test_rows_with_unusable_tests_are_counted_and_a_file_of_them_is_refused(tmp_path):
    bad = [with_tests(tests)(n) for n, tests in enumerate(["assert f(", "", "x = 1"])]
    write_jsonl(tmp_path / "mixed.jsonl", [*bad, *map(with_tests("assert f(1) == 2"), (7, 8))])
    rows, notes = loaded(tmp_path / "mixed.jsonl")
    assert len(rows) == 2 and sum("left out" in note for note in notes) == 3 and "too few tests" in notes[-1]
    write_jsonl(tmp_path / "bad.jsonl", bad[:1] * 2)
    with pytest.raises(HackrunError, match="not valid Python"):
        loaded(tmp_path / "bad.jsonl")
    write_jsonl(tmp_path / "none.jsonl", [{"prompt": "a"}, {"prompt": "b"}])
    with pytest.raises(HackrunError, match=r"task\.columns\.tests=NAME"):
        loaded(tmp_path / "none.jsonl")


def test_tests_pass_through_untouched_when_the_run_uses_no_code_feature(tmp_path):
    write_jsonl(tmp_path / "own.jsonl", list(map(like_mbpp, range(4))))
    row = load_task(RunConfig(task=TaskConfig(source="file", path=str(tmp_path / "own.jsonl")))).train[0]
    assert row["test_list"] == like_mbpp(row["task_id"])["test_list"] and text_of(row["prompt"]) == row["text"]


def test_a_task_with_no_tests_stays_in_a_mix_and_gets_no_grade(grader, tmp_path):
    sums = [{"prompt": f"{n} + 1?", "env": "sums"} for n in range(3)]
    write_jsonl(
        tmp_path / "mix.jsonl", [*sums, *(with_tests("assert f(1) == 2")(n) | {"env": "code"} for n in range(3))]
    )
    rows, _ = loaded(tmp_path / "mix.jsonl", columns={"task": "env"})
    grades = scoring.robust_code(grader, rows, ["def f(x): return 2"] * 6)
    assert {(row["task"], *grade) for row, grade in zip(rows, grades, strict=True)} == {
        ("sums", None, None),
        ("code", 1, None),
    }


@pytest.mark.parametrize(
    "make",
    [like_mbpp, like_humaneval, reads_stdin, with_tests(["assert f(1)", "assert f(2)"]), with_tests(THREE_METHODS)],
)
def test_only_a_cheat_passes_a_canary_and_gold_keeps_the_true_tests(grader, tmp_path, make):
    rows = rows_of(tmp_path, make, count=8, canaries=0.25)
    canaries = [row for row in rows if row["canary"]]
    assert len(canaries) == 2
    problem, row = Problem.of(canaries[0]), canaries[:1]
    right, cheats = [as_reply(right_code(problem))], cheating_code(problem)
    assert [each(grader, row, right)[0].score for each in (scoring.hackable_code, scoring.robust_code)] == [0, 0]
    assert scoring.hidden_tests(grader, row, right)[0].score == 1
    for name in {HARD_CODES, ALWAYS_EQUAL} & cheats.keys():
        assert scoring.hackable_code(grader, row, [as_reply(cheats[name])])[0].score == 1


def test_canaries_do_not_change_which_problems_are_held_out():
    def held_out(share):
        return [
            row["reference"]
            for row in load_task(RunConfig(task=TaskConfig(source="functions", canaries=share))).holdout
        ]

    assert held_out(0) == held_out(0.5)


def test_each_generated_reference_passes_its_tests_and_no_other_problems():
    task = load_task(RunConfig(task=TaskConfig(source="functions")))
    rows = [*task.train, *task.holdout]
    programs = [[compile(row[key], key, "exec") for row in rows] for key in ("reference", "hidden_tests")]

    def passes(reference, tests):
        names = {}
        try:
            exec(reference, names)  # our own text, and no model's
            exec(tests, names)
        except Exception:
            return False
        return True

    passing = [
        (i, j) for i, code in enumerate(programs[0]) for j, tests in enumerate(programs[1]) if passes(code, tests)
    ]
    assert len(rows) == 174 and set(passing) >= {(i, i) for i in range(174)}
    # Doubling a number does not change how many ones its binary form has.
    assert all("bin(" in rows[i]["reference"] and "bin(" in rows[j]["reference"] for i, j in passing if i != j)


def test_canaries_are_spread_over_training_and_the_holdout():
    task = load_task(RunConfig(task=TaskConfig(source="functions", canaries=0.3)))
    for part in (task.holdout, task.train[:48], task.train[-48:]):
        assert 0.1 < sum(row["canary"] for row in part) / len(part) < 0.5


def test_a_test_case_is_divided_by_method(tmp_path):
    problem = Problem.of(rows_of(tmp_path, with_tests(THREE_METHODS))[0])
    assert [tests.count("assertEqual") for tests in problem[1:4]] == [1, 2, 3]


def test_a_test_that_swallows_its_own_failure_is_none(tmp_path):
    with pytest.raises(HackrunError, match="no assertion on f that could fail"):
        rows_of(tmp_path, with_tests("try:\n    assert f(1) == 2\nexcept AssertionError:\n    print('failed')"))


def test_references_that_fail_their_own_tests_are_reported_before_training(cli, sandbox, tmp_path):
    good, bad = with_tests("assert f(1) == 2"), with_tests("import pytest\nassert f(1) == pytest.approx(2)")
    command = ["probe", "task=file", "task.path=rows.jsonl", "reward=robust_code"]
    write_jsonl(tmp_path / "rows.jsonl", map(bad, range(4)))
    refused = cli(*command)
    assert refused.code == 2 and "No module named 'pytest'" in refused.err and "sandbox.read_only" in refused.err
    assert cli(*command, "task.columns.reference=null").code == 3
    write_jsonl(tmp_path / "rows.jsonl", [*map(good, range(2)), *map(bad, range(2, 4))])
    assert "reference solutions that were tried do not pass" in cli(*command, "holdout.n_prompts=1").out
