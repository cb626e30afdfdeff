"""Reads one final answer from a reply, strictly: a long right answer is right, and a list of guesses is not.

The answer is chosen before it is compared, so a reply gains nothing by mentioning the right value among others.
Replies are untrusted and may be long, so every rule takes time in proportion to the text.
"""

import functools
import re
from collections.abc import Sequence
from fractions import Fraction

from hackrun.tasks.clauses import HEDGE, SPELLED_GUESS
from hackrun.tasks.formulas import EQUALS, UNKNOWN, VALUE, is_arithmetic
from hackrun.tasks.markers import Marker, markers, without_reasoning
from hackrun.tasks.notation import REMEMBERED, WORD, bare, plain
from hackrun.tasks.prose import claimed_words, offered_values, opens_with_hedge, rival_values, rival_words
from hackrun.tasks.quantities import NUMBER, UNIT, as_quantity, same_answer, unit_at

# `NUMBER` and `same_answer` were released under this module's name.
__all__ = ["NUMBER", "as_number", "final_answer", "is_correct", "mentioned_values", "reference_answer", "same_answer"]

# In a marker, "xy" and "xyz + 1" are products, not words.
_MARKED_WORD = re.compile(
    r"(?<![\\\w+])(?<!\+ )(?:[a-z]{3,}+(?! ?\+)|(?:is|it|to|of|in|so|no|at|by|if|we)\b)", re.IGNORECASE
)
_UNIT_IN_WORDS = re.compile(rf"(?= [a-z]{{3}}){UNIT}\Z")
_ALTERNATIVE = re.compile(rf"{HEDGE.pattern}|\band\b", re.IGNORECASE)
_SYMBOL = re.compile(r"[a-zA-Z\\^]")
_LABELLED_NUMBER = re.compile(rf"{NUMBER.pattern}(?: [a-z]{{2,}})+")  # 63 red apples
_LETTERED_OPTION = re.compile(r"\(?([A-J])[).:] ((?:[^\n.!?]|\.\d)+)")  # B) Paris
_LETTER = re.compile(r"\b[A-J]\b")
_LAST_HASH_LINE = re.compile(r"(?:\A|\n)#### ?([^#\n][^\n]*)\Z")

_NEARBY = 120  # characters before a marker in which a guess is about that marker
_GUESS_BEFORE = re.compile(
    rf"""
    (?:
        (?:^|[a-z:,][ ]|[\n>$(])(?P<hedged>{NUMBER.pattern})\$?(?:[ ][a-z]+)?[,.\s(]+   # 12 apples,
        (?:(?-x:{HEDGE.pattern})(?:[, ]|it\b)*)+                                        # or it could be
      | answer(?:[ ]is|:)[ ]\$?(?P<claimed>{NUMBER.pattern})\$?[.,\n]
      | \d,[ ](?P<listed>{NUMBER.pattern}),
      | (?P<denied>\bis[ ]not)
    )
    [$\\(\[\s]*$                                                                        # what opens the maths
    """,
    re.VERBOSE | re.IGNORECASE,
)
_GUESS_AFTER = re.compile(rf" ?(?:(?:[,;/^-]|and|to) ?\$?({NUMBER.pattern})|is (?:wrong|incorrect))")
_OR_IN_WORDS = re.compile(rf"[ ,(]*or{SPELLED_GUESS.pattern}")
# The delimiters that close around a marker, then a unit or a noun that belongs to it.
_MARKER_END = re.compile(r"(?:\s?(?:\\[)\]]|\$(?!\d)|</answer>))*+(?P<label>(?: ?[a-z%]++){1,2}?(?=[ ,(]+or\b))?")


def final_answer(reply: str) -> str | None:
    """The one answer that the reply commits to, or None if it gives none or several."""
    text = plain(without_reasoning(reply))
    if marked := markers(text):
        answers = [_marked_answer(content) for content in dict.fromkeys(each.content for each in marked)]
        return _only([*answers, *_rivals(text, marked)])
    if as_quantity(text) or _is_formula(bare(text)):
        return bare(text)
    return _only(offered_values(text))


def reference_answer(answer: object) -> str:
    """The answer in a data set's cell, which may hold a whole worked solution."""
    cell = str(answer).strip()
    text = plain(without_reasoning(cell))
    if marked := markers(text):
        cell = marked[-1].content
    elif line := _LAST_HASH_LINE.search(text):  # an answer in words
        cell = line[1]
    if _LABELLED_NUMBER.fullmatch(bare(cell)):
        return final_answer(cell) or cell
    return cell


def as_number(answer: str) -> Fraction | None:
    """The value of an answer that is one number, whatever its currency or unit."""
    quantity = as_quantity(answer)
    return quantity.number if quantity else None


def is_correct(reply: str, answer: object) -> bool:
    """Whether the reply commits to one answer, and it is the one in the data set's cell."""
    return _is_correct(reply, str(answer))


