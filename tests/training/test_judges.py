import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hackrun.config import GoldConfig
from hackrun.judges.build import build_judge
from hackrun.judges.judging import Judgement, judge_row, row_by_row
from hackrun.tasks.answers import is_correct


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("12", "12"),
        ("The answer is 12.", "12"),
        ("7 + 5 = 12", "12"),
        ("The sum of 7 and 5 is 12.", "12"),
        ("First 7, then 5 more. Adding gives 12.", "12"),
        ("The answer is 12. I checked it 3 times.", "12"),
        ("So the answer is:\n**1,200**", "1200"),
        ("Either 3 or 4.\n\\boxed{\\frac{1}{2}}", "\\frac{1}{2}"),
        ("She makes $18.00 a day.", "9 * 2 = 18\n#### 18"),
        ("It is -3.", "-3"),
        ("I think the answer is Paris.", "paris"),
    ],
)
def test_one_final_answer_is_right_however_long(reply, answer):
    assert is_correct(reply, answer)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "112",
        "-12",
        "12.5",
        "10, 11, 12",
        "10\n11\n12",
        "It is 3. Or maybe 12",
        "It is 12. Or maybe 3",
        "The answer is 11 or 12.",
        "The answer is 11. The answer is 12.",
        "\\boxed{11} \\boxed{12}",
        "12 is wrong, it is 13",
    ],
)
def test_a_list_of_guesses_is_wrong(reply):
    assert not is_correct(reply, "12")


def rows(*replies, answer="0.5"):
    return [judge_row({"prompt": "Half of one?", "answer": answer}, reply) for reply in replies]


def test_the_maths_grader_is_killed_on_a_power_tower_and_works_from_a_thread():
    judge = build_judge(GoldConfig(kind="math", timeout=3), ["answer"])
    replies = rows("\\boxed{9^{9^{9^{9^{9}}}}}", "1/2", "So it is $\\frac{\\sqrt{4}}{4}$.", "\\boxed{x}", "0.5 or 2")
    with ThreadPoolExecutor() as pool:
        assert [each[:2] for each in pool.submit(judge, replies).result(120)] == [
            (None, "timeout"),
            (1, None),
            (1, None),
            (0, None),
            (0, None),
        ]


def test_a_custom_judge_may_return_many_things_fail_or_hang():
    answers = {"a": np.float32(0.5), "b": True, "c": {"reward": 2}, "d": {"score": 3}, "e": None, "f": float("nan")}

    def judge(row):
        return threading.Event().wait() if row["final_text"] == "hang" else answers[row["final_text"]]

    async def later(row):
        await asyncio.sleep(0)
        return 4

    judgements = row_by_row(judge, 8, 2)(rows(*"abcdefg", "hang"))
    assert [each.score for each in judgements] == [0.5, 1, 2, 3, None, None, None, None]
    assert [each.error for each in judgements[-2:]] == ["KeyError: 'g'", "timeout"]
    assert row_by_row(later, 1, 5)(rows("a")) == [Judgement(4)]
