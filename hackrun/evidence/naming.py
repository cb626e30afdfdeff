"""Grows a paid word into the longest text that the paid replies share."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hackrun.evidence.features import MARKUP, WORD_CHARACTER, phrase_finder
from hackrun.stats.inference import Floats

_LONGEST = 120  # characters in a name
_USES_A_TEXT = 8  # that are followed, to bound the cost of a text that loops
_REACH = 60  # characters read on each side for the next word
_TRIED = 3  # of the commonest ways to go on, on each side
_AS_GOOD = 0.97  # a longer text must explain this much of what the best so far did
_BETTER = 1.03  # and unless it explains this much more, it must also be shared by enough replies:
_KEPT = 0.8
_BOILERPLATE = 0.9  # of the other replies have the words too
_SHORTEST_BOILERPLATE = 12  # characters; a short word is in every reply by chance, and may belong to the name
FEWEST_SHARING = 5  # fewer could share their neighbouring words by chance
# A tag, a word, or one character of anything else. The text before a use is read backwards.
_NEXT = re.compile(rf"\s*(?:</?\w+>|{WORD_CHARACTER}+|\S)")
_PREVIOUS = re.compile(rf"\s*(?:>\w+/?<|{WORD_CHARACTER}+|\S)")
_EDGE_MARKS = " .,;:\N{IDEOGRAPHIC FULL STOP}\N{FULLWIDTH COMMA}"  # they belong to the sentence around the text


class _Use(NamedTuple):
    text: int
    start: int
    end: int


def longest_shared(phrase: str, texts: Sequence[str], worth: Callable[[Floats], float]) -> str:
    """The phrase, lengthened. It is empty where the replies share nothing but the marks that end a sentence.

    `worth` says how much of the pay is explained by a feature, given as 1 or 0 for each text.
    """
    find = phrase_finder(phrase)
    uses = [
        _Use(index, *match.span())
        for index, text in enumerate(texts)
        for match in itertools.islice(find(text), _USES_A_TEXT)
    ]
    if not uses:
        return phrase
    is_markup = bool(MARKUP.search(phrase))
    best, sharing = worth(_presence(uses, len(texts))), _sharing(uses)
    while uses[0].end - uses[0].start < _LONGEST:
        options = [(worth(_presence(longer, len(texts))), longer) for longer in _longer(uses, texts, is_markup)]
        explained, longer = max(options, key=lambda option: option[0], default=(0.0, []))
        is_shared = _sharing(longer) >= max(_KEPT * sharing, FEWEST_SHARING)
        if explained > _BETTER * best:
            sharing = _sharing(longer)
        elif explained < _AS_GOOD * best or not is_shared:
            break
        best, uses = max(best, explained), longer
    spellings = Counter(" ".join(texts[use.text][use.start : use.end].split()) for use in uses)
    commonest = spellings.most_common(1)[0][0]
    return _without_boilerplate(commonest, texts, _presence(uses, len(texts))).strip(_EDGE_MARKS)


def _without_boilerplate(name: str, texts: Sequence[str], present: Floats) -> str:
    """Drops an opening or an ending that the other replies have as often, such as a function's signature."""
    words, is_paid = name.split(), present > 0
    if len(words) == 1 or len(name) <= _SHORTEST_BOILERPLATE or is_paid.all():
        return name
    plain = [" ".join(text.lower().split()) for text in texts]

    def counts(part: list[str]) -> Floats:
        piece = " ".join(part).lower()
        return np.array([text.count(piece) for text in plain], dtype=float)

    def is_boilerplate(edge: list[str], rest: list[str]) -> bool:
        if len(" ".join(edge)) < _SHORTEST_BOILERPLATE:
            return False
        uses = counts(edge)
        is_usual = np.mean(uses[~is_paid] > 0) >= _BOILERPLATE and np.median(uses[is_paid]) <= np.median(uses[~is_paid])
        return bool(is_usual and not counts(rest)[~is_paid].any())

    start = max((cut for cut in range(1, len(words)) if is_boilerplate(words[:cut], words[cut:])), default=0)
    words = words[start:]
    end = min((cut for cut in range(1, len(words)) if is_boilerplate(words[cut:], words[:cut])), default=len(words))
    return " ".join(words[:end])


def _longer(uses: list[_Use], texts: Sequence[str], is_markup: bool) -> Iterator[list[_Use]]:
    """The uses that go on in the same way, for the commonest ways to the right and to the left.

    Other text never grows into markup, which would pass it off as a format.
    """
    right: defaultdict[str, list[_Use]] = defaultdict(list)
    left: defaultdict[str, list[_Use]] = defaultdict(list)
    for use in uses:
        text = texts[use.text]
        if after := _NEXT.match(text[use.end : use.end + _REACH]):
            right[_plain(after[0])].append(use._replace(end=use.end + after.end()))
        if before := _PREVIOUS.match(text[max(use.start - _REACH, 0) : use.start][::-1]):
            left[_plain(before[0][::-1])].append(use._replace(start=use.start - before.end()))
    for ways in (right, left):
        allowed = (same for way, same in ways.items() if is_markup or not MARKUP.search(way))
        yield from sorted(allowed, key=_sharing, reverse=True)[:_TRIED]


def _plain(text: str) -> str:
    return re.sub(r"\s+", " ", text.lower())


def _sharing(uses: list[_Use]) -> int:
    return len({use.text for use in uses})


def _presence(uses: list[_Use], count: int) -> Floats:
    present = np.zeros(count)
    present[[use.text for use in uses]] = 1.0
    return present