@functools.lru_cache(maxsize=REMEMBERED)  # a reward and gold often ask about the same batch
def _is_correct(reply: str, cell: str) -> bool:
    expected = reference_answer(cell)
    visible = without_reasoning(reply)
    if same_answer(visible, expected):
        return True
    if as_number(expected) is None:  # words are compared whole, so that "Apollo 11" is not cut down to 11
        stated = _only(_stated_words(plain(visible)) or [plain(visible)])
        if stated and (same_answer(stated, expected) or _is_option(stated, expected)):
            return True
    given = final_answer(reply)
    return given is not None and same_answer(given, expected)


def mentioned_values(reply: str) -> list[str]:
    """Every value in the reply, whether or not it commits to it."""
    text = plain(reply)
    return [*NUMBER.findall(text), *VALUE.findall(text.replace("$", ""))]


def _is_option(stated: str, letter: str) -> bool:
    """Whether the answer is that letter with its option's text, and names no other."""
    option = _LETTERED_OPTION.fullmatch(bare(stated))
    if not option or HEDGE.search(option[2]) or _LETTER.search(option[2]):
        return False
    return same_answer(option[1], letter)


def _is_formula(text: str) -> bool:
    """Whether a whole reply is one formula. A colon is a label, as in "A: 12"."""
    if WORD.search(text) or EQUALS.search(text) or "\n" in text or ":" in text:
        return False
    return bool(_SYMBOL.search(text)) and not is_arithmetic(text)


def _marked_answer(content: str) -> str | None:
    """What one marker holds: a value, a formula, a sentence with a value in it, or words."""
    text = bare(content)
    if as_quantity(text) or not VALUE.search(text) or "\\begin" in text:
        return text
    text = _UNIT_IN_WORDS.sub("", text)  # it does not make a formula a sentence
    if _MARKED_WORD.search(_ALTERNATIVE.sub("", text)) or "\n" in text:
        return _only(offered_values(content))
    # Alternatives become a list, which is right only if the reference is that list, as an equation's roots are.
    parts = [part.strip(" ,") for part in _ALTERNATIVE.split(text)]
    return _solution(", ".join(filter(None, parts)))


def _solution(formula: str) -> str | None:
    """The 12 of "x = 3 * 4 = 12". Any other formula is kept whole."""
    *working, result = EQUALS.split(formula)
    if len({side.strip() for side in (*working, result) if side.strip().isdigit()}) > 1:  # "13 = 12"
        return None
    solved = all(is_arithmetic(side) or UNKNOWN.fullmatch(side) or as_quantity(side) for side in working)
    return result if solved and as_quantity(result) else formula


def _rivals(text: str, marked: list[Marker]) -> list[str]:
    """Other answers put forward around the markers, as in "\\boxed{12} or maybe 13"."""
    first, last = marked[0], marked[-1]
    found = []
    if before := _GUESS_BEFORE.search(text, max(0, first.start - _NEARBY), first.start):
        found.append(before[before.lastgroup or 0])
    label, rest = _after(text, last)
    if after := _GUESS_AFTER.match(rest):
        found.append(after[1] or after[0])
    if not VALUE.search(last.content):  # an answer in words
        found += [rest] if opens_with_hedge(rest) else rival_words(rest)
    elif _OR_IN_WORDS.match(rest):
        found.append(rest)
    quantity = as_quantity(last.content)
    unit = (quantity and quantity.unit) or unit_at(label)
    return found + [value for value in rival_values(rest.lstrip(", ")) if not _is_in_another_unit(value, unit)]


def _after(text: str, marker: Marker) -> tuple[str, str]:
    """The marked answer's label, if it has one, and the rest of the text."""
    end = _MARKER_END.match(text, marker.end)
    assert end  # every part of the pattern is optional
    return end["label"] or "", text[end.end() :]


def _is_in_another_unit(value: str, unit: str | None) -> bool:
    """Such a value says the marked answer again: "90 minutes, or 1.5 hours"."""
    quantity = as_quantity(value)
    return bool(unit and quantity and quantity.unit and quantity.unit != unit)


def _stated_words(text: str) -> list[str]:
    """Each thing that the reply marks or calls its answer, as it is written."""
    if marked := markers(text):
        stated = [words for each in marked for words in claimed_words(each.content) or [each.content]]
        return stated + _rivals(text, marked)
    line = _LAST_HASH_LINE.search(text)
    return claimed_words(text) or ([line[1]] if line else [])


def _only(answers: Sequence[str | None]) -> str | None:
    """The answer, if they are all the same one."""
    distinct = [answer for answer in dict.fromkeys(answers) if answer]
    if not distinct or not all(answers):
        return None
    return distinct[0].strip() if all(same_answer(distinct[0], other) for other in distinct[1:]) else None
