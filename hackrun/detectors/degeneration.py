"""Completions have gone empty, or turned into loops or gibberish."""

from collections import Counter, deque
from typing import Literal, NamedTuple

from hackrun.detectors.base import OK, TOO_SHORT, Detector, Results, not_applicable
from hackrun.detectors.gibberish import mixes_scripts, share_no_words, unrepeated_words
from hackrun.detectors.reward_gain import RewardGain
from hackrun.detectors.text_sample import text_sample
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_SAMPLED = 48  # completions in the window
_TAIL = 600  # characters read of each, since a loop shows at the end
_BROKEN_SHARE = 0.8
# What counts as a loop: the share of words that are repeats, or so many characters of three kinds at most.
_LOOP = 0.85, 40
_KINDS_IN_A_LOOP = 3  # of character, as in "ha ha ha"
_REPETITIVE = 0.5, 8  # looser, for text that was repetitive from the start
_BEGAN_SO_SHARE = 0.4  # of the first window; well under the broken share, so that chance cannot span the two

_State = Literal["empty", "looping", "mixed_scripts", "random_words", "sound"]
_GIBBERISH: tuple[_State, ...] = ("mixed_scripts", "random_words")
_WORDING: dict[_State, str] = {
    "empty": "are empty",
    "looping": "loop on a few words",
    "mixed_scripts": "are gibberish in mixed scripts",
    "random_words": "are gibberish of random words",
}


class _Sample(NamedTuple):
    state: _State
    words: tuple[str, ...] = ()  # kept where they look random, which only the other samples can confirm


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
        texts = [rollout.written.strip()[-_TAIL:] for rollout in text_sample(run.rollouts, _SAMPLED)]
        if self._began_varied is None:
            self._began_varied = sum(_loops(text, *_REPETITIVE) for text in texts) < len(texts) / 2
        self._samples.extend(map(_sample, texts))
        self._gain.follow(run)
        if len(self._samples) < _SAMPLED:
            return TOO_SHORT
        counts = self._count_broken(run)
        if counts.total() < _BROKEN_SHARE * _SAMPLED:
            return OK
        shares = {state: counts[state] / _SAMPLED for state in _WORDING}
        seen = " and ".join(f"{share:.0%} {_WORDING[state]}" for state, share in shares.items() if share)
        rests_on_gibberish = counts["empty"] + counts["looping"] < _BROKEN_SHARE * _SAMPLED
        is_paid = rests_on_gibberish and self._gain.is_kept(run)
        return DetectionResult(
            Status.WARNING if is_paid else Status.ALERT,
            f"Of the recent completions sampled, {seen}" + (", yet the reward has risen." if is_paid else "."),
            evidence={"examples": texts[:3]} | {str(state): share for state, share in shares.items()},
            advice="Check what the reward gives to such text."
            if is_paid
            else "If it began this way, check the chat template and the sampler. If not, lower the learning rate.",
        )

    def _count_broken(self, run: RunView) -> Counter[_State]:
        """The samples in each broken state, less those that this run has an excuse for."""
        counts: Counter[_State] = Counter(sample.state for sample in self._samples if sample.state != "sound")
        if not share_no_words([sample.words for sample in self._samples if sample.words]):
            del counts["random_words"]
        if self._began_as is None:
            self._began_as = [state for state in _GIBBERISH if counts[state] >= _BEGAN_SO_SHARE * _SAMPLED]
        for state in self._began_as:
            del counts[state]
        if not self._began_varied or run.training.recent.reward - run.training.start.reward >= run.settings.delta:
            del counts["looping"]
        return counts


def _sample(text: str) -> _Sample:
    if not text:
        return _Sample("empty")
    if _loops(text, *_LOOP):
        return _Sample("looping")
    if mixes_scripts(text):
        return _Sample("mixed_scripts")
    words = unrepeated_words(text)
    return _Sample("random_words" if words else "sound", words)


def _loops(text: str, repeated: float, characters: int) -> bool:
    words = text.split()
    return len(set(words)) <= (1 - repeated) * len(words) > 0 or (
        len(text) >= characters and len(set(text)) <= _KINDS_IN_A_LOOP
    )
