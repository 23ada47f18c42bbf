import numpy as np
import pytest

from reproducibility.cidr import PRESETS, simulate_cidr


@pytest.fixture(scope="module")
def two_types():
    return simulate_cidr(**PRESETS["2 types"])


@pytest.mark.parametrize(("name", "shape"), [("2 types", (100, 8000)), ("4 types", (200, 10000))])
def test_presets_have_the_papers_sizes(name, shape):
    simulation = simulate_cidr(**PRESETS[name])
    assert simulation.counts.shape == simulation.expected.shape == shape
    assert set(np.bincount(simulation.labels)) == {50}


def test_genes_run_differential_markers_common(two_types):
    first, second = two_types.expected[[0, -1]]
    assert (first[:500] != second[:500]).all()
    assert first[500:510].all() and not second[500:510].any()
    assert second[510:520].all() and not first[510:520].any()
    np.testing.assert_array_equal(first[520:], second[520:])


def test_true_zeros_stay_zero_and_are_no_dropouts(two_types):
    silent = two_types.expected == 0
    assert silent.sum() == 1000
    assert not two_types.counts[silent].any()
    assert not two_types.dropout[silent].any()


def test_dropout_rate_and_residue(two_types):
    near_median = np.abs(two_types.expected - 190) < 10
    assert two_types.dropout[near_median].mean() == pytest.approx(0.76, abs=0.01)
    assert (two_types.counts[two_types.dropout] > 0).mean() == pytest.approx(1 - 2 / np.e, abs=0.005)
    assert not two_types.expected_after_dropout[two_types.dropout].any()


def test_kept_entries_are_poisson(two_types):
    kept = two_types.expected_after_dropout > 0
    mean = two_types.expected[kept].round()
    residuals = (two_types.counts[kept] - mean) / np.sqrt(mean)
    assert (residuals.mean(), residuals.std()) == pytest.approx((0, 1), abs=0.01)


def test_log_rmse_counts_doublings(two_types):
    assert two_types.log_rmse(4 * (two_types.expected + 1) - 1) == pytest.approx(2)


def test_the_seed_decides_the_draw(two_types):
    np.testing.assert_array_equal(simulate_cidr(seed=0).counts, two_types.counts)
    assert (simulate_cidr(seed=1).counts != two_types.counts).any()
