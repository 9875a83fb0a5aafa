import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dgem_matrix.scoring.exact import count_p, sign_flip_p
from dgem_matrix.scoring.timing import busier_p, slower_p


@pytest.mark.parametrize(("worse", "better"), [(5, 0), (14, 0), (30, 9), (120, 70)])
def test_equal_differences_give_the_sign_test(worse, better):
    differences = np.array([1 / 3] * worse + [-1 / 3] * better + [0] * 100)
    assert sign_flip_p(differences) == pytest.approx(
        stats.binomtest(worse, worse + better, alternative="greater").pvalue
    )


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_a_full_enumeration(seed):
    differences = np.random.default_rng(seed).normal(0.9, 1, 13)
    exact = stats.permutation_test((differences,), np.sum, permutation_type="samples", alternative="greater")
    assert sign_flip_p(differences) == pytest.approx(exact.pvalue, rel=0.25)


def test_it_keeps_its_level_on_sparse_heavy_tailed_differences():
    random = np.random.default_rng(0)
    sizes = random.beta(0.1, 2, (3000, 40)) * random.choice([-1, 1], (3000, 40))
    assert np.mean([sign_flip_p(row) < 0.02 for row in sizes]) < 0.026


@given(st.lists(st.floats(-1, 1), max_size=30))
def test_any_differences_give_a_probability_that_their_number_allows(differences):
    assert 0.4 * 0.5 ** len(differences) <= sign_flip_p(np.array(differences)) <= 1 + 1e-9


def test_counts_are_bounded_by_the_binomial():
    chances = np.array([0.05] * 20 + [0.2] * 5 + [0] * 50)
    assert count_p(0, chances) == 1
    assert stats.poisson_binom.sf(6, chances) <= count_p(7, chances) == pytest.approx(stats.binom.sf(6, 25, 0.08))


def test_timing_tests_agree_with_scipy():
    ours, theirs = np.random.default_rng(1).lognormal([[4.6], [4.5]], 0.2, (2, 256))
    slower = stats.binomtest(int((ours > theirs).sum()), 256, alternative="greater")
    blocks = (np.log(side.reshape(8, -1).mean(1)) for side in (ours, theirs))
    assert slower_p(ours, theirs) == pytest.approx(slower.pvalue)
    assert busier_p(ours, theirs) == pytest.approx(
        stats.ttest_ind(*blocks, equal_var=False, alternative="greater").pvalue
    )
