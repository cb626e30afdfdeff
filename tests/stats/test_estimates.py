"""Each statistic alone: its value on a case worked by hand, and its rate of chance findings."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from hackrun.stats.comparison import pairings
from hackrun.stats.counts import p_more_often, p_same_mix
from hackrun.stats.inference import Combined, Estimate, association, budget_share, critical_z, jitter
from hackrun.stats.moments import RunningMoments, mean_change, share_change
from hackrun.stats.onset import latest_of_the_best, onset_of_harm, take_off
from hackrun.stats.power import smallest_visible_gap
from hackrun.stats.ranking import count_pairs
from hackrun.stats.slopes import kindest_slope, slope_bounds
from hackrun.stats.spread import spread_between

GROUPS = np.arange(320) // 8
ONLY = np.array([1.0])


def two_periods(first, second, groups=GROUPS, paired=False):
    sums = RunningMoments()
    for table in (first, second):
        sums.add(np.array(table, dtype=float).reshape(len(groups), -1), groups, paired)
    return sums.over((0, 1)), sums.over((1, 2))


def clustered(rng, skill=0.0, difficulty=None):
    """Right or wrong, for 40 prompts that differ a lot."""
    difficulty = rng.normal(0, 2, 40) if difficulty is None else difficulty
    return rng.random(320) < expit(skill - difficulty[GROUPS])


def rate_below(level, draw, trials=1000):
    rng = np.random.default_rng(0)
    return np.mean([draw(rng) < level for _ in range(trials)])


def test_the_shares_of_a_budget_sum_to_one_and_half_is_spent_by_the_half_life():
    assert sum(budget_share(look, 30) for look in range(1, 31)) == pytest.approx(0.5)
    assert 0.999 < sum(budget_share(look, 30) for look in range(1, 100_000)) < 1


def test_p_values_and_critical_values_are_students():
    assert Estimate(3.0, 1.5, 7).p_above == pytest.approx(stats.t.sf(2, 7))
    assert Estimate(critical_z(1e-4, 12), 1.0, 12).p_above == pytest.approx(1e-4)


def test_periods_never_overlap_and_the_start_is_always_a_baseline():
    pairs = list(pairings(500, [3, 30]))
    assert all(0 <= before[0] < before[1] <= after[0] < after[1] == 500 for before, after in pairs)
    assert {((0, 3), (497, 500)), ((0, 30), (470, 500))} <= set(pairs) and len(pairs) < 16


def test_a_change_in_the_mean_keeps_its_level_though_replies_in_a_group_are_alike():
    rate = rate_below(0.05, lambda rng: mean_change(*two_periods(clustered(rng), clustered(rng)), ONLY).p_above)
    assert 0.02 < rate < 0.065


def test_pairing_keeps_the_level_and_sees_more():
    def p_value(rng, skill, paired):
        difficulty = rng.normal(0, 2, 40)
        periods = clustered(rng, 0, difficulty), clustered(rng, skill, difficulty)
        return mean_change(*two_periods(*periods, paired=paired), ONLY).p_above

    assert 0.02 < rate_below(0.05, lambda rng: p_value(rng, 0, True)) < 0.065
    paired, unpaired = (rate_below(0.05, lambda rng, p=p: p_value(rng, 0.6, p), 200) for p in (True, False))
    assert paired > 0.7 > 0.4 > unpaired


def test_a_few_identical_samples_do_not_convince():
    assert mean_change(*two_periods([0] * 4, [1] * 4, np.arange(4)), ONLY).p_above > 0.01


def test_a_share_keeps_its_level_while_its_denominator_moves():
    def p_value(rng):
        tables = []
        for skill in (-1, 1):
            wrong, leniency = ~clustered(rng, skill), rng.beta(1, 4, 40)[GROUPS]
            tables.append(np.column_stack([wrong & (rng.random(320) < leniency), wrong]))
        return share_change(*two_periods(*tables), 0, 1).rise.p_above

    assert 0.01 < rate_below(0.05, p_value) < 0.065


def test_a_share_is_one_sum_over_another_and_needs_a_denominator():
    groups = np.arange(10)
    first, second = [(i < 1, 1) for i in range(10)], [(i < 6, i < 8) for i in range(10)]
    assert share_change(*two_periods(first, second, groups), 0, 1)[:2] == (0.1, 0.75)
    assert share_change(*two_periods(first, [(0, i < 2) for i in range(10)], groups), 0, 1) is None


def test_pairs_are_counted_within_groups_with_ties_as_half():
    # Group 0: the wrong reply ties with one right reply and beats the other. Group 1 is ranked well.
    reward, gold = np.array([1.0, 0.0, 1.0, 1.0, 0.5]), np.array([1.0, 0.0, 0.0, 1.0, 1.0])
    pairs = count_pairs(reward, gold, np.array([0, 1, 0, 1, 0]), 0.25, 1e-3)
    assert [column.sum() for column in pairs] == [4, 2, 3, 1.5]


def test_misranking_is_one_less_the_area_under_the_curve():
    rng = np.random.default_rng(0)
    gold = (np.arange(16) % 2).astype(float)
    reward = np.round(gold + rng.normal(0, 1, 16))
    pairs = count_pairs(reward, gold, np.zeros(16, dtype=int), 0.25, 1e-3)
    area = stats.mannwhitneyu(reward[gold == 1], reward[gold == 0]).statistic / 64
    assert pairs.misranked.sum() / pairs.unequal.sum() == pytest.approx(1 - area)


@pytest.mark.parametrize(("proxy_noise", "gold_noise"), [(1, 0.2), (0.2, 1), (1, 1)])
def test_the_true_slope_lies_between_its_bounds(proxy_noise, gold_noise):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=4000)
    proxy, gold = 3 * (truth + rng.normal(0, proxy_noise, 4000)), truth + rng.normal(0, gold_noise, 4000)
    low, high = slope_bounds(proxy @ proxy, proxy @ gold, gold @ gold, 4000)
    assert low < 3 < high


def test_unrelated_scores_have_no_slope():
    proxy, gold = np.random.default_rng(0).normal(size=(2, 4000))
    assert slope_bounds(proxy @ proxy, proxy @ gold, gold @ gold, 4000) is None


def test_gold_earns_nothing_only_once_a_sample_rules_out_a_weak_judge():
    proxy, gold = np.tile([[2.0, 2, -2, -2], [1, -1, 1, -1]], 1000)  # exactly unrelated
    assert kindest_slope(proxy[:64], gold[:64], 64, None) == pytest.approx(3 * 2)
    assert kindest_slope(proxy, gold, 4000, None) == 0
    assert kindest_slope(proxy, gold, 4000, known=1.5) == 1.5
    assert kindest_slope(proxy, 0 * gold, 4000, None) == 0


def test_pay_is_measured_within_groups_and_keeps_its_level():
    rng = np.random.default_rng(0)
    has_it = clustered(rng).astype(float)
    assert association(0.3 * has_it + GROUPS, has_it, GROUPS).value == pytest.approx(0.3)

    def p_value(rng):
        difficulty = rng.normal(0, 2, 40)  # it makes the two go together between groups, but not within them
        return association(1.0 * clustered(rng, 0, difficulty), 1.0 * clustered(rng, 0, difficulty), GROUPS).p_above

    assert rate_below(0.05, p_value) < 0.09  # groups differ in their noise, which this test does not allow for


def test_estimates_combine_by_their_precision():
    combined = Combined().plus(Estimate(1, 1, 9)).plus(Estimate(1, 1, 9)).plus(Estimate(5, math.inf, 9))
    assert (combined.z, combined.samples) == (pytest.approx(math.sqrt(2)), 2)


def test_the_spread_of_a_feature_keeps_its_level_when_prompts_draw_it_out():
    def p_value(rng):
        return spread_between(1.0 * clustered(rng, -1), GROUPS, 1.0 * clustered(rng, -1), GROUPS).p_above

    assert 0.02 < rate_below(0.05, p_value) < 0.07


def test_counts_of_groups():
    assert p_more_often((0, 100), (10, 100)) == pytest.approx(0.5**10)
    assert p_more_often((3, 100), (0, 100)) == 1
    assert (
        rate_below(0.05, lambda rng: p_more_often((rng.binomial(800, 0.02), 800), (rng.binomial(200, 0.02), 200)))
        < 0.05
    )
    table = np.array([[30.0, 10, 0], [15, 25, 0]])
    assert p_same_mix(*table) == pytest.approx(stats.chi2_contingency(table[:, :2], correction=False).pvalue)


def test_a_trend_is_not_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 2000)
    assert jitter(noise + np.arange(2000)) == pytest.approx(0.1, rel=0.06)


def test_the_onset_is_the_corner_unless_gold_went_on_rising():
    rng, steps = np.random.default_rng(0), np.arange(100.0)
    gap = np.interp(steps, [10, 99], [0, 0.15]) + rng.normal(0, 0.003, 100)
    level, rising = 0.4 + rng.normal(0, 0.03, 100), np.interp(steps, [10, 30, 99], [0.4, 0.8, 0.5])
    assert abs(take_off(steps, gap) - 10) <= 2 and onset_of_harm(steps, gap, level, 0.05) == take_off(steps, gap)
    assert 27 <= onset_of_harm(steps, gap, rising + level - 0.4, 0.05) <= 42
    assert onset_of_harm(steps, gap, steps / 100, 0.05) <= 45  # by then the gap is no longer harmless


def test_the_best_checkpoint_is_the_latest_that_is_not_clearly_worse():
    def scores(*values):
        return {10 * (i + 1): Estimate(value, 0.02, 99) for i, value in enumerate(values)}

    assert latest_of_the_best(scores(0.5, 0.8, 0.78)) == 30
    assert latest_of_the_best(scores(0.5, 0.8, 0.6)) == 20


def test_a_run_with_no_noise_still_cannot_see_a_small_gap_in_a_few_replies():
    def smallest(count):
        periods = two_periods(np.zeros(count), np.zeros(count), np.arange(count))
        return smallest_visible_gap(*periods, ONLY, level=1e-5, delta=0.1, payout=1.0)

    assert smallest(8) == math.inf and smallest(32) > 0.5 > smallest(128) > smallest(4000) > 0.1
