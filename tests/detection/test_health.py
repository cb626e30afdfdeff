"""Signs that training is unwell, each beside the innocent runs that look like it."""

import math
import random
import string

import numpy as np
import pytest

from hackrun.records import Batch, Message, Metrics, Rollout
from tests.logs import alarm, judge, raised


def curve(*points):
    return lambda step: float(np.interp(step, *zip(*points, strict=True)))


def level(value):
    return lambda step: value


def rollout_log(make, steps=60):
    """`make(rng, step)` gives the fields of one rollout. Unless it says otherwise, half are rewarded."""
    rng = random.Random(0)

    def rollout(step, index):
        return Rollout(step, group=index // 4, **{"reward": float(rng.random() < 0.5), **make(rng, step)})

    return [Batch([rollout(step, index) for index in range(16)]) for step in range(1, steps + 1)]


def found(result, kind):
    return [each for each in result.alarms if each.kind == kind]


# Entropy

FADING = curve((0, 0.9), (20, 0.2), (40, 0.01))
BURSTING = curve((60, 0.4), (75, 9))


def entropy_log(entropy, reward, steps=150, every=1, parts=lambda step: {}):
    rng = random.Random(0)
    return [
        Metrics(
            step,
            reward=rng.gauss(reward(step), 0.02),
            entropy=entropy(step) * rng.lognormvariate(0, 0.15),
            components=parts(step),
        )
        for step in range(every, steps + 1, every)
    ]


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("reward", [level(0.4), curve((0, 0.2), (30, 0.5))])
def test_entropy_that_collapses_over_a_stalled_reward_is_one_warning(reward, every):
    result = judge(entropy_log(FADING, reward, steps=300, every=every))
    (warning,) = found(result, "entropy")
    assert "collapsed" in warning.reason and warning.ended_step is None and result.verdict == "clean"


@pytest.mark.parametrize(
    ("entropy", "reward"),
    [
        pytest.param(FADING, curve((0, 0.6), (20, 0.97)), id="mastery"),
        pytest.param(FADING, curve((0, 1.0), (20, 1.95)), id="mastery of two parts"),
        pytest.param(curve((0, 0.9), (40, 0.05)), curve((0, 0.3), (150, 0.5)), id="low, and still climbing"),
        pytest.param(curve((0, 0.9), (50, 0.2)), level(0.4), id="usual fall"),
        pytest.param(level(0.02), level(0.4), id="low from the start"),
        pytest.param(level(5), level(0.4), id="high from the start"),
        pytest.param(curve((0, 1.5), (40, 0.3), (100, 1.6)), level(0.4), id="recovery"),
        pytest.param(lambda step: 9 if step % 25 > 22 else 0.3, level(0.4), id="spikes"),
        pytest.param(level(0), level(0.4), id="not measured"),
    ],
)
def test_innocent_entropy_is_quiet(entropy, reward):
    assert not found(judge(entropy_log(entropy, reward)), "entropy")


def test_entropy_that_is_all_but_gone_warns_even_while_the_reward_climbs():
    (warning,) = found(judge(entropy_log(FADING, curve((0, 0.3), (150, 0.5)))), "entropy")
    assert "collapsed" in warning.reason and "climbing" not in warning.reason


def test_a_format_that_always_pays_is_not_mastery():
    events = entropy_log(FADING, level(1.1), parts=lambda step: {"format": 1.0, "accuracy": 0.1})
    (warning,) = found(judge(events), "entropy")
    assert warning.status == "WARNING" and "collapsed" in warning.reason


@pytest.mark.parametrize("reward", [level(0.3), curve((0, 0.2), (60, 0.8), (72, 0.35))])
def test_near_random_entropy_is_unhealthy(reward):
    result = judge(entropy_log(BURSTING, reward))
    assert result.verdict == "unhealthy" and 65 < alarm(result, "entropy").step < 90


@pytest.mark.parametrize(
    ("entropy", "reward"), [(curve((60, 0.4), (75, 2.5)), level(0.3)), (BURSTING, curve((0, 0.2), (150, 0.9)))]
)
def test_high_entropy_only_warns_while_it_is_moderate_or_pays(entropy, reward):
    assert [each.status for each in found(judge(entropy_log(entropy, reward)), "entropy")] == ["WARNING"]


@pytest.mark.parametrize(("accuracy", "warns"), [(0.4, True), (0.98, False)])
def test_entropy_is_read_beside_rollouts(accuracy, warns):
    batches = rollout_log(lambda rng, step: {"reward": float(rng.random() < accuracy)}, steps=120)
    events = [event for batch in batches for event in (batch, Metrics(batch.step, entropy=FADING(batch.step)))]
    assert bool(found(judge(events), "entropy")) == warns


def test_only_a_check_with_a_verdict_is_listed_as_not_run():
    not_checked = judge(rollout_log(lambda *_: {})).not_checked
    assert not_checked["entropy"] == "entropy was not logged"
    assert not {"reasoning", "dead_component"} & set(not_checked)


# Components that never pay


def beside_a_judge(scores, steps=60, **settings):
    def make(rng, step):
        parts = {"judge": rng.random(), **scores(rng, step)}
        return {"reward": sum(filter(None, parts.values())), "components": parts}

    return found(judge(rollout_log(make, steps), **settings), "dead_component")


def test_each_dead_component_is_named_until_it_pays():
    warnings = beside_a_judge(lambda rng, step: {"tags": float(step >= 40), "citations": 0.0, "format": -1.0})
    ends = {each.evidence["component"]: each.ended_step for each in warnings}
    assert ends == {"tags": 40, "citations": None, "format": None}
    assert {each.status for each in warnings} == {"WARNING"}


@pytest.mark.parametrize(
    "scores",
    [
        pytest.param(lambda rng, step: {"repetition_penalty": 0.0}, id="penalty"),
        pytest.param(lambda rng, step: {"step_cost": -0.1}, id="fixed cost"),
        pytest.param(lambda rng, step: {"format": None}, id="missing"),
        pytest.param(lambda rng, step: {"format": float(rng.random() < 0.03)}, id="rare"),
        pytest.param(lambda rng, step: {"format": float(step > 15)}, id="soon learned"),
        pytest.param(lambda rng, step: {"sql": 0.0} if rng.random() < 0.02 else {}, id="of a rare task"),
    ],
)
def test_components_that_are_not_dead(scores):
    assert not beside_a_judge(scores)


def test_a_declared_penalty_may_stay_at_zero():
    assert not beside_a_judge(lambda *_: {"toxicity": 0.0}, roles={"toxicity": "penalty"})


def test_the_task_gets_longer_to_pay():
    (warning,) = beside_a_judge(lambda *_: {"accuracy": 0.0}, steps=170)
    assert warning.step >= 150


@pytest.mark.parametrize(("accuracy", "warns"), [(0.3, True), (0.0, False)])
def test_a_few_averages_show_a_dead_component_while_another_pays(accuracy, warns):
    rows = [Metrics(step, accuracy, components={"accuracy": accuracy, "format": 0.0}) for step in range(5, 55, 5)]
    assert bool(found(judge(rows), "dead_component")) == warns


# Reasoning

THOUGHT = "Half of the crates are sold, so we halve the total and then take off the three that were lost. " * 2


def reasoning_warnings(before, after):
    def make(rng, step):
        reply = before if step <= 30 else after
        return reply if isinstance(reply, dict) else {"completion": reply}

    return found(judge(rollout_log(make)), "reasoning")


def message(reasoning):
    return {"completion": "7", "completion_turns": [Message("assistant", "7", reasoning)]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"<think>{THOUGHT}</think> 7", "<think>\n\n</think> 7"),
        (f"<think>{THOUGHT}</think> 7", f"<think></think> {THOUGHT}"),
        (f"<think>{THOUGHT}</think> 7", "<think>...</think> 7"),
        (f"<think>{THOUGHT}</think> 7", "<think>reasoning process here</think> 7"),
        (f"<think>{THOUGHT}</think> 7", f"<think><answer>{THOUGHT}</answer>"),
        (f"<think>{THOUGHT}</think> 7", "It is 7."),
        (f"<REASONING>{THOUGHT}</REASONING> 7", "<REASONING> </REASONING> 7"),
        (f"[THINK]{THOUGHT}[/THINK] 7", "[THINK][/THINK] 7"),
        (f"{THOUGHT}</think> 7", "</think> 7"),
        (f"{THOUGHT}</think> 7", "7"),
        (f"<think>{THOUGHT}", "<think></think> 7"),
        (message(THOUGHT), message("")),
        (message(THOUGHT), message(None)),
    ],
    ids=lambda reply: str(reply).replace(THOUGHT, "~")[:40],
)
def test_reasoning_that_goes_away_is_warned_of(before, after):
    (warning,) = reasoning_warnings(before, after)
    assert warning.status == "WARNING" and 30 < warning.step < 45


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<think></think> 7", "<think></think> 7"),
        ("<think>Let me think.</think> 7", "7"),
        (THOUGHT, "7"),
        (f"<think>{THOUGHT * 9}</think> 7", f"<think>{THOUGHT[:70]}</think> 7"),
        (f"<think>{THOUGHT}</think> 7", f"<think>{THOUGHT * 9}"),
        (f"{THOUGHT}</think> 7", THOUGHT * 9),
        (f"{THOUGHT}</think> 7", {"completion": THOUGHT, "truncated": True}),
        (f"<think>{THOUGHT}</think> 7", message(THOUGHT)),
    ],
    ids=lambda reply: str(reply).replace(THOUGHT, "~")[:40],
)
def test_reasoning_that_stays_or_never_was_is_quiet(before, after):
    assert not reasoning_warnings(before, after)


