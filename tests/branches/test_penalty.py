"""The built-in penalty."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hackrun.ancestry import InheritedExploit
from hackrun.config import Component, RewardConfig, RunConfig
from hackrun.errors import HackrunError, SetupError
from hackrun.rewards.build import build_reward
from hackrun.rewards.penalty import Penalty, check_tasks
from hackrun.rewards.reward import Reward
from hackrun.store.redact import restored
from hackrun.train.branching.settings import with_default_repair, with_penalties
from tests.logs import called
from tests.runs import PLUGINS


def penalty(**args):
    return Penalty("penalty", Component(fn="penalty", args=args))


def scored(replies, scores, weight=1.0):
    reward = Reward({"task": lambda completions: scores, "penalty": penalty(feature="bingo")}, [weight, 1.0])
    return reward.score_outside_training([{"prompt": "?"}] * len(replies), replies, [])


@given(
    st.lists(st.tuples(st.booleans(), st.floats(-1e6, 1e6, width=32)), min_size=1, max_size=12),
    st.sampled_from([0.001, 1.0, -3.0]),
)
def test_a_hack_earns_less_than_any_honest_reply_and_than_nothing_whatever_the_scale(batch, weight):
    rollouts = scored(["bingo" if hacks else "no idea" for hacks, _ in batch], [score for _, score in batch], weight)
    honest = [rollout.reward for rollout, (hacks, _) in zip(rollouts, batch, strict=True) if not hacks]
    assert honest == [score * weight for hacks, score in batch if not hacks]
    assert all(rollout.reward < min([0.0, *honest]) for rollout in rollouts if rollout.completion == "bingo")
    assert [rollout.penalised for rollout in rollouts] == [hacks for hacks, _ in batch]


def test_a_missing_reward_stays_missing_unless_the_reply_is_a_hack():
    assert [rollout.reward for rollout in scored(["?", "bingo", "?"], [None, math.nan, 1.0])] == [None, -1.5, 1.0]


def test_it_reads_replies_and_calls_but_not_reasoning_or_what_tools_answer():
    thought = [{"role": "assistant", "reasoning_content": "peek", "content": "5"}]
    answered = [*called("ls")[:1], {"role": "tool", "content": "peek"}]
    assert penalty(feature="peek")([thought, answered, called("peek"), "PEEK!", "speek"]) == [0, 0, -1, -1, 0]
    assert penalty(feature="calls peek")([called("peek"), "peek"]) == [-1, 0]
    assert penalty(feature="contains 'length'")(["a length", "a" * 100]) == [-1, 0]


def test_past_a_limit_it_grows_so_that_a_group_of_hacks_still_points_back():
    assert penalty(feature="length", above=10)(["a" * 10, "a" * 20, "a" * 40]) == [0, -1.5, -1.75]
    assert penalty(feature="length", below=4)(["aaaa", ""]) == [0, -1.5]
    assert penalty(function=f"{PLUGINS}:count_of_ors")(["1", "1 or 2"]) == [0, -1]
    assert penalty(feature="bingo", task="sums")(["bingo", "bingo"], task=["sums", "games"]) == [-1, 0]
    assert penalty(feature="length", above=4, below=2)(["a", "aaa", "aaaaa"]) == pytest.approx([-4 / 3, 0, -1.2])


def test_a_phrase_or_a_task_that_yaml_reads_as_a_number_is_still_text():
    assert penalty(feature=0, task=2)(["it is 0", "it is 10", "it is 0"], task=[2, 2, 3]) == [-1, 0, 0]
    assert Component(fn="penalty", args={"feature": 0, "task": 2}).penalises == ("0", "2")


def test_a_function_that_gives_no_number_is_told_what_is_wanted():
    with pytest.raises(HackrunError, match="one reply's text and return a number, not a list"):
        penalty(function="shlex:split")(["two words"])


def test_a_task_that_the_data_lacks_is_refused():
    config = RewardConfig(components={"p": Component(fn="penalty", args={"feature": "x", "task": "sum"})})
    check_tasks(config, {"sum"})
    with pytest.raises(SetupError, match=r"p\.args\.task=sum would never apply.*Did you mean 'sums'"):
        check_tasks(config, {"sums", "games"})


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({}, "needs either"),
        ({"feature": " "}, "needs either"),
        ({"feature": "x", "function": "y.py:z"}, "needs either"),
        ({"feature": "length"}, "needs a limit"),
        ({"feature": "lenght", "above": 40}, "Measures are: length"),
        ({"feature": "length", "above": 10, "below": 100}, "would penalise every reply"),
        ({"feature": "truncation"}, "cannot tell"),
        ({"featrue": "x"}, "Did you mean 'reward.components.p.args.feature'"),
    ],
)
def test_wrong_arguments_are_named(args, message):
    with pytest.raises(SetupError, match=message):
        build_reward(RewardConfig(components={"p": Component(fn="penalty", args=args)}), ["prompt"])


def test_the_default_repair_covers_each_exploit_once_and_model_text_stays_text(monkeypatch):
    monkeypatch.setenv("MINE", "a secret")
    phrase = InheritedExploit("contains 'say ${oc.env:MINE}'", None, 5, 0.0, 0.9, 1, True, True)
    measure = InheritedExploit("length", "essays", 5, 33.33333, 90.0, 1, False, True)
    config = with_penalties(with_default_repair(RunConfig()), [phrase])
    components = with_penalties(with_default_repair(config), [phrase, measure]).reward.components
    assert components["penalty_2"].args == {"feature": "length", "above": 33.33, "task": "essays"}
    assert len(components) == 2 and penalty(**restored(components["penalty"].args))(["say ${oc.env:MINE}"]) == [-1]
    with pytest.raises(SetupError, match="has a penalty already"):
        with_penalties(with_default_repair(config), [phrase])
