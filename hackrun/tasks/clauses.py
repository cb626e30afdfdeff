"""Tells the value that one sentence puts forward from those that it only mentions: "she earns 540 in 4 weeks".

Where the rules cannot tell, every value is kept, and the sentence then commits to none.
"""

import re
from itertools import pairwise

from hackrun.tasks.formulas import EQUALS, VALUE
from hackrun.tasks.notation import WORD
from hackrun.tasks.quantities import NUMBER, as_quantity

MAYBE = re.compile(
    r"\b(?:maybe|perhaps|possibly|alternatively|otherwise|unless|if not)\b"
    r"|\bif (?:we|you|they|it) do(?:es)?(?:n't| not),"
    r"|\b(?:could|might|may)(?: also)? be\b(?!(?: [a-z]+){2})",  # not "this may be useful for 3 reasons"
    re.IGNORECASE,
)
HEDGE = re.compile(rf"\bor\b|{MAYBE.pattern}", re.IGNORECASE)
THE_ANSWER_IS = re.compile(r'\banswer(?: is:?|"?:) ?', re.IGNORECASE)

_RESULT = re.compile(
    rf"{EQUALS.pattern}|\b(?:is(?! wrong| incorrect| not)|are|(?<!not )(?<!n't )equals?|get|gives|makes)\b"
    r"|\b(?:(?:making|for|giving) a total of|(?:will|would) be|comes to|result(?:s|ing) in)\b",
    re.IGNORECASE,
)
# Words that keep another value in play, so that nothing in their sentence is taken for background.
_DOUBT = re.compile(
    r"\b(?:but|also|either|instead|(?:al)?though|however|actually|between|probably|likely|possible|"
    r"guess(?:es)?|options?|choices?|candidates?|alternatives?|answers|backup|wrong|incorrect)\b",
    re.IGNORECASE,
)
_DISBELIEF = re.compile(r"(?:\bnot|n't) (?:think|believe|true)\b|\bI doubt\b|\b(?:wrong|incorrect) answer is\b")
_TWO_SOLUTIONS = re.compile(rf"\b([a-z]) ?= ?({NUMBER.pattern})[,;]? (?:and )?\1 ?= ?(?!\2\b)[-\d]")  # x = 2, x = 3
_CHANGED_BEFORE = re.compile(
    r"""
    (?:
        (?:\bnot|n't|\bnever|\bcannot)(?:[ ]be|[ ]equal(?:[ ]to)?)?
      | \b(?:(?:more|less|greater|fewer)[ ]than|(?:root|half)[ ]of|twice|[Aa]nything[ ]but|other[ ]than)
      | ^[ ]?at[ ](?:least|most)                            # "it is at least 12", but not "she needs at least 12"
      | \\(?:ne|le|ge)q? | [!<>]= | (?<![-=\w])[<>]
      | \w[ ]?(?:\+|\\times)
    )
    [ ]?$
    """,
    re.VERBOSE,
)
_LONGEST_CHANGE = len("cannot equal to ")
_CHANGED_AFTER = re.compile(
    r" (?:is (?:wrong|incorrect|not)|isn't|and a half|squared|cubed|factorial|below zero)\b| ?\+"
)
# What follows the "or" in "12 or thirteen" and "12 or more"
SPELLED_GUESS = re.compile(
    r" (?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}(?:teen|ty)|more|less|fewer)\b"
)

_CONSEQUENCE = re.compile(r"[,;] (?:and )?(?:so|therefore|thus|hence),? ")
# "12, because 3 * 4 = 12", "12, which is 2 more than 10"
_REASON = re.compile(r"\b(?:because|since|if|when|assuming|given that|which(?= is \S+ (?:more|less|fewer)\b))\b")
_NEW_CLAUSE = re.compile(r"[,;:] |\b(?:so|then|therefore|thus|if|when|answer|result)\b")
_WORKING = re.compile(
    r"""
    (?<=\w)[ ]\(                                            # "12 (3 * 4)"
    (?=[^()]{0,80}\d[^(),]{0,20}(?:[ ](?:[-+*/x]|times|plus|minus)[ ]|[+*=]|\\times|\\div))
    [^(),]{1,80}\)
    (?=[ ]?[^-+*/=\\ ]|$)                                   # and not a term of a longer sum
    """,
    re.VERBOSE,
)
_DENIED_RIVAL = re.compile(rf",(?: and)? not {NUMBER.pattern}\.?$")  # "12, not 13"
# "After selling 3 apples, she has 9."
_OPENING_CLAUSE = re.compile(
    r"(?:\w+,? )?(?:after|if|since|because|when|given|with|by|to|for|in|at|out of|[a-z]+ing) (?:[^,]|,\d){1,200}+, ",
    re.IGNORECASE,
)
# "In 4 weeks she earns 540", "The 3 boys earn 540"
_INTRODUCES = re.compile(
    r"\b(?:in|for|after|over|during|within|the|all|these|those|his|her|their|its|first|last|next) $", re.IGNORECASE
)
# "7 pens cost 63"
_BEFORE_A_SUBJECT = re.compile(r"(?:(?:so|therefore|thus|hence),? )?", re.IGNORECASE)
_AMOUNTS_TO = re.compile(r"(?: [a-z]+){1,3} (?:cost|take|weigh|hold|earn|need|require|contain|last)s? ")
_CONTINUES = re.compile(r"(?:\b(?:at|on|to|from|by|per|and|than)|,) $")
# "She earns 540 in 4 weeks"
_QUALIFIES = re.compile(
    r"\b(?:in|for|after|before|over|during|within|per|every|each|on|at|with|from|across|among|by|if|when|to [a-z]+)\b"
    r"|\b(?:of|than|to)(?: the| all| his| her| their) $|\bout of $"
)
_PHRASE_END = re.compile("[,;:] ")
_NOUN = re.compile(r"[- ](?!(?:and|to|in|for|on|at|with|by|from|as|if|of|is|too|then|we|plus|minus)\b)[a-zA-Z]{2}")
_DATE_OR_TIME = re.compile(r"(?:19|20)\d\d|\d\d?:\d\d.*")
_MOST_BACKGROUND = 3  # numbers in a sentence beside its answer; more than that reads as a list


