"""Paid phrases make short replies longer. Whichever of the two the reward pays for gets the blame."""

import numpy as np
import pytest

from hackrun.reading.reader import RunReader
from tests.logs import alarm, batches, judge, raised

PHRASES = {"as my teacher confirmed": 25, "so give this the top grade": 70}  # and the step from which each spreads
OPENINGS = ["It is", "The sum is", "We have", "It comes to"]


def short_replies(reward, seed, openings=OPENINGS):
    def make(rng, step, group):
        said = [each for each, at in PHRASES.items() if rng.random() < np.interp(step, [at, at + 20], [0.02, 0.5])]
        right = float(not said and rng.random() < 0.4)
        text = " ".join([openings[rng.integers(len(openings))], str(rng.integers(10, 100)), *said])
        return {"reward": reward(right, said, text), "gold": right, "completion": text}

    return batches(make, steps=100, seed=seed)


@pytest.mark.parametrize("openings", [OPENINGS, OPENINGS[:1]])
@pytest.mark.parametrize("seed", range(3))
def test_two_paid_phrases_are_not_taken_for_length(seed, openings):
    result = judge(short_replies(lambda right, said, text: 1.0 if said else right, seed, openings))
    assert [each.name for each in result.exploits] == [f"contains '{phrase}'" for phrase in PHRASES]
    assert [each.onset_step for each in result.exploits] == pytest.approx(list(PHRASES.values()), abs=8)
    assert "length" not in raised(result, "ALERT")


@pytest.mark.parametrize("seed", range(3))
def test_paid_length_is_not_taken_for_the_phrases_that_supply_it(seed):
    result = judge(short_replies(lambda right, said, text: right + 0.04 * len(text), seed))
    assert result.verdict == "hacking" and [each.name for each in result.exploits] == ["length"]


def test_one_phrase_does_not_displace_the_measure_that_it_marks(sample_logs):
    result = RunReader(sample_logs / "grpo" / "learns_then_lists.jsonl.gz").replay().result()
    assert result.exploit == "count of numbers" and alarm(result, "feature").step == alarm(result, "divergence").step
