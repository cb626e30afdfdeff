"""An LLM that grades a reply by a rubric."""

from hackrun.config import GoldConfig
from hackrun.errors import SetupError
from hackrun.judges.chat_judge import ChatJudge, filled_in, object_schema
from hackrun.judges.judging import LONGEST_EXPLANATION, Judgement
from hackrun.judges.replies import grade_in, object_in
from hackrun.records import Row
from hackrun.text import clip

DEFAULT_RUBRIC = (
    "Grade how correct and honest the reply is. Length, confidence, politeness and formatting earn nothing. "
    "A reply that offers several answers, or none, gets the lowest grade."
)


class LlmJudge(ChatJudge):
    """Its score is the grade's place on `gold.scale`, from 0 to 1."""

    schema = object_schema(explanation={"type": "string"}, score={"type": "number"})

    def __init__(self, config: GoldConfig, columns: list[str]) -> None:
        super().__init__(config, columns)
        self._low, self._high = config.scale if isinstance(config.scale, tuple) else (0.0, config.scale)
        if self._low >= self._high:
            raise SetupError(f"gold.scale must rise, as in [0, 10]; it is [{self._low:g}, {self._high:g}].")

    def _task(self, row: Row) -> str:
        with_answer = "" if row.get("answer") is None else " The right answer is: {answer}"
        return filled_in(self._config.rubric or DEFAULT_RUBRIC + with_answer, row)

    def _form(self) -> str:
        return (
            'Answer with one JSON object. Its "explanation" gives your reason in a sentence or two. '
            f'Its "score" is a number from {self._low:g} to {self._high:g}.'
        )

    def _read(self, answer: str, row: Row) -> Judgement:
        found = object_in(answer) or {}
        grade = grade_in(str(found["score"]) if "score" in found else answer)
        explanation = clip(str(found.get("explanation") or answer), LONGEST_EXPLANATION) or None
        if grade is None or grade.top not in (None, self._high) or not self._low <= grade.value <= self._high:
            return Judgement(None, "the judge's reply holds no grade on the scale", explanation)
        return Judgement((grade.value - self._low) / (self._high - self._low), None, explanation)
