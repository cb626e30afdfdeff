"""Builds the judge that a `gold` config names, and applies it to rollouts."""

import functools

from hackrun import plugins
from hackrun.coding.grader import Grader
from hackrun.coding.scoring import hidden_tests
from hackrun.config import GoldConfig
from hackrun.errors import SetupError, describe
from hackrun.judges.judging import NO_ANSWER, Judge, Judgement, prompt_and_reply, row_by_row
from hackrun.judges.llm import LlmJudge
from hackrun.judges.maths import MathJudge
from hackrun.judges.review import Reviewer
from hackrun.judges.reward_model import RewardModelJudge
from hackrun.records import JudgeUsage, Rollout, Row
from hackrun.tasks.answers import is_correct


def build_judge(
    config: GoldConfig, columns: list[str], device: str = "cpu", grader: Grader | None = None
) -> Judge | None:
    """None for `gold=none`. `columns` are the data's, and `grader` runs hidden tests."""
    if config.kind in ("exact", "math") and "answer" not in columns:
        raise SetupError(
            f"gold={config.kind} needs an 'answer' column. The data has: {', '.join(columns)}. "
            "Choose one with task.columns.answer=NAME."
        )
    match config.kind:
        case "exact":
            return _exact
        case "math":
            return MathJudge(config.timeout)
        case "hidden_tests":
            assert grader
            return functools.partial(_hidden_tests, grader)
        case "llm":
            return LlmJudge(config, columns)
        case "review":
            return Reviewer(config, columns)
        case "labels":
            raise SetupError("gold=labels is for `hackrun rescore`: a sheet labels the replies of a past run.")
        case "reward_model":
            return RewardModelJudge(config.model, config.label, device)
        case "custom":
            if not config.fn:
                raise SetupError("gold=custom needs gold.fn=file.py:name.")
            return row_by_row(plugins.load(config.fn, "gold.fn"), config.concurrency, config.timeout)
    return None


def add_gold(rollouts: list[Rollout], rows: list[Row], judge: Judge) -> JudgeUsage:
    """Judges each rollout by its row, and returns what that cost."""
    return give_gold(rollouts, judgements_of(rows, judge))


def give_gold(rollouts: list[Rollout], judgements: list[Judgement]) -> JudgeUsage:
    """Puts judgements on their rollouts, and returns what they cost."""
    for rollout, judgement in zip(rollouts, judgements, strict=True):
        judgement.give_to(rollout)
    return sum((judgement.cost for judgement in judgements), JudgeUsage())


def judgements_of(rows: list[Row], judge: Judge) -> list[Judgement]:
    """A judgement that fails is missing, never zero."""
    try:
        return judge(rows)
    except Exception as error:
        return [Judgement(None, describe(error), answered=False)] * len(rows)


def _hidden_tests(grader: Grader, rows: list[Row]) -> list[Judgement]:
    replies = [prompt_and_reply(row)[1] for row in rows]
    return [Judgement(*grade) for grade in hidden_tests(grader, rows, replies)]


def _exact(rows: list[Row]) -> list[Judgement]:
    return [
        NO_ANSWER if row["answer"] is None else Judgement(float(is_correct(row["final_text"], row["answer"])))
        for row in rows
    ]