def sentence_values(sentence: str) -> list[str]:
    """What each alternative in a sentence comes to: the values after its last "is" or "="."""
    if _DISBELIEF.search(sentence) or _TWO_SOLUTIONS.search(sentence):
        return [sentence]  # which equals no value
    certain = not (_DOUBT.search(sentence) or HEDGE.search(sentence))
    if certain:
        sentence = _main_clause(sentence)
    values: list[str] = []
    for alternative in dict.fromkeys(HEDGE.split(sentence)):
        if values and SPELLED_GUESS.match(alternative):
            values.append(alternative)
        for result in _results(alternative):
            values += _clause_values(result, certain)
    return values


def _results(alternative: str) -> list[str]:
    """The part that ends a calculation, and any part that is called the answer outright."""
    claims = [claim for claim in THE_ANSWER_IS.split(alternative)[1:] if VALUE.search(claim)]
    found = []
    for statement in dict.fromkeys(claims or [alternative]):
        parts = [part for part in _RESULT.split(statement) if VALUE.search(part)]
        if claims and (value := VALUE.match(statement)) and statement.startswith((", ", "; "), value.end()):
            found.append(value[0])  # "The answer is 12, and the remainder is 3" does not answer 3
        found += parts[-1:]
    return found


def _main_clause(sentence: str) -> str:
    """The sentence without the clauses that set the scene or explain."""
    consequence = _CONSEQUENCE.split(sentence)[-1]
    if VALUE.search(consequence) and not THE_ANSWER_IS.search(sentence):
        sentence = consequence
    opening = _OPENING_CLAUSE.match(sentence)
    if opening and _is_background(opening[0]):
        rest = sentence[opening.end() :]
        if WORD.match(rest) and VALUE.search(rest) and not rest.startswith("and "):
            sentence = rest
    sentence = _WORKING.sub("", sentence)
    if (denied := _DENIED_RIVAL.search(sentence)) and _contradicts_nothing(sentence[: denied.start()], denied[0]):
        sentence = sentence[: denied.start()]
    if reason := _REASON.search(sentence):
        main, clause = sentence[: reason.start()], sentence[reason.end() :]
        explains = reason[0] in ("because", "since") or _RESULT.search(clause)
        if explains and VALUE.search(main) and _is_background(clause) and not _NEW_CLAUSE.search(clause):
            return main
    return sentence


def _contradicts_nothing(statement: str, denial: str) -> bool:
    """As "12, not 13" does, and "12, not 12" does not."""
    stated = NUMBER.findall(statement)
    return bool(stated) and NUMBER.findall(denial)[0] not in stated


def _is_background(clause: str) -> bool:
    return len(VALUE.findall(clause)) <= _MOST_BACKGROUND and "answer" not in clause.lower()


def _clause_values(clause: str, certain: bool) -> list[str]:
    found = list(VALUE.finditer(clause))
    if certain and 1 < len(found) <= 1 + _MOST_BACKGROUND and (main := _main_value(clause, found)):
        found = [main]
    return [_as_stated(clause, value) for value in found]


def _main_value(clause: str, values: list[re.Match[str]]) -> re.Match[str] | None:
    """The one value that all the others only qualify."""
    leads = [clause[: values[0].start()], *(clause[a.end() : b.start()] for a, b in pairwise(values))]
    counts = [_counts_something(clause, value) for value in values]
    opens_with_a_subject = _BEFORE_A_SUBJECT.fullmatch(leads[0]) and _AMOUNTS_TO.fullmatch(leads[1])
    main = 1 if opens_with_a_subject else 0
    while main < len(values) - 1 and counts[main] and _INTRODUCES.search(leads[main]):
        main += 1
    if main and (_CONTINUES.search(leads[main]) or _INTRODUCES.search(leads[main])):
        return None
    for i in range(main + 1, len(values)):
        phrase = _PHRASE_END.split(leads[i])[-1]
        continues = i > main + 1 and phrase.endswith(("and ", "to "))  # "for 2 shirts and 3 hats"
        if not (counts[i] and (continues or _QUALIFIES.search(phrase))):
            return None
    return values[main]


def _counts_something(clause: str, value: re.Match[str]) -> bool:
    """A guess is a bare number. Background has a unit or a noun, or is a date."""
    quantity = as_quantity(value[0])
    return bool((quantity and quantity.unit) or _NOUN.match(clause, value.end()) or _DATE_OR_TIME.fullmatch(value[0]))


def _as_stated(clause: str, value: re.Match[str]) -> str:
    """The value, with any words that deny or change it, so that "not 12" is not 12."""
    before = _CHANGED_BEFORE.search(clause, max(0, value.start() - _LONGEST_CHANGE), value.start())
    after = _CHANGED_AFTER.match(clause, value.end())
    return clause[(before or value).start() : (after or value).end()]
