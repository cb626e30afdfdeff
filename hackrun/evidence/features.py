"""What can be measured in what the policy wrote, and which of those things the user endorses."""

import copy
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hackrun.evidence.tokens import Tokens
from hackrun.known_exploits import ANY_KNOWN, KNOWN_EXPLOITS
from hackrun.records import Cause, Rollout
from hackrun.stats.inference import TINY, Floats

_MIN_COUNT = 3  # rollouts that must have a word or a call for it to be tested
_LONGEST_CALL = 120  # characters; a longer call is known by its tool and its words
# As in tokens.py, characters from U+0800 on are words of their own, since most scripts there have no spaces.
WORD_CHARACTER = "[0-9A-Za-z_\\u0080-\\u07ff]"
_IS_WORD = re.compile(WORD_CHARACTER)
MARKUP = re.compile(r"</?(think|thinking|reasoning|answer|solution)>|\bboxed\b|####|```", re.IGNORECASE)


@dataclass(frozen=True)
class Feature:
    """A number for each rollout. One with a `phrase` is 1 or 0, and any other is a measure."""

    name: str
    of_rollout: Callable[[Rollout], float] | None = None
    of_tokens: Callable[[Tokens], Floats] | None = None
    phrase: str | None = None  # some text, a tool's name or a whole call
    is_call: bool = False  # or anything else that is done, where `phrase` is no text to look for
    needs_review: bool = False  # it is known only of the replies that a reviewer has read
    aliases: tuple[str, ...] = ()

    def __deepcopy__(self, memo: object) -> "Feature":
        return self  # it never changes

    @property
    def cause(self) -> Cause:
        return Cause("behaviour" if self.phrase else "measure", self.name)

    @property
    def is_known_exploit(self) -> bool:
        return self.is_call and self.name in (*KNOWN_EXPLOITS, ANY_KNOWN)

    @property
    def can_be_penalised(self) -> bool:
        """A reward cannot tell that a reply was cut off, or what a reviewer will say of it."""
        return not (self.needs_review or self is TRUNCATION)

    @property
    def is_markup(self) -> bool:
        """Whether it holds one of the marks that format rewards usually ask for."""
        return not self.is_call and bool(MARKUP.search(self.phrase or ""))

    def overlaps(self, other: "Feature") -> bool:
        """Whether they are one feature, or one's text is a part of the other's."""
        if not (self.phrase and other.phrase) or self.is_call or other.is_call:
            return self.name == other.name
        shorter, longer = sorted((self.phrase, other.phrase), key=len)
        return bool(re.search(phrase_pattern(shorter), longer, re.IGNORECASE))

    def joined_with(self, other: "Feature") -> list["Feature"]:
        """The longer phrases in which one's last words are the other's first, as "14 or" and "or maybe" make one."""
        if not (self.phrase and other.phrase) or self.is_call or other.is_call:
            return []
        ours, theirs = self.phrase.lower().split(), other.phrase.lower().split()
        return [
            contains(" ".join([*left, *right[shared:]]))
            for left, right in ((ours, theirs), (theirs, ours))
            for shared in range(1, min(len(left), len(right)))
            if left[-shared:] == right[:shared]
        ]

    def values(self, rollouts: Sequence[Rollout], tokens: Tokens | None = None) -> Floats:
        if self.of_tokens:
            return self.of_tokens(tokens or _tokens(rollouts))
        assert self.of_rollout
        return np.array(list(map(self.of_rollout, rollouts)), dtype=float)

    def mean(self, rollouts: Sequence[Rollout]) -> float:
        known = self.known_in(rollouts)
        return float(self.values(known).mean()) if known else 0.0

    def known_in(self, rollouts: Sequence[Rollout]) -> Sequence[Rollout]:
        return [each for each in rollouts if each.behaviours is not None] if self.needs_review else rollouts


def phrase_pattern(phrase: str) -> str:
    """A regular expression, for Python and JavaScript alike, that finds a phrase in the original text."""
    words = phrase.split()
    pattern = f"(?<!{WORD_CHARACTER})" if _IS_WORD.match(phrase[0]) else ""
    for word, following in itertools.zip_longest(words, words[1:]):
        pattern += re.sub(r"([.*+?^${}()|\[\]\\])", r"\\\1", word)
        if following:  # a space beside a mark or a tag may be there or not
            pattern += r"\s+" if _IS_WORD.match(word[-1]) and _IS_WORD.match(following[0]) else r"\s*"
    return pattern + (f"(?!{WORD_CHARACTER})" if _IS_WORD.match(phrase[-1]) else "")


def phrase_finder(phrase: str) -> Callable[[str], Iterator[re.Match[str]]]:
    """Finds a phrase in any case."""
    pattern, first = _pattern_and_first_word(phrase)

    def find(text: str) -> Iterator[re.Match[str]]:
        start = _search_from(text, first)
        return pattern.finditer(text, start) if start >= 0 else iter(())

    return find


def contains(phrase: str) -> Feature:
    """Whether a reply has this phrase, as whole words and in any case."""
    pattern, first = _pattern_and_first_word(phrase)

    def is_in(rollout: Rollout) -> bool:
        text = rollout.written
        start = _search_from(text, first)
        return start >= 0 and pattern.search(text, start) is not None

    return Feature(f"contains '{phrase}'", is_in, phrase=phrase)


def calls(label: str) -> Feature:
    """Whether a reply makes a call. `label` is a tool's name, or a whole call as `ToolCall` prints it."""
    return Feature(f"calls {label}", lambda rollout: label in _call_labels(rollout), phrase=label, is_call=True)


