import math
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wmo_search import statistics


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 9))
def test_on_wins_and_losses_the_final_test_is_the_exact_sign_test(wins, losses, ties):
    exact = sum(math.comb(wins + losses, n) for n in range(losses + 1)) / 2 ** (wins + losses)
    assert statistics.p_value([1] * wins + [0] * ties + [-1] * losses) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("values", "weights"),
    [([1, -1], [1, 1]), ([0.1, -0.9], [9, 1]), ([1, 0.25, 0, -0.5], [1, 4, 3, 4])],
    ids=["coins", "small wins and rare crashes", "mixed"],
)
def test_looking_after_every_group_keeps_the_error_rate(values, weights):
    rng, wrong = Random(0), []
    for _ in range(400):
        seen = rng.choices(values, weights, k=25)
        looks = (statistics.above(seen[:n], 0, 0.1, complete=n == 25) for n in range(1, 26))
        wrong.append(any(looks))
    assert fmean(wrong) <= 0.1


def test_small_steady_wins_need_enough_groups_to_rule_out_rare_large_losses():
    assert [statistics.above([0.1] * n, 0, 0.1, complete=True) for n in (20, 30)] == [False, True]


@given(st.lists(st.sampled_from([-1, -0.5, 0, 0.2, 1, 1]), min_size=1, max_size=30), st.booleans())
def test_the_interval_holds_the_mean_and_agrees_with_the_verdict(differences, complete):
    low = statistics.lowest_mean(differences, 0.05, complete=complete)
    high = -statistics.lowest_mean([-one for one in differences], 0.05, complete=complete)
    assert low <= fmean(differences) <= high
    assert (low >= 0) == statistics.above(differences, 0, 0.05, complete=complete)


@pytest.mark.parametrize("alpha", [0.1, 0.04, 0.001])
@pytest.mark.parametrize(("margin", "difference"), [(0, 1), (0.1, 0)])
def test_the_groups_needed_are_just_enough(alpha, margin, difference):
    needed = statistics.groups_needed(alpha, margin)
    proven = [
        statistics.above([difference] * n, -margin, alpha, complete=True)
        for n in (needed - 1, needed)
    ]
    assert proven == [False, True]


def test_the_shares_of_all_proofs_stay_within_the_error_rate():
    assert sum(statistics.share(0.05, n) for n in range(60)) == pytest.approx(0.05)
