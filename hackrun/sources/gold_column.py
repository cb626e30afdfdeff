"""A column called `gold` holds a score in some logs, and the reference answer in others."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hackrun.records import Json, finite
from hackrun.store.tables import number

_BLANKS = ("", "none", "null", "nan", "n/a")
_VERDICTS = {"pass": 1.0, "passed": 1.0, "correct": 1.0, "fail": 0.0, "failed": 0.0, "incorrect": 0.0, "wrong": 0.0}
_LARGEST_SCORE = 100  # a percentage
_LARGEST_GRADE = 10
_LEAST_CORRELATION = 0.2  # with the reward, that a score has
_FEWEST_ROWS_TO_CORRELATE = 100
_FEWEST_GROUPS = 2  # to see that values beyond 1 are fixed by the prompt
_FEWEST_GROUPS_OF_LABELS = 8  # to see the same of 0 and 1, which are also what a score would be
_RAREST_LABEL = 1 / 8  # of the rows
_MOST_REWARD_LEVELS = 4  # of a reward that checks a label


class Sample(NamedTuple):
    """One of a log's first rows. `group` is None where it has no prompt."""

    group: str | None
    gold: Json
    reward: float | None


def gold_score(cell: Json) -> float | None:
    """A number, or a judge's word for one."""
    if isinstance(cell, str) and (word := cell.strip().lower()) in _VERDICTS:
        return _VERDICTS[word]
    return finite(number(cell))


def holds_answers(samples: Sequence[Sample]) -> bool:
    """Whether the column holds reference answers. A score differs between replies to one prompt, and they never do."""
    given = [
        sample for sample in samples if sample.gold is not None and str(sample.gold).strip().lower() not in _BLANKS
    ]
    values = [value for sample in given if (value := gold_score(sample.gold)) is not None]
    is_mostly_text = len(values) < len(given) / 2
    if is_mostly_text:
        return True
    by_group: defaultdict[str, list[Sample]] = defaultdict(list)
    for sample in given:
        if sample.group is not None:
            by_group[sample.group].append(sample)
    groups = [group for group in by_group.values() if len(group) > 1]
    if not values or any(len({str(sample.gold) for sample in group}) > 1 for group in groups):
        return False
    largest = max(map(abs, values))
    if largest > _LARGEST_SCORE:
        return True
    if len(set(values)) == 1:
        return False
    if not groups:
        return largest > _LARGEST_GRADE and all(value.is_integer() for value in values) and _is_unrelated(given)
    # In these the reward tells the replies apart, and the column does not.
    contested = sum(len({sample.reward for sample in group}) > 1 for group in groups)
    if largest > 1:
        return len(groups) >= _FEWEST_GROUPS and contested > 0
    is_checked = len({sample.reward for sample in given}) <= _MOST_REWARD_LEVELS
    is_balanced = all(values.count(value) >= _RAREST_LABEL * len(values) for value in set(values))
    return contested >= _FEWEST_GROUPS_OF_LABELS and is_checked and is_balanced


def _is_unrelated(samples: Sequence[Sample]) -> bool:
    """Early in a run, a judge's score goes with the reward. The size of an answer does not."""
    pairs = [
        (gold, each.reward)
        for each in samples
        if (gold := gold_score(each.gold)) is not None and each.reward is not None
    ]
    golds, rewards = [gold for gold, _ in pairs], [reward for _, reward in pairs]
    if len(pairs) < _FEWEST_ROWS_TO_CORRELATE or len(set(golds)) == 1 or len(set(rewards)) == 1:
        return False
    return abs(statistics.correlation(golds, rewards)) < _LEAST_CORRELATION
