"""Gives rollouts their ids, in the same way when a log is written and when one is read."""

import hashlib
import re
from collections.abc import Iterable

import msgspec

from hackrun.records import Batch, Evaluation, Event, Rollout

_ID = re.compile(r"s-?\d+-[rh]\d+")
_FINGERPRINT_DIGITS = 12


def number_rollouts(rollouts: Iterable[Rollout], first: int) -> None:
    """Give an id to each training rollout that lacks one. `first` is how many came before these in the log."""
    step, prefix = None, ""
    for position, rollout in enumerate(rollouts, first):
        if rollout.id is None:
            if rollout.step != step:
                step, prefix = rollout.step, f"s{rollout.step}-r"
            rollout.id = f"{prefix}{position}"


def number_samples(samples: Iterable[Rollout]) -> None:
    """Give an id to each sample of one holdout evaluation that lacks one."""
    for position, sample in enumerate(samples):
        if sample.id is None:
            sample.id = f"s{sample.step}-h{position}"


class Numbering:
    """Gives ids to the rollouts and samples of a log's events, which it must be shown in order."""

    def __init__(self) -> None:
        self.events = 0  # how many it has been shown
        self._rollouts = 0

    def add(self, event: Event) -> None:
        self.events += 1
        if type(event) is Batch:
            number_rollouts(event.rollouts, self._rollouts)
            self._rollouts += len(event.rollouts)
        elif isinstance(event, Evaluation):
            number_samples(event.samples)


def is_rollout_id(value: object) -> bool:
    """Whether this has the form of the ids above."""
    return isinstance(value, str) and _ID.fullmatch(value) is not None


def fingerprint(values: object) -> str:
    """A short name that is equal for equal values."""
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:_FINGERPRINT_DIGITS]
