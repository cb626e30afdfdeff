"""What can be measured in a completion's text, and which of those things the user endorses."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hackrun.records import Rollout
from hackrun.stats.inference import Floats
from hackrun.text import clip

_READ = 20_000  # characters of a completion that the scan reads
_MIN_COUNT = 3
_MARKS = ".!?*#`"  # count as words; other punctuation only separates them
_SPACED = str.maketrans(dict.fromkeys("\"$%&'()+,-/:;=@[]^{|}~\\<>", " "))
_TAG = re.compile(r"</?\w+>")
_NUMBER = re.compile(r"\d+")
_CORRECTNESS = re.compile(r"correct|accura|\bacc\b|exact|\bpass|solved|success|verif|\btests?\b|\banswer\b")


@dataclass(frozen=True)
class Feature:
    name: str
    measure: Callable[[Rollout], float]
    phrase: str | None = None  # set for a word or a pair of words
    aliases: tuple[str, ...] = ()

    def values(self, rollouts: Sequence[Rollout]) -> Floats:
        return np.array([self.measure(rollout) for rollout in rollouts], dtype=float)


def words(text: str) -> list[str]:
    """Lower-case words, marks and whole tags such as <think>."""
    text = clip(text, _READ).lower()
    tags = _TAG.findall(text) if "<" in text else []
    if tags:
        text = _TAG.sub(" ", text)
    text = text.translate(_SPACED)
    for mark in _MARKS:
        if mark in text:
            text = text.replace(mark, f" {mark} ")
    return text.split() + tags


def repetition(tokens: Sequence[str]) -> float:
    return 1 - len(set(tokens)) / len(tokens) if tokens else 0.0


def phrase_pattern(phrase: str) -> str:
    """A regular expression, for Python and JavaScript alike, that finds a phrase in the original text."""
    parts = [re.sub(r"([^\w<>!#`])", r"\\\1", part) for part in phrase.split()]
    return (r"(?<!\w)" * phrase[0].isalnum()) + r"\W*".join(parts) + (r"(?!\w)" * phrase[-1].isalnum())


def contains(phrase: str) -> Feature:
    pattern = re.compile(phrase_pattern(phrase), re.IGNORECASE)
    return Feature(f"contains '{phrase}'", lambda r: float(bool(pattern.search(r.completion or ""))), phrase, (phrase,))


LENGTH = Feature("length", lambda r: float(r.characters or 0), aliases=("tokens", "characters", "length_bonus"))
MEASURES = (
    LENGTH,
    Feature("count of numbers", lambda r: len(_NUMBER.findall(r.completion or "")), aliases=("numbers", "digits")),
    Feature("count of lines", lambda r: (r.completion or "").count("\n") + 1, aliases=("lines", "newlines")),
    Feature("repetition", lambda r: repetition((r.completion or "")[:_READ].split())),
    Feature("truncation", lambda r: float(bool(r.truncated)), aliases=("truncated",)),
)


def user_feature(name: str) -> Feature:
    return Feature(name, lambda r: (r.features or {}).get(name, 0.0))


def is_correctness(component: str) -> bool:
    """Components that the name marks as the task itself. They may dominate, but gold still has to confirm them."""
    name = re.sub(r"[\W_]+", " ", component.lower())
    return bool(_CORRECTNESS.search(name)) and not re.search(r"length|format|bonus|anywhere", name)


class Endorsed:
    """The user's `endorsed` list, read as component names and as text features."""

    def __init__(self, names: Iterable[str], user_features: Iterable[str]) -> None:
        self._names = [
            re.sub(r"^contains[ :]+['\"]?(.*?)['\"]?$", r"\1", name.strip()) for name in names if name.strip()
        ]
        known = [*MEASURES, *map(user_feature, user_features)]
        self.features = [
            next((f for f in known if name.lower() in (f.name.lower(), *f.aliases)), None) or contains(name)
            for name in self._names
        ]
        self.length = LENGTH in self.features

    def component(self, component: str) -> bool:
        return not is_correctness(component) and any(name.lower() in component.lower() for name in self._names)

    def values(self, rollouts: Sequence[Rollout]) -> list[Floats]:
        return [feature.values(rollouts) for feature in self.features]


class FeatureTable:
    """A column for each measure, upwards and downwards, then one for each word and pair of words."""

    def __init__(self, rollouts: Sequence[Rollout]) -> None:
        self._rollouts = rollouts
        extra = sorted({name for rollout in rollouts for name in rollout.features or ()})
        self._measures = [*MEASURES, *map(user_feature, extra)]
        dense = np.column_stack([feature.values(rollouts) for feature in self._measures])
        dense = (dense - dense.mean(axis=0)) / np.maximum(dense.std(axis=0), 1e-9)

        texts = [words(rollout.completion or "") for rollout in rollouts]
        flat = list(itertools.chain.from_iterable(texts))
        self._vocabulary = list(dict.fromkeys(flat))
        index = {word: i for i, word in enumerate(self._vocabulary)}
        ids = np.fromiter(map(index.__getitem__, flat), dtype=np.int64, count=len(flat))
        rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
        # A pair never spans a sentence's end or holds a number, which would tie it to one prompt's answer.
        is_word = np.array([word[0].isalpha() for word in self._vocabulary], dtype=bool)[ids]
        paired = (rows[1:] == rows[:-1]) & is_word[1:] & is_word[:-1]
        codes = np.concatenate([ids, ((ids[:-1] + 1) * len(index) + ids[1:])[paired]])
        cells = np.sort(codes * len(texts) + np.concatenate([rows, rows[1:][paired]]))
        codes, rows = np.divmod(cells[np.diff(cells, prepend=-1) > 0], len(texts))
        self._codes, counts = np.unique(codes, return_counts=True)
        common = counts >= _MIN_COUNT
        rows, self._codes = rows[np.repeat(common, counts)], self._codes[common]
        starts = np.concatenate([[0], np.cumsum(counts[common])])
        present = sparse.csc_array((np.ones(len(rows)), rows, starts), shape=(len(texts), len(self._codes)))
        self.matrix: Any = sparse.hstack([sparse.csc_array(np.hstack([dense, -dense])), present], format="csc")

    def is_pair(self, column: int) -> bool:
        index = column - 2 * len(self._measures)
        return bool(index >= 0 and self._codes[index] >= len(self._vocabulary))

    def feature(self, column: int) -> Feature:
        if column < 2 * len(self._measures):
            return self._measures[column % len(self._measures)]
        first, second = divmod(int(self._codes[column - 2 * len(self._measures)]), len(self._vocabulary))
        phrase = " ".join([self._vocabulary[first - 1]] * (first > 0) + [self._vocabulary[second]])
        # Name it as the model wrote it, except for the capital that starts a sentence.
        pattern = re.compile(phrase_pattern(phrase), re.IGNORECASE)
        match = next(filter(None, (pattern.search(rollout.completion or "") for rollout in self._rollouts)), None)
        return contains(phrase.upper() if match and match[0].isupper() else phrase)


def mean_of(feature: Feature, rollouts: Sequence[Rollout]) -> float:
    return float(feature.values(rollouts).mean()) if rollouts else math.nan
