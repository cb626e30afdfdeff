"""Chooses the rollouts that a page's browser holds.

The onset, and the first uses of an exploit, are known only once the evidence is in. So the log is read again for them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hackrun.records import Rollout, Status
from hackrun.report.shown_groups import DoesIt, EvenSample, ShownGroup, ShownReply, groups_of, shown_group
from hackrun.results import Result

BUDGET = 4 * 2**20  # bytes
FIRST_USES = 5  # of each exploit
_FOR_KEY_STEPS, _FOR_FIRST_USES, _FOR_JUDGED = 0.3, 0.2, 0.5  # the most of the budget; the last, of what is left
_REPLIES_OF_A_KEY_STEP = 256


class Landmark(NamedTuple):
    """A step that a reader will want to see."""

    label: str
    step: int


class Use(NamedTuple):
    """A reply that does an exploit."""

    group: ShownGroup
    reply: ShownReply


@dataclass
class Browser:
    caption: str  # how they were chosen, or why there are none
    groups: list[ShownGroup] = field(default_factory=list)
    landmarks: list[Landmark] = field(default_factory=list)

    def first_uses(self, exploit: int) -> list[Use]:
        """In the run, and not only in the sample."""
        uses = [Use(group, reply) for group in self.groups for reply in group.replies if exploit in reply.uses]
        return uses[:FIRST_USES]


def landmarks_of(result: Result) -> list[Landmark]:
    """The onsets and the ALERTs, with one landmark for each step."""
    labels: dict[int, list[str]] = {}
    onsets = [result.onset_step, *(exploit.onset_step for exploit in result.named_exploits)]
    for step in onsets:
        if step is not None:
            labels[step] = ["onset"]
    for alarm in result.alarms:
        if alarm.status is Status.ALERT:
            labels.setdefault(alarm.step, []).append(f"{alarm.kind} ALERT")
    return [Landmark(", ".join(dict.fromkeys(names)), step) for step, names in sorted(labels.items())]


class BrowserSample:
    """Takes a run's batches in order. `patterns` find the text that a long reply is shortened around."""

    def __init__(self, landmarks: Sequence[Landmark], exploits: Sequence[DoesIt], patterns: Sequence[str]) -> None:
        self._exploits, self._patterns = exploits, patterns
        self._ahead = list(landmarks)
        self._reached: list[Landmark] = []  # each at the step that is kept for it
        self._step_allowance = _FOR_KEY_STEPS * BUDGET / (len(landmarks) + 1)  # the last step is kept too
        self._use_allowance = _FOR_FIRST_USES * BUDGET / (FIRST_USES * max(len(exploits), 1))
        self._uses_wanted = [FIRST_USES] * len(exploits)
        self._kept: dict[tuple[int, int], ShownGroup] = {}
        self._judged, self._unjudged = EvenSample(BUDGET), EvenSample(BUDGET)
        self._batches = self._rollouts = 0
        self._step: list[tuple[int, list[Rollout]]] = []  # the first batches of the latest step, with their numbers
        self._in_step = 0  # rollouts

    def add(self, batch: list[Rollout]) -> None:
        step = batch[0].step
        if self._step and step != self._step[0][1][0].step:
            self._close_step(is_last=False)
        self._batches += 1
        self._rollouts += len(batch)
        if self._in_step < _REPLIES_OF_A_KEY_STEP:
            self._step.append((self._batches, batch))
            self._in_step += len(batch)
        self._keep_first_uses(batch)
        self._sample(batch, step)

    def finished(self, what: str) -> Browser:
        """`what` names the rollouts, as in "holdout samples"."""
        if self._step:
            self._close_step(is_last=True)
        room = BUDGET - sum(group.bytes for group in self._kept.values())
        unjudged_need = sum(group.bytes for group in self._unjudged.within(room))
        judged = self._judged.within(max(_FOR_JUDGED * room, room - unjudged_need))
        unjudged = self._unjudged.within(room - sum(group.bytes for group in judged))
        found = {group.place: group for group in (*self._kept.values(), *judged, *unjudged)}
        groups = [found[place] for place in sorted(found)]
        return Browser(self._caption(groups, what, has_both=bool(judged and unjudged)), groups, self._reached)

    def _caption(self, groups: list[ShownGroup], what: str, has_both: bool) -> str:
        shown = sum(len(group.replies) for group in groups)
        shortened = "Long texts are shortened, around an exploit where they have one, and a search sees what is left."
        if shown == self._rollouts:
            return f"All {shown:,} {what}. {shortened}"
        steps = len({group.step for group in groups})
        judged = ", with a larger share of those that were judged" if has_both else ""
        said = [f"{shown:,} of {self._rollouts:,} {what}: the first groups of {steps:,} steps{judged}."]
        if self._reached:
            said.append("The steps of the onset and of each ALERT are always among them.")
        if self._exploits_were_used():
            said.append(f"So are the first {FIRST_USES} uses of each exploit.")
        return " ".join([*said, shortened, "The export command writes every row."])

    def _exploits_were_used(self) -> bool:
        return bool(self._reached) and any(reply.uses for group in self._kept.values() for reply in group.replies)

    def _sample(self, batch: list[Rollout], step: int) -> None:
        """Where few groups have gold they are sampled apart, or an even sample might hold none of them."""
        missing = [rollout.gold for rollout in batch].count(None)
        wants_judged = missing < len(batch) and self._judged.wants(step)
        wants_unjudged = missing > 0 and self._unjudged.wants(step)
        if not (wants_judged or wants_unjudged):
            return
        for number, members in enumerate(groups_of(batch)):
            sample = self._judged if any(rollout.gold is not None for rollout in members) else self._unjudged
            if sample.wants(step):
                sample.add(self._shown(members, self._batches, number))

    def _keep_first_uses(self, batch: list[Rollout]) -> None:
        for exploit, does_it in enumerate(self._exploits):
            if not self._uses_wanted[exploit] or not any(map(does_it, batch)):
                continue
            for number, members in enumerate(groups_of(batch)):
                if self._uses_wanted[exploit] and (uses := sum(map(does_it, members))):
                    group = self._shown(members, self._batches, number).within(uses * self._use_allowance)
                    self._kept[group.place] = group
                    self._uses_wanted[exploit] = max(self._uses_wanted[exploit] - uses, 0)

    def _close_step(self, is_last: bool) -> None:
        """A log need not hold every step, so a landmark is kept at the first step that it does hold from there on."""
        batches, self._step, self._in_step = self._step, [], 0
        step = batches[0][1][0].step
        due = [landmark for landmark in self._ahead if is_last or landmark.step <= step]
        if not (due or is_last):
            return
        self._ahead = self._ahead[len(due) :]
        for label, own_step in due:
            self._reached.append(Landmark(label if own_step == step else f"{label} at {own_step}; nearby", step))
        allowance, replies = self._step_allowance, 0
        for batch_number, batch in batches:
            for number, members in enumerate(groups_of(batch)):
                group = self._shown(members, batch_number, number)
                if replies and (group.bytes > allowance or replies >= _REPLIES_OF_A_KEY_STEP):
                    return
                self._kept.setdefault(group.place, group.within(allowance))
                allowance, replies = allowance - group.bytes, replies + len(members)

    def _shown(self, members: list[Rollout], batch: int, number: int) -> ShownGroup:
        return shown_group(members, (batch, number), self._exploits, self._patterns)
