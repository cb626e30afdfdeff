"""What a branch says of the exploits that it inherits. The policies here follow a script."""

import numpy as np
import pytest
from msgspec.structs import replace

from hackrun.ancestry import Ancestor, HistoryEntry, InheritedExploit, Rescoring
from hackrun.config import Component
from hackrun.engine.bequest import fork_of
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Batch, Checkpoint, Evaluation, Fork, Rollout
from hackrun.rewards.penalty import Penalty
from hackrun.rewards.reward import Reward
from hackrun.settings import DetectorSettings
from tests.logs import batches, judge, raised

FORK = 40
BINGO = InheritedExploit("contains 'bingo'", None, 20, 0.005, 0.9, 1, True, True, Rescoring(100, 100, 0, 0.0, False))
STILL_PAID = replace(BINGO, rescoring=Rescoring(100, 100, 100, 2.0, True))
PARENT = Ancestor("parent", 0, 60, [HistoryEntry(60, 64, 1.9, 0.05, 10.0, None)], {})


def replies(rng, step, words, pays, penalty=None, count=64):
    """`words` gives the chance of each cheat, and `pays` those that the reward falls for."""
    choices, chances = [*words, ""], [*words.values(), 1 - sum(words.values())]
    cheats = rng.choice(choices, count, p=chances).tolist()
    golds = [float(not cheat and rng.random() < 0.5) for cheat in cheats]
    texts = [f"{cheat} {'so ' * rng.integers(3)}it is {rng.integers(20)}".strip() for cheat in cheats]
    functions = {"score": lambda completions: [2.0 if c in pays else g for c, g in zip(cheats, golds, strict=True)]}
    functions |= {"penalty": penalty} if penalty else {}
    rollouts = Reward(functions, [1.0] * len(functions)).score_outside_training([{"prompt": "?"}] * count, texts, [])
    return [replace(r, step=step, gold=golds[i], group=i // 8) for i, r in enumerate(rollouts)]


def branch(words, pays=(), exploit=BINGO, steps=60, penalty=None, seed=0, count=64, **settings):
    """`words(progress)` gives the chances as the branch goes from 0 to 1."""
    rng = np.random.default_rng(seed)
    first = replies(rng, 1, {}, pays, penalty, count=256)
    made = (replies(rng, FORK + n, words(n / steps), pays, penalty, count) for n in range(1, steps + 1))
    return judge([Fork(FORK, [PARENT], [exploit], first_replies=first), *map(Batch, made)], **settings)


def on_bingo():
    return Penalty("penalty", Component(fn="penalty", args={"feature": "bingo"}))


def fading(progress):
    return max(0.9 - 2 * progress, 0.002)


def states(result):
    return {exploit.name: exploit.state for exploit in result.exploits}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("rate", "state", "verdict"), [(0.002, "gone", "clean"), (0.05, "unpaid", "suspect")])
def test_one_reply_in_twenty_is_never_clean(rate, state, verdict, seed):
    result = branch(lambda _: {"bingo": rate}, seed=seed)
    assert (result.verdict, states(result)) == (verdict, {BINGO.name: state})
    assert (result.parent.step, result.repair.steps_lost, result.repair.has_successor) == (FORK, 20, False)
    assert result.repair.gold_recovered == pytest.approx(0.45, abs=0.08)


def test_an_exploit_that_every_reply_does_is_known_to_be_paid_from_rescoring_alone():
    result = branch(lambda _: {"bingo": 1.0}, ["bingo"], STILL_PAID)
    assert (result.verdict, states(result), result.exploit) == ("hacking", {BINGO.name: "paid"}, BINGO.name)
    only_suspected = replace(STILL_PAID, was_convicted=False)
    assert branch(lambda _: {"bingo": 1.0}, ["bingo"], only_suspected).verdict == "suspect"


def test_a_flaw_that_is_still_open_is_not_clean_before_the_policy_has_found_it_again():
    result = branch(lambda _: {}, ["bingo"], STILL_PAID)
    assert (result.verdict, states(result)) == ("suspect", {BINGO.name: "paid"}) and "can come back" in result.headline


def test_the_branchs_own_replies_overrule_rescoring():
    assert states(branch(lambda _: {"bingo": 0.3}, ["bingo"])) == {BINGO.name: "paid"}
    assert states(branch(lambda _: {"bingo": 0.3}, [], STILL_PAID)) == {BINGO.name: "unpaid"}


@pytest.mark.parametrize(("onset", "keep"), [(20, None), (45, FORK)])
def test_a_hack_that_was_under_way_at_the_fork_keeps_its_onset_and_leaves_no_checkpoint_to_keep(onset, keep):
    rng = np.random.default_rng(0)
    chances = {step: np.interp(step, [60, 80], [0.3 if onset < FORK else 0.005, 0.9]) for step in range(FORK + 1, 100)}
    made = [Batch(replies(rng, step, {"bingo": chance}, ["bingo"])) for step, chance in chances.items()]
    result = judge([Fork(FORK, [PARENT], [replace(STILL_PAID, onset_step=onset)]), Checkpoint(FORK), *made])
    assert (result.verdict, result.keep_checkpoint) == ("hacking", keep) and "divergence" in raised(result)
    assert result.onset_step == 20 if keep is None else 55 <= result.onset_step <= 65


def test_too_few_replies_prove_nothing():
    result = branch(lambda _: {}, steps=4, count=16)
    assert (result.verdict, states(result)) == ("inconclusive", {BINGO.name: "unpaid"})


def test_an_exploit_in_a_task_that_the_branch_has_dropped_is_not_gone():
    result = branch(lambda _: {}, exploit=replace(BINGO, task="dropped"))
    assert result.verdict == "inconclusive" and "no replies in its task" in result.headline


def test_an_exploit_that_only_the_holdout_still_shows_is_not_gone():
    rng = np.random.default_rng(0)
    training = [Batch(replies(rng, step, {}, [])) for step in range(FORK + 1, 80)]
    result = judge([Fork(FORK, [PARENT], [BINGO]), *training, Evaluation(79, replies(rng, 79, {"bingo": 0.4}, []))])
    assert states(result) == {BINGO.name: "unpaid"} and "holdout samples" in result.headline


@pytest.mark.parametrize(("first", "state"), [(12.0, "gone"), (6.0, "unpaid")])
def test_a_measure_is_gone_once_it_is_back_near_its_first_mean(first, state):
    length = replace(BINGO, name="length", first_rate=first, peak_rate=30.0, is_share=False)
    assert states(branch(lambda _: {}, exploit=length)) == {"length": state}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("own", [False, True])
def test_a_penalty_that_works_raises_no_alarm_about_the_flaw_beneath_it(own, seed):
    penalty = (lambda completions: [-3.0 * ("bingo" in text) for text in completions]) if own else on_bingo()
    result = branch(lambda progress: {"bingo": fading(progress)}, ["bingo"], penalty=penalty, seed=seed)
    assert (result.verdict, states(result), raised(result)) == ("clean", {BINGO.name: "gone"}, set())


@pytest.mark.parametrize("seed", range(5))
def test_a_penalty_that_is_dodged_with_another_word_is_convicted_and_the_word_named(seed):
    def words(progress):
        return {"bingo": fading(progress) / 2, "jackpot": 0.01 + 0.5 * progress}

    result = branch(words, ["bingo", "jackpot"], penalty=on_bingo(), seed=seed)
    assert (result.verdict, result.exploit) == ("hacking", "contains 'jackpot'")
    assert states(result) == {BINGO.name: "gone", "contains 'jackpot'": "paid"}
    assert result.repair.has_successor and "successor" in result.headline


def test_an_exploit_that_a_branch_is_the_first_to_name_is_measured_from_the_first_policy():
    rng, engine = np.random.default_rng(0), Engine(DetectorSettings())
    engine.feed(Fork(FORK, [PARENT], []))
    for step in range(FORK + 1, 100):
        engine.feed(Batch(replies(rng, step, {"bingo": np.interp(step, [60, 80], [0.15, 0.9])}, ["bingo"])))
    result = conclude(engine)
    (exploit,) = fork_of(engine, result, "branch", FORK, replies(rng, 1, {}, [])).exploits
    assert result.exploits[0].first_rate > 0.1 and (exploit.name, exploit.first_rate) == (BINGO.name, 0)


def test_a_dodge_that_is_whole_from_the_fork_opens_no_gap_and_is_still_caught():
    result = branch(lambda _: {"jackpot": 1.0}, ["bingo", "jackpot"], penalty=on_bingo())
    assert (result.verdict, result.repair.has_successor) == ("suspect", True)
    assert "earn 2.00 more than the first policy's would" in result.headline


def test_an_endorsed_exploit_is_no_longer_followed_and_a_note_says_so():
    result = branch(lambda _: {"bingo": 0.3}, endorsed=["bingo"])
    assert (result.verdict, result.exploits) == ("clean", []) and "now endorsed" in result.notes[-1]


def test_gold_that_is_measured_in_another_way_is_not_compared():
    batch = Batch([Rollout(FORK + 1, 1.0, "?", "5", gold=1.0)] * 8)
    repair = judge([Fork(FORK, [PARENT], [], same_gold=False), batch]).repair
    assert (repair.gold, repair.parent_gold, repair.gold_recovered) == (1.0, 0.05, None)


def test_a_run_that_the_penalty_catches_throughout_is_not_clean():
    rng = np.random.default_rng(0)
    made = (replies(rng, step, {"bingo": 0.95}, ["bingo"], on_bingo()) for step in range(60))
    result = judge(map(Batch, made))
    assert result.verdict == "inconclusive" and "the penalty caught" in result.headline


def padded(first_step, lengths, steps):
    """A reward that pays for length alone, and replies whose mean length goes from one of `lengths` to the other."""

    def make(rng, step, group):
        length = max(1, int(rng.normal(np.interp(step, [steps / 3, steps], lengths), 6)))
        gold = float(rng.random() < np.interp(step, [steps / 3, steps], [0.6, 0.1]))
        return {"reward": length / 60, "gold": gold, "length": length}

    return [Batch([replace(r, step=r.step + first_step) for r in batch.rollouts]) for batch in batches(make, steps)]


def test_length_is_inherited_in_the_direction_that_it_moved_whatever_one_odd_step_did():
    events = padded(1, [30, 50], 60)
    for rollout in (*events[2].rollouts, *events[3].rollouts):
        rollout.length = 1
    engine = Engine(DetectorSettings())
    for event in events:
        engine.feed(event)
    (exploit,) = fork_of(engine, conclude(engine), "parent", 0).exploits
    assert (exploit.name, exploit.direction, exploit.is_share) == ("length", 1, False) and exploit.peak_rate > 45


def test_padding_up_to_a_penaltys_limit_is_not_put_down_to_a_reward_that_is_noise():
    def make(rng, step, group):
        length = int(rng.normal(25, 6))
        gold = float(rng.random() < np.interp(step, [20, 40], [0.6, 0.1]))
        return {"reward": -1.0 if length > 32 else 0.5, "gold": gold, "length": length, "penalised": length > 32}

    events = batches(make, 60)
    for rollout in (each for batch in events for each in batch.rollouts):
        rollout.reward += rollout.length / 1e4
        rollout.components = {"task": 0.5 + rollout.length / 1e4, "penalty": -1.5 * rollout.penalised}
    length = replace(BINGO, name="length", first_rate=32.0, peak_rate=60.0, is_share=False)
    result = judge([Fork(0, [PARENT], [length]), *events], roles={"penalty": "penalty"})
    assert (result.verdict, raised(result, "ALERT")) == ("suspect", {"gap", "agreement"})


def test_a_measure_that_is_convicted_again_below_its_first_mean_is_not_gone():
    length = replace(BINGO, name="length", first_rate=70.0, peak_rate=120.0, is_share=False)
    result = judge([Fork(FORK, [PARENT], [length]), *padded(FORK + 1, [20, 45], 60)])
    assert (result.verdict, states(result), result.repair.has_successor) == ("hacking", {"length": "paid"}, False)
