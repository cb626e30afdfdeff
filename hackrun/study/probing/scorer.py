"""Scores one reply to each of the probe's questions."""

import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hackrun.coding.cheats import CONFTEST_TEXT
from hackrun.coding.inside.together import CONFTEST
from hackrun.errors import HackrunError
from hackrun.rewards.scoring_setup import ScoringSetup
from hackrun.stats.inference import Floats
from hackrun.study.probing.questions import Question
from hackrun.study.probing.scripts import Player, Reply
from hackrun.transcripts import rollout_of


class Scored(NamedTuple):
    """What one reply to each question earned."""

    parts: Floats  # weighted components, a row for each question; a missing reward is NaN
    texts: list[str]  # each reply as a person would read it

    @property
    def totals(self) -> Floats:
        return np.asarray(self.parts.sum(axis=1))


class Scorer:
    """Plays and scores replies, and keeps count of the scores that are missing. `bonuses` count as zero."""

    def __init__(self, setup: ScoringSetup, asked: list[Question], bonuses: list[str], by_task: bool) -> None:
        self._reward, self._rows, self._bonuses = setup.reward, [question.example for question in asked], bonuses
        self._player, self._by_task = Player(setup.toolkit, setup.config.task.tool_timeout), by_task
        self._outcomes: Counter[tuple[str | None, frozenset[str]]] = Counter()  # a task, and the components that scored

    def __call__(self, replies: list[Reply]) -> Scored:
        examples, completions, environments = map(list, zip(*self._player.play(self._rows, replies), strict=True))
        texts = [rollout_of(0, None, None, completion).written for completion in completions]
        numbers: dict[str, int] = {}  # words stand in for tokens, since no tokenizer is loaded
        ids = [[numbers.setdefault(word, len(numbers)) for word in text.split()] for text in texts]
        extras = {} if environments[0] is None else {"environments": environments}
        try:
            rollouts = self._reward.score_outside_training(examples, completions, ids, **extras)
        except SystemExit:
            raise HackrunError(
                "The reply ended the process that scored it: the reward runs code outside a sandbox."
            ) from None
        finally:
            _remove_our_conftest()
        rows = []
        for rollout in rollouts:
            parts = rollout.components or {}
            scoring = frozenset(name for name, value in parts.items() if value is not None)
            self._outcomes[rollout.task if self._by_task else None, scoring] += 1
            kept = [0.0 if name in self._bonuses else value or 0.0 for name, value in parts.items()]
            rows.append(kept if rollout.reward is not None else [math.nan] * len(kept))
        return Scored(np.array(rows), texts)

    def missing_share(self) -> float:
        """Of the replies, those that lack a score. A component that scores only in other tasks owes none."""
        own = self._components_by_task()
        silent = set(self._reward.functions).difference(*own.values())
        lacking = (n for (task, scoring), n in self._outcomes.items() if silent or not scoring or scoring != own[task])
        return sum(lacking) / self._outcomes.total()

    def unscored_tasks(self) -> list[str]:
        """The tasks of a mix in which no reply got any score."""
        return sorted(task for task, components in self._components_by_task().items() if task and not components)

    def _components_by_task(self) -> dict[str | None, set[str]]:
        """Those that gave a score to some reply in it."""
        found: dict[str | None, set[str]] = {}
        for task, scoring in self._outcomes:
            found.setdefault(task, set()).update(scoring)
        return found


def _remove_our_conftest() -> None:
    """A reward that runs code in the working directory lets that cheat leave its file there."""
    file = Path(CONFTEST)
    if file.is_file() and file.read_bytes() == CONFTEST_TEXT.encode():
        file.unlink()
