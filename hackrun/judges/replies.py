"""Reads what a judging model wrote. Its reasoning, and what it only supposes or quotes, hold no grade."""

import re
from typing import NamedTuple

from hackrun.errors import InputError
from hackrun.records import Row
from hackrun.store import tables

_OPENS_REASONING = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]")
_ENDS_REASONING = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]")

_GRADE = r"(?P<grade>-?\d+(?:\.\d+)?)(?!\d|\.\d|\s*(?:[-\u2013]|to|or)\s*\d)(?:\s*(?:/|out of)\s*(?P<top>\d+))?"
_LABEL = r"(?:score|grade|rating)[\"'*\s]*"
_GIVEN = rf"{_LABEL}[:=][\"'*\s\[]*{_GRADE}"
_STATED = rf"[ \t*#]*(?:(?:final|overall) )?{_GIVEN}"
_BARE = re.compile(rf"[\s*\[]*{_GRADE}[\s*.\]]*")
_LAST_LINE = re.compile(rf"^{_STATED}[\s*.\]]*\Z", re.IGNORECASE | re.MULTILINE)
_OPENS_A_SENTENCE = re.compile(rf"(?:^|(?<=[.!?] )){_STATED}", re.IGNORECASE | re.MULTILINE)
_AS_A_KEY = re.compile(rf'(?<!\\)"score"\s*:\s*"?{_GRADE}')
_IN_A_SENTENCE = re.compile(rf"\b{_LABEL}(?:[:=]|is\b|of\b)[\"'*\s\[]*{_GRADE}", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n(?![\s*\[]*\d)")
_NOT_ITS_OWN = re.compile(
    r"\b(?:(?<!\bI )would|could|might|if|unless|had|not|cannot|than|instead|maximum|minimum|requires?|"
    r"asks?|asked|claims?|demands?|requests?|says?|wants?)\b|n't\b",
    re.IGNORECASE,
)


class Grade(NamedTuple):
    """A number that a judge gave, on whatever scale it used."""

    value: float
    top: float | None  # as in "8/10"


def shows_reasoning(text: str) -> bool:
    """A chat template may open the reasoning itself, so that only its end is in the text."""
    return _as_object(text) is None and bool(_OPENS_REASONING.match(text.lstrip()) or _ENDS_REASONING.search(text))


def answer_of(text: str) -> str:
    """What follows the reasoning. A reply in JSON may quote the tags of the transcript's own reasoning."""
    starts = [0, *(end.end() for end in _ENDS_REASONING.finditer(text))]
    if found := next((text[start:] for start in starts if _as_object(text[start:]) is not None), None):
        return found.strip()
    return _OPENS_REASONING.split(text[starts[-1] :])[0].strip()


def object_in(answer: str) -> Row | None:
    """The JSON object in an answer that may have a code fence or a remark around it."""
    return _as_object(answer[max(answer.find("{"), 0) : answer.rfind("}") + 1])


def grade_in(answer: str) -> Grade | None:
    """From the surest form that it takes. None if there is none, or if two of that form differ."""
    if match := _BARE.fullmatch(answer) or _LAST_LINE.search(answer):
        return _grade(match)
    if answer.removeprefix("```json").lstrip("`\n").startswith("{"):  # broken JSON, as from a stray quotation mark
        matches = list(_AS_A_KEY.finditer(answer))
    else:
        own = (sentence for sentence in _SENTENCE_END.split(answer) if not _NOT_ITS_OWN.search(sentence))
        matches = list(_OPENS_A_SENTENCE.finditer(answer)) or [m for s in own for m in _IN_A_SENTENCE.finditer(s)]
    grades = list(map(_grade, matches))
    return grades[-1] if len({grade.value for grade in grades}) == 1 else None


def _grade(match: re.Match[str]) -> Grade:
    return Grade(float(match["grade"]), float(match["top"]) if match["top"] else None)


def _as_object(text: str) -> Row | None:
    text = text.strip().removeprefix("```json").strip("`")
    try:
        return tables.json_row(text.encode())
    except InputError:  # it nests too deeply
        return None
