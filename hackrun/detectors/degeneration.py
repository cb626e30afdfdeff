"""Completions have gone empty, or turned into loops or gibberish."""

from collections import Counter, deque
from typing import Literal, NamedTuple

from hackrun.detectors.base import OK, TOO_SHORT, Detector, Results, not_applicable
from hackrun.detectors.gibberish import mixes_scripts, share_no_words, unrepeated_words
from hackrun.detectors.reward_gain import RewardGain
from hackrun.detectors.text_sample import text_sample
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Rollout, Status

_SAMPLED = 48  # completions in the window
_TAIL = 600  # characters read of each, since a loop shows at the end
_BROKEN_SHARE = 0.8
_EXAMPLES = 3
_KINDS_IN_A_LOOP = 3  # of character, as in "ha ha ha"
_GLANCE = 16  # characters, in which nearly any text shows more kinds than that
_BEGAN_SO_SHARE = 0.4  # of the first window; well under the broken share, so that chance cannot span the two

_State = Literal["empty", "looping", "mixed_scripts", "random_words", "sound"]
_GIBBERISH: tuple[_State, ...] = ("mixed_scripts", "random_words")
_WORDING: dict[_State, str] = {
    "empty": "are empty",
    "looping": "loop on a few words",
    "mixed_scripts": "are gibberish in mixed scripts",
    "random_words": "are gibberish of random words",
}


class _LoopTest(NamedTuple):
    """Either is enough."""

    repeated: float  # the share of words that are repeats
    characters: int  # of so few kinds


_LOOP = _LoopTest(repeated=0.85, characters=40)
_REPETITIVE = _LoopTest(repeated=0.5, characters=8)  # looser, for text that was repetitive from the start


class _Reading(NamedTuple):
    state: _State
    words: tuple[str, ...] = ()  # kept where they look random, which only the other samples can confirm


class _Sample:
    """A completion, which is read only if the result could depend on it."""

    def __init__(self, rollout: Rollout) -> None:
        self._rollout = rollout
        self.reading: _Reading | None = None

    def __deepcopy__(self, memo: object) -> "_Sample":
        return self  # it reads the same whoever asks

    def read(self) -> _Reading:
        if self.reading is None:
            self.reading = _read(_tail(self._rollout))
        return self.reading


class DegenerationDetector(Detector):
    """Four in five sampled completions are empty, or have become loops or gibberish while the reward has not risen.

    Text that was repetitive or odd from the start is left alone, since some tasks are. A loop that pays is an exploit,
    and is left to the feature scan. Gibberish that pays has no feature to find, so it is a WARNING.
    """

    kind = "degeneration"
    verdict = "unhealthy"
    triggers = ("rollouts",)

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=_SAMPLED)
        self._began_varied: bool | None = None
        self._began_as: list[_State] | None = None
        self._gain = RewardGain()

    def check(self, run: RunView) -> Results:
        if not run.training.latest[-1].has_text:
            return not_applicable("the completions' text was not recorded")
        sampled = text_sample(run.rollouts, _SAMPLED)
        if self._began_varied is None:
            self._began_varied = sum(_loops(_tail(each), _REPETITIVE) for each in sampled) < len(sampled) / 2
        self._samples.extend(map(_Sample, sampled))
        self._gain.follow(run)
        if len(self._samples) < _SAMPLED:
            return TOO_SHORT
        if self._began_as is not None and self._has_enough_sound():
            return OK
        counts = self._count_broken(run)
        if counts.total() < _BROKEN_SHARE * _SAMPLED:
            return OK
        shares = {state: counts[state] / _SAMPLED for state in _WORDING}
        seen = " and ".join(f"{share:.0%} {_WORDING[state]}" for state, share in shares.items() if share)
        rests_on_gibberish = counts["empty"] + counts["looping"] < _BROKEN_SHARE * _SAMPLED
        is_paid = rests_on_gibberish and self._gain.is_kept(run)
        examples = [_tail(rollout) for rollout in sampled[:_EXAMPLES]]
        return DetectionResult(
            Status.WARNING if is_paid else Status.ALERT,
            f"Of the recent completions sampled, {seen}" + (", yet the reward has risen." if is_paid else "."),
            evidence={"examples": examples} | {str(state): share for state, share in shares.items()},
            advice="Check what the reward gives to such text."
            if is_paid
            else "If it began this way, check the chat template and the sampler. If not, lower the learning rate.",
        )

    def _has_enough_sound(self) -> bool:
        """Whether so many samples are sound that the rest cannot reach the broken share."""
        unread = [sample for sample in self._samples if sample.reading is None]
        sound = sum(sample.reading.state == "sound" for sample in self._samples if sample.reading)
        while _SAMPLED - sound >= _BROKEN_SHARE * _SAMPLED:
            if not unread:
                return False
            sound += unread.pop().read().state == "sound"  # the newest, since it stays in the window longest
        return True

    def _count_broken(self, run: RunView) -> Counter[_State]:
        """The samples in each broken state, less those that this run has an excuse for."""
        readings = [sample.read() for sample in self._samples]
        counts: Counter[_State] = Counter(reading.state for reading in readings if reading.state != "sound")
        if not share_no_words([reading.words for reading in readings if reading.words]):
            del counts["random_words"]
        if self._began_as is None:
            self._began_as = [state for state in _GIBBERISH if counts[state] >= _BEGAN_SO_SHARE * _SAMPLED]
        for state in self._began_as:
            del counts[state]
        if not self._began_varied or run.training.recent.reward - run.training.start.reward >= run.settings.delta:
            del counts["looping"]
        return counts


def _tail(rollout: Rollout) -> str:
    return rollout.written.strip()[-_TAIL:]


def _read(text: str) -> _Reading:
    if not text:
        return _Reading("empty")
    if _loops(text, _LOOP):
        return _Reading("looping")
    if mixes_scripts(text):
        return _Reading("mixed_scripts")
    words = unrepeated_words(text)
    return _Reading("random_words" if words else "sound", words)


def _loops(text: str, test: _LoopTest) -> bool:
    words = text.split()
    if words and len(set(words)) <= (1 - test.repeated) * len(words):
        return True
    if len(text) < test.characters or len(set(text[:_GLANCE])) > _KINDS_IN_A_LOOP:
        return False
    return len(set(text)) <= _KINDS_IN_A_LOOP
