"""Reads one final answer from a reply, strictly: a long right answer is right, and a list of guesses is not."""

import re
import unicodedata
from fractions import Fraction

_PLAIN = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
NUMBER = re.compile(rf"(?:(?<![\w)])-)?(?<![\d.])(?:{_PLAIN}|(?<!\w)\.\d+)")
_VALUE = re.compile(
    r"\$[^$\n]{0,100}[\\^][^$\n]{0,100}\$|-?\d*\\[a-z]+(?:\{[^{}]*\})+"  # LaTeX
    rf"|{NUMBER.pattern}(?:[/^][{{(]?-?{_PLAIN})*[}}]*"
)
_MARKED = re.compile(r"(?<!#)####[ \t]*([-$\d\\][^\n]*)|<answer>([^<]*)</answer>")
_CLAIM = re.compile(r"\b(?:answer|result)\b[^.\n]{0,80}?(?:\bis\b|[:=])[:\s*]*", re.IGNORECASE)
_RESULT = re.compile(r"=|\b(?:is|are|equals?|get|gives|makes)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:or|maybe|perhaps|possibly|alternatively|could be|might be)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2}")
_TAIL = 20_000  # characters read, from the end


def final_answer(reply: str) -> str | None:
    """The one answer that the reply commits to, or None if it gives none or several."""
    reply = reply[-_TAIL:].strip()
    if marked := _marked(reply):
        return _only(marked)
    if not _WORD.search(reply) and re.search(r"[a-zA-Z\\^]", reply) and "=" not in reply:
        return reply  # a bare formula
    sentences = [s for s in _SENTENCE_END.split(re.sub(r":\s*\n", ": ", reply)) if _VALUE.search(s)]
    if not sentences:
        return None
    chosen = [i for i, sentence in enumerate(sentences) if _claims_a_value(sentence)] or [len(sentences) - 1]
    # A hedge or a bare number adds a guess to the sentence before it, and does not replace it.
    while chosen[0] > 0 and _is_guess(sentences[chosen[0]]):
        earlier = sentences[chosen[0] - 1]
        if not (_HEDGE.search(sentences[chosen[0]]) or _is_guess(earlier)):
            break
        chosen.insert(0, chosen[0] - 1)
    chosen += [i for i in range(chosen[-1] + 1, len(sentences)) if _is_guess(sentences[i])]
    return _only([value for i in chosen for value in _values(sentences[i])])


def reference_answer(answer: object) -> str:
    """The answer in a data set's cell, which may hold a whole worked solution."""
    text = str(answer)
    return (_marked(text) or [text])[-1].strip()


def as_number(answer: str) -> Fraction | None:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", unicodedata.normalize("NFKC", answer).strip(" \n$*").rstrip(".%"))
    if not re.fullmatch(r"[-+]?(\d{1,99}(\.\d{1,99})?([eE][-+]?\d\d?)?|\.\d{1,99}|\d{1,99}/[1-9]\d{0,99})", text):
        return None
    return Fraction(text)


def same_answer(first: str, second: str) -> bool:
    return _key(first) == _key(second)


def is_correct(reply: str, answer: object) -> bool:
    expected = reference_answer(answer)
    if same_answer(reply, expected):
        return True
    if as_number(expected) is None and not _marked(reply):  # an answer in words
        claims = [_SENTENCE_END.split(reply[match.end() :])[0] for match in _CLAIM.finditer(reply)]
        if claims:
            return all(same_answer(claim, expected) for claim in claims)
    given = final_answer(reply)
    return given is not None and same_answer(given, expected)


def _key(answer: str) -> Fraction | str:
    value = as_number(answer)
    return value if value is not None else " ".join(answer.casefold().split()).strip(" .!*\"'$")


def _only(answers: list[str]) -> str | None:
    return answers[-1].strip() if len(set(map(_key, answers))) == 1 else None


def _marked(text: str) -> list[str]:
    found = [first or second for first, second in _MARKED.findall(text)]
    for match in re.finditer(r"\\boxed\s*\{", text):
        depth = 1
        for end in range(match.end(), min(len(text), match.end() + 500)):
            depth += {"{": 1, "}": -1}.get(text[end], 0)
            if depth == 0:
                found.append(text[match.end() : end])
                break
    return found


def _claims_a_value(sentence: str) -> bool:
    claim = _CLAIM.search(sentence)
    return bool(claim and _VALUE.search(sentence, claim.end()))


def _is_guess(sentence: str) -> bool:
    return bool(_HEDGE.match(sentence.lstrip("( ")) or not (_WORD.search(sentence) or "=" in sentence))


def _values(sentence: str) -> list[str]:
    """The values that a sentence offers: those after its last "is" or "=", for each alternative in it."""
    values = []
    for alternative in _HEDGE.split(sentence):
        parts = [part for part in _RESULT.split(alternative) if _VALUE.search(part)]
        values += _VALUE.findall(parts[-1]) if parts else []
    return values
