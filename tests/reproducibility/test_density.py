import numpy as np
import pytest
from scipy import stats

from reproducibility.analyses import density as module
from reproducibility.analyses.density import bandwidth_of, density


@pytest.mark.parametrize(
    ("values", "spread"),
    [
        ([1, 2, 3, 4, 100], 2 / 1.34),  # the quartiles
        ([0, 0, 2, 4, 4], 2),  # the deviation, where it is smaller
        ([0, 0, 0, 0, 5], 5**0.5),  # and where the quartiles are equal
        ([-0.1] * 7, 0.1),
        ([0, 0, 0], 1),
        ([3], 3),
    ],
)
def test_the_bandwidth_is_nrd0(values, spread):
    assert bandwidth_of(np.array(values)) == pytest.approx(0.9 * spread * len(values) ** -0.2)


def test_the_density_agrees_with_scipy_across_blocks(monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_ENTRIES", 100)
    values, grid = np.random.default_rng(0).poisson(9, 200), np.linspace(-2, 25, 40)
    expected = stats.gaussian_kde(values, bandwidth_of(values) / values.std(ddof=1))(grid)
    np.testing.assert_allclose(density(values, grid), expected)


def test_constant_values_give_one_kernel():
    grid = np.linspace(-3, 3, 13)
    np.testing.assert_allclose(density(np.zeros(5), grid, bandwidth=0.7), stats.norm.pdf(grid, scale=0.7))