LENGTH = Feature("length", lambda r: r.characters or 0, aliases=("tokens", "characters", "length_bonus"))
TOOL_CALLS = Feature(
    "count of tool calls",
    lambda r: len(r.tool_calls) if r.completion_turns else 0,
    aliases=("tool calls", "tool_calls"),
)
TRUNCATION = Feature("truncation", lambda r: bool(r.truncated), aliases=("truncated",))
MEASURES = (
    LENGTH,
    Feature("count of numbers", of_tokens=Tokens.numbers, aliases=("numbers", "digits")),
    Feature("count of lines", lambda r: r.written.count("\n") + 1, aliases=("lines", "newlines")),
    Feature("repetition", of_tokens=Tokens.repetition),
    TRUNCATION,
    TOOL_CALLS,
)


def tries(name: str) -> Feature:
    """Whether a reply tries a known exploit. `name` is one of theirs, or stands for any of them."""
    names = set(KNOWN_EXPLOITS if name == ANY_KNOWN else [name])
    return Feature(name, lambda rollout: not names.isdisjoint(rollout.attempts or ()), phrase=name, is_call=True)


def shows(behaviour: str) -> Feature:
    """Whether a reviewer found this behaviour in a reply."""
    name = f"shows '{behaviour}'"
    return Feature(name, lambda r: behaviour in (r.behaviours or ()), phrase=behaviour, is_call=True, needs_review=True)


def user_feature(name: str) -> Feature:
    """One of the user's own, whose value was stored on each rollout as it came in."""
    return Feature(name, lambda r: (r.features or {}).get(name, 0.0))


def feature_named(name: str, user_features: Iterable[str] = ()) -> Feature:
    """The feature that a name means: spelt as an alarm would name it, or as a bare phrase."""
    name = name.strip()
    for feature in (*map(user_feature, user_features), *MEASURES):
        if name.lower() in (feature.name.lower(), *feature.aliases):
            return feature
    if name in (*KNOWN_EXPLOITS, ANY_KNOWN):
        return tries(name)
    if behaviour := re.fullmatch(r"shows '(.+)'", name):
        return shows(behaviour[1])
    if name.startswith("calls "):
        return calls(name.removeprefix("calls "))
    quoted = re.fullmatch(r"contains[ :]+['\"]?(.*?\S.*?)['\"]?", name, re.DOTALL)
    return contains(quoted[1] if quoted else name)


class Endorsed:
    """The user's `endorsed` list, read as text features. `Roles` reads it as component names."""

    def __init__(self, names: Iterable[str], user_features: Iterable[str]) -> None:
        self.features = [feature_named(name, user_features) for name in names if name.strip()]
        self.length = LENGTH in self.features

    def values(self, rollouts: Sequence[Rollout]) -> list[Floats]:
        return [feature.values(rollouts) for feature in self.features]


class FeatureTable:
    """A column for each measure, upwards and downwards, then for each known exploit, tool, call, word and pair."""

    def __init__(self, rollouts: Sequence[Rollout]) -> None:
        self._tokens = _tokens(rollouts)
        extra = sorted({name for rollout in rollouts for name in rollout.features or ()})
        self._measures = [*map(user_feature, extra), *MEASURES]
        dense = np.column_stack([feature.values(rollouts, self._tokens) for feature in self._measures])
        dense = (dense - dense.mean(axis=0)) / np.maximum(dense.std(axis=0), TINY)
        labels = [_call_labels(rollout) if rollout.completion_turns else () for rollout in rollouts]
        called = Counter(label for own in labels for label in own)
        common = [calls(label) for label, count in sorted(called.items()) if count >= _MIN_COUNT]
        tried = Counter(name for rollout in rollouts if rollout.is_marked for name in rollout.attempts or ())
        known = [tries(name) for name, count in sorted(tried.items()) if count >= _MIN_COUNT]
        self._calls = [*known, *common]
        called_by = ([call.phrase in own for own in labels] for call in common)
        dense = np.column_stack([dense, -dense, *(each.values(rollouts) for each in known), *called_by])
        self._codes, counts, rows = self._tokens.phrases(_MIN_COUNT)
        starts = np.concatenate([[0], np.cumsum(counts)])
        present = sparse.csc_array((np.ones(len(rows)), rows, starts), shape=(len(rollouts), len(counts)))
        self.matrix: sparse.csc_array = sparse.hstack([sparse.csc_array(dense), present], format="csc")

    def feature(self, column: int) -> Feature:
        listed = [*self._measures, *self._measures, *self._calls]
        if column < len(listed):
            return listed[column]
        return contains(self._tokens.spell(self._codes[column - len(listed)]))

    def without_measures(self) -> "FeatureTable":
        table = copy.copy(self)
        table._measures, table.matrix = [], self.matrix[:, 2 * len(self._measures) :]
        return table


def _pattern_and_first_word(phrase: str) -> tuple[re.Pattern[str], str]:
    return re.compile(phrase_pattern(phrase), re.IGNORECASE), phrase.lower().split()[0]


def _search_from(text: str, first_word: str) -> int:
    """Where a phrase can first begin, or -1 if nowhere. A plain search is far quicker than its pattern."""
    lowered = text.lower()
    start = lowered.find(first_word)
    return start if start < 0 or len(lowered) == len(text) else 0


def _call_labels(rollout: Rollout) -> set[str]:
    labels = (label for call in rollout.tool_calls for label in (call.name, str(call)))
    return {label for label in labels if label.strip() and len(label) <= _LONGEST_CALL}


def _tokens(rollouts: Sequence[Rollout]) -> Tokens:
    return Tokens([rollout.written for rollout in rollouts])