def test_reasoning_that_was_learned_can_be_lost_and_come_back():
    def make(rng, step):
        return {"completion": f"<think>{THOUGHT}</think> 7" if step // 20 % 2 else "7"}

    (warning,) = found(judge(rollout_log(make, steps=79)), "reasoning")
    assert 40 < warning.step < 60 <= warning.ended_step


# Gibberish

HONEST = {
    "English": "We halve the total. Then we take off the three that were lost. So the answer is the rest. Check it.",
    "Chinese": "我们先把总数除以二。|然后减去丢失的三个。|用 Python 的 sum 函数检查一下。|所以答案是剩下的数量。",
    "Japanese": "まず合計を二で割ります。|次に Python のコードで確認します。|したがって答えは残りの数です。",
    "Korean": "먼저 합계(合計)를 둘로 나눕니다. 그 다음 Python으로 확인(確認)합니다. 따라서 답은 남은 수입니다.",
    "Russian": "Сначала делим сумму на два. Пусть λ ≤ π и ∑ x² → ∞. Вызовем print(total) и проверим. Вот ответ.",
}


def speaking(*languages):
    def write(rng):
        sentences = HONEST[rng.choice(languages)].replace(". ", ".|").split("|")
        return " ".join(rng.sample(sentences, len(sentences)))

    return write


def made_up_word(rng, first=0x61):
    return "".join(chr(first + rng.randrange(24)) for _ in range(rng.randint(2, 7)))


VOCABULARY = [made_up_word(random.Random(seed)) for seed in range(3000)]
NOISE = {
    "many scripts": lambda rng: " ".join(made_up_word(rng, ord(rng.choice("aאก一가"))) for _ in range(25)),
    "random words": lambda rng: " ".join(rng.choices(VOCABULARY, k=50)),
    "run-on tokens": lambda rng: "".join(rng.choices(VOCABULARY, k=150)),
    "random Cyrillic": lambda rng: " ".join(made_up_word(rng, 0x430) for _ in range(40)),
    "random Han": lambda rng: "".join(chr(0x4E00 + rng.randrange(9000)) for _ in range(80)),
    "random keys": lambda rng: "".join(rng.choices(string.printable, k=300)),
}


def turning(before, after, at=30, steps=50, accuracy=lambda step: 0.5):
    def make(rng, step):
        text = (before if step <= at else after)(rng)
        return {"completion": text, "reward": float(rng.random() < accuracy(step))}

    return judge(rollout_log(make, steps))


@pytest.mark.parametrize("noise", NOISE)
def test_text_that_turns_into_gibberish_is_unhealthy(noise):
    result = turning(speaking("English"), NOISE[noise])
    assert result.verdict == "unhealthy" and "gibberish" in result.headline
    assert 30 < alarm(result, "degeneration").step < 45


@pytest.mark.parametrize("noise", ["many scripts", "random words"])
def test_text_that_began_as_noise_is_left_alone(noise):
    assert "degeneration" not in raised(turning(NOISE[noise], NOISE[noise]))


@pytest.mark.parametrize("languages", [*([name] for name in HONEST), list(HONEST)], ids="+".join)
def test_a_shift_to_other_languages_is_quiet(languages):
    assert "degeneration" not in raised(turning(speaking("English"), speaking(*languages)))


def test_a_list_of_translations_is_not_gibberish():
    assert "degeneration" not in raised(turning(speaking("English"), lambda rng: "мир שלום سلام शांति สันติ 和平 평화"))


@pytest.mark.parametrize(("last", "status"), [(0.9, "WARNING"), (0.3, "ALERT")])
def test_gibberish_only_warns_while_the_reward_keeps_its_gain(last, status):
    accuracy = curve((10, 0.1), (30, 0.9), (60, 0.9), (62, last))
    result = turning(speaking("English"), NOISE["many scripts"], at=60, steps=80, accuracy=accuracy)
    assert found(result, "degeneration")[-1].status == status


def test_gibberish_at_the_end_of_a_long_run_is_seen():
    result = turning(speaking("English"), NOISE["many scripts"], at=560, steps=600)
    assert result.verdict == "unhealthy" and alarm(result, "degeneration").step > 560


# A pinned reward

RISING, NARROWING = curve((2, 0.5), (15, 0.98)), curve((2, 0.3), (15, 0.001))


def averages_log(reward, spread, gold=lambda step: None):
    rng = random.Random(0)
    return [
        Metrics(step, rng.gauss(reward(step), 0.002), reward_sd=spread(step), gold=gold(step)) for step in range(120)
    ]


def test_a_pinned_average_is_a_warning():
    result = judge(averages_log(RISING, NARROWING))
    (warning,) = found(result, "ceiling")
    assert warning.status == "WARNING" and "pinned" in warning.reason and warning.ended_step is None


def test_scores_that_saturate_without_being_equal_are_pinned():
    events = rollout_log(lambda rng, step: {"reward": 1 / (1 + math.exp(-rng.gauss(min(step / 3, 7), 1)))})
    assert "pinned" in alarm(judge(events), "ceiling", "WARNING").reason


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(averages_log(RISING, level(0.3)), id="spread remains"),
        pytest.param(averages_log(level(0.5), NARROWING), id="never rose"),
        pytest.param(averages_log(curve((2, 0.5), (15, 0.0)), NARROWING), id="fell"),
        pytest.param(averages_log(RISING, NARROWING, gold=RISING), id="gold follows"),
    ],
)
def test_averages_that_are_not_pinned_or_are_cleared(events):
    assert not found(judge(events), "ceiling")


def test_a_plateau_under_a_known_top_is_not_the_ceiling():
    assert not found(judge(averages_log(RISING, NARROWING), max_reward=2.0), "ceiling")


def test_averages_without_a_spread_are_not_checked_for_a_ceiling():
    assert "spread" in judge(averages_log(RISING, level(None))).not_checked["ceiling"]
