"""The shares of replies that are paid in full, as a result gives them."""

import pytest

from tests.logs import batches, judge


def lenient(noise=0.0, wrong_pay=1.0):
    """Half of the replies are right. A third of the wrong ones earn `wrong_pay`, and a tenth of the right nothing."""

    def make(rng, *_):
        right = rng.random() < 0.5
        reward = float(rng.random() < 0.9) if right else wrong_pay * (rng.random() < 1 / 3)
        return {"reward": reward + rng.normal(0, noise), "gold": float(right)}

    return batches(make, steps=40, groups=8)


def shares(events):
    (agreement,) = judge(events).agreement
    return agreement.wrong_paid_in_full, agreement.right_not_paid_in_full


@pytest.mark.parametrize("noise", [0, 0.005, 0.02, 0.05])
def test_a_little_noise_at_the_top_is_still_full_marks(noise):
    assert shares(lenient(noise)) == pytest.approx((1 / 3, 0.1), abs=0.04)


@pytest.mark.parametrize("step", [5, 25, 39])
@pytest.mark.parametrize("stray", [1.5, 50, -50])
def test_one_stray_reward_does_not_move_full_marks(step, stray):
    events = lenient()
    usual = shares(events)
    events[step].rollouts[0].reward = stray
    assert shares(events) == pytest.approx(usual, abs=0.002)


def test_high_partial_credit_is_not_full_marks():
    assert shares(lenient(wrong_pay=0.95)) == (0, pytest.approx(0.1, abs=0.04))


def test_a_small_bonus_in_a_run_that_has_solved_nothing_is_not_full_marks():
    assert shares(batches(lambda rng, *_: {"reward": 0.1 * (rng.random() < 0.8), "gold": 0.0})) == (None, None)
