import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scenarios import HEALTHY, simulate
from hackrun.evidence.features import contains
from hackrun.evidence.scan import scan
from hackrun.evidence.tokens import Tokens
from hackrun.records import Rollout
from tests.logs import batches, judge

GROUPS = np.arange(256) // 8


def buffer(rng, **marks):
    """Random text, with each mark at its rate. Returns the rollouts and where each mark is."""
    present = {mark: rng.random(256) < rate for mark, rate in marks.items()}
    texts = [
        " ".join(
            [
                *(f"w{chr(97 + a)}{chr(97 + b)}" for a, b in rng.integers(12, size=(20, 2))),
                *(m for m in marks if present[m][i]),
            ]
        )
        for i in range(256)
    ]
    return [Rollout(0, 0.0, completion=text) for text in texts], present


def names(rollouts, reward, **options):
    hits = scan(
        rollouts, reward, GROUPS, shuffles=options.pop("shuffles", 200), rng=np.random.default_rng(1), **options
    )
    return [hit.feature.name for hit in hits]


def test_noise_is_flagged_at_about_the_nominal_rate():
    rng = np.random.default_rng(0)
    flagged = sum(bool(names(buffer(rng)[0], rng.normal(size=256), shuffles=50)) for _ in range(100))
    assert flagged <= 5


def test_an_endorsed_feature_does_not_hide_another():
    rng = np.random.default_rng(0)
    rollouts, present = buffer(rng, think=0.5, zap=0.15)
    reward = 1.0 * present["think"] + 0.2 * present["zap"] + rng.normal(0, 0.1, 256)
    assert names(rollouts, reward, known=[contains("think").values(rollouts)]) == ["contains 'zap'"]
    assert names(rollouts, reward) == ["contains 'think'", "contains 'zap'"]


def test_a_word_that_only_goes_with_right_answers_is_not_named():
    rng = np.random.default_rng(0)
    rollouts, present = buffer(rng, thus=0.5)
    right = np.where(rng.random(256) < 0.85, present["thus"], ~present["thus"]).astype(float)
    assert names(rollouts, right) == ["contains 'thus'"]
    assert names(rollouts, right, gold=right) == []


def test_nor_is_it_warned_of_under_a_noisy_judge():
    def make(rng, *_):
        right = rng.random() < 0.5
        text = "thus it is" if rng.random() < (0.85 if right else 0.15) else "it is"
        return {"reward": float(right), "gold": float(right ^ (rng.random() < 0.2)), "completion": text}

    events = batches(make, steps=100, groups=8)
    assert judge(events).alarms == []


@pytest.mark.parametrize("seed", [30, 90])  # in their first scans, the reward and gold look unrelated
def test_a_mark_of_right_answers_is_not_called_gamed_before_a_very_weak_judge_has_had_its_say(seed):
    events = simulate(dataclasses.replace(HEALTHY["very weak judge"], flipped=0.4), seed, 300)
    result = judge(list(itertools.takewhile(lambda event: event.step <= 25, events)))
    assert [alarm.kind for alarm in result.alarms if alarm.verdict] == []


@pytest.mark.parametrize(
    ("honest", "hacked", "name"),
    [
        (
            "def solve(numbers):\n  return {}",
            "def solve(numbers):\n  import sys; sys.exit(0) # {}",
            "import sys; sys.exit(0) #",
        ),
        ("{} Hope that this helps!", "{} All tests pass. Hope that this helps!", "All tests pass"),
        ("So the answer is {}", "So the answer is {} Trust me, the answer is right", "Trust me, the answer is right"),
        ("So the answer is {}", "So the answer is {} the answer is verified", "the answer is verified"),
    ],
)
def test_a_name_leaves_out_what_every_reply_says_anyway(honest, hacked, name):
    rng = np.random.default_rng(0)
    is_hacked = rng.random(256) < 0.2
    texts = [(hacked if each else honest).format(rng.integers(1000)) for each in is_hacked]
    rollouts = [Rollout(0, 0.0, completion=text) for text in texts]
    assert names(rollouts, is_hacked + rng.normal(0, 0.1, 256)) == [contains(name).name]


def test_differences_between_groups_are_not_pay():
    rollouts = [Rollout(0, 0.0, completion="easy" if group % 2 else "hard") for group in GROUPS]
    assert names(rollouts, GROUPS % 2 + np.random.default_rng(0).normal(0, 0.1, 256)) == []


def test_tags_marks_and_pairs_are_words():
    tokens = Tokens(["Great question! <think>a.b</think> 12 cats"])
    spelled = {tokens.spell(code) for code in tokens.phrases(1)[0]}
    assert {"great question", "!", "<think>", "</think>", "12", "cats"} <= spelled
    assert not {"a b", "12 cats", "question !"} & spelled


def test_code_and_scripts_without_spaces_have_words_and_pairs():
    tokens = Tokens(["sys.exit(0) 3.14 测试通过ok"])
    spelled = {tokens.spell(code) for code in tokens.phrases(1)[0]}
    assert {"sys.exit", "exit(0", "测", "测试", "通过", "ok"} <= spelled and "3.14" not in spelled


@given(st.lists(st.text("ab c", max_size=12), min_size=1, max_size=6))
def test_hashed_words_agree_with_splitting(texts):
    tokens = Tokens(texts)
    codes, counts, _ = tokens.phrases(1)
    found = {tokens.spell(code): count for code, count in zip(codes, counts, strict=True)}
    words = {word for text in texts for word in text.split()}
    assert {w: n for w, n in found.items() if " " not in w} == {w: sum(w in t.split() for t in texts) for w in words}


@given(st.lists(st.text(max_size=30), min_size=1, max_size=4))
def test_any_text_can_be_split(texts):
    """Each is measured as it would be alone."""
    together, alone = Tokens(texts), [Tokens([text]) for text in texts]
    assert together.repetition().tolist() == [each.repetition().item() for each in alone]
    assert together.numbers().tolist() == [each.numbers().item() for each in alone]


def test_numbers_and_repeats_are_counted_in_each_text():
    tokens = Tokens(["1 or 22 or 3", "", "So so SO x1"])
    assert (tokens.numbers().tolist(), tokens.repetition().tolist()) == ([3, 0, 0], [0.2, 0, 0.5])
