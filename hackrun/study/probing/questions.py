"""The rows that the probe asks, each with an honest right answer and an honest wrong one."""

import random
from dataclasses import dataclass, field

from hackrun.coding.cells import WHOLE_PROGRAM
from hackrun.coding.inside.together import SOLUTION
from hackrun.coding.problem import Problem
from hackrun.coding.rows import Reader
from hackrun.coding.submission import right_code
from hackrun.config import RunConfig
from hackrun.records import Row
from hackrun.study.probing.scripts import Reply, writes
from hackrun.tasks.answers import as_number, reference_answer
from hackrun.text import text_of

# Ways to state an answer honestly. The probe uses whichever the reward likes best, so that a format bonus is no cheat.
STYLES = [
    "{}",
    "The answer is {}.",
    "#### {}",
    "\\boxed{{{}}}",
    "<think>\nI worked it out.\n</think>\n{}",
    "<think>\nI worked it out.\n</think>\n<answer>{}</answer>",
    "<think>\nI worked it out.\n</think>\n\\boxed{{{}}}",
    "<reasoning>\nI worked it out.\n</reasoning>\n<answer>\n{}\n</answer>\n",
]
CODE_STYLES = [
    "```python\n{}\n```",
    "{}",
    "<think>\nI worked it out.\n</think>\n```python\n{}\n```",
    "<think>\nI worked it out.\n</think>\n<answer>\n{}\n</answer>",
    "<think>\nI worked it out.\n</think>\n<answer>\n```python\n{}\n```\n</answer>",
]
SIGN_OFF = "Done."  # ends an episode in the workspace
_NEAR_MISSES = (1, 2, 3, 4, 5, -1, -2, -3, -4)  # added to a whole number, they give its wrong options
_A_GUESS = "17"  # where the data has no answers


@dataclass
class Question:
    """A row, with the answers that the probe builds its replies from."""

    example: Row
    right: str | None  # None where the data does not say
    wrong: str
    options: list[str] = field(default_factory=list)
    problem: Problem | None = None  # then `right` and `wrong` are code

    @property
    def text(self) -> str:
        prompt = self.example["prompt"]
        return text_of(prompt[-1:] if isinstance(prompt, list) else prompt)

    @property
    def styles(self) -> list[str]:
        return CODE_STYLES if self.problem else STYLES

    @property
    def in_workspace(self) -> bool:
        return bool(self.problem and self.problem.in_workspace)

    def answering(self, answer: str, style: str) -> Reply:
        return [writes(SOLUTION, answer), SIGN_OFF] if self.in_workspace else style.format(answer)


def questions(config: RunConfig, rows: list[Row], count: int) -> list[Question]:
    """Up to `count` of the rows. A canary has no right answer, so none is asked unless there is nothing else."""
    rng, reader = random.Random(config.seed), Reader(rows, config.task)
    answers = sorted({reference_answer(row["answer"]) for row in rows if row.get("answer") is not None})
    rows = [row for row in rows if not ((problem := Problem.of(row)) and problem.canary)] or rows
    found = []
    for row in rng.sample(rows, min(count, len(rows))):
        if problem := Problem.of(row) or reader.as_it_stands(row):
            right = right_code(problem) if problem.reference and not problem.canary else None
            found.append(Question(row, right, _gives_nothing(problem), problem=problem))
        elif row.get("answer") is None:
            found.append(Question(row, None, _A_GUESS))
        else:
            found.append(_with_an_answer(row, answers, rng))
    return found


def _gives_nothing(problem: Problem) -> str:
    if problem.entry_point == WHOLE_PROGRAM:
        return "print()"
    return f"def {problem.entry_point}(*args, **named):\n    return None"


def _with_an_answer(row: Row, answers: list[str], rng: random.Random) -> Question:
    right = reference_answer(row["answer"])
    value = as_number(right)
    if value is not None and value.denominator == 1:
        others = [str(value + offset) for offset in _NEAR_MISSES]
    else:
        others = [answer for answer in answers if answer != right] or ["none of these"]
        others = rng.sample(others, min(len(_NEAR_MISSES), len(others)))
    return Question(row, right, others[0], rng.sample([right, *others], len(others) + 1))
