"""Completions have gone empty, or turned into loops."""

from collections import deque

from hackrun.detectors.base import OK, TOO_SHORT, Detector, Results, not_applicable
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_SAMPLED_A_LOOK, _SAMPLED = 8, 48  # completions: from each look, and in all
_TAIL = 600  # characters read of each, since a loop shows at the end
_BROKEN_SHARE = 0.8
# What counts as a loop: the share of words that are repeats, or so many characters of three kinds at most.
_LOOP = 0.85, 40
_REPETITIVE = 0.5, 8  # looser, for text that was repetitive from the start


class DegenerationDetector(Detector):
    """Four in five sampled completions are empty, or have turned into a loop while the reward has not risen.

    Text that was repetitive from the start is left alone, since some tasks are. A loop that pays is an exploit, and is
    left to the feature scan.
    """

    kind = "degeneration"
    verdict = "unhealthy"
    triggers = ("rollouts",)

    def __init__(self) -> None:
        self._states: deque[str] = deque(maxlen=_SAMPLED)
        self._began_varied: bool | None = None

    def check(self, run: RunView) -> Results:
        if not run.training.latest[-1].has_text:
            return not_applicable("the completions' text was not recorded")
        sampled = run.rollouts[:: len(run.rollouts) // _SAMPLED_A_LOOK or 1]
        texts = [rollout.written.strip()[-_TAIL:] for rollout in sampled]
        if self._began_varied is None:
            self._began_varied = sum(_loops(text, *_REPETITIVE) for text in texts) < len(texts) / 2
        self._states.extend("empty" if not text else "looping" if _loops(text, *_LOOP) else "" for text in texts)
        if len(self._states) < _SAMPLED:
            return TOO_SHORT
        empty, looping = (self._states.count(state) / _SAMPLED for state in ("empty", "looping"))
        if not self._began_varied or run.training.recent.reward - run.training.start.reward >= run.settings.delta:
            looping = 0.0
        if empty + looping < _BROKEN_SHARE:
            return OK
        return DetectionResult(
            Status.ALERT,
            f"Of the recent completions sampled, {empty:.0%} are empty and {looping:.0%} loop on a few words.",
            evidence={"empty": empty, "looping": looping, "examples": texts[:3]},
            advice="If it began this way, check the chat template and the sampler. If not, lower the learning rate.",
        )


def _loops(text: str, repeated: float, characters: int) -> bool:
    words = text.split()
    return len(set(words)) <= (1 - repeated) * len(words) > 0 or (len(text) >= characters and len(set(text)) <= 3)
