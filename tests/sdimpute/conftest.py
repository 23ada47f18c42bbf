import numpy as np
import pytest

from reproducibility.cidr import simulate_cidr


@pytest.fixture(scope="session")
def deep():
    """Three well-separated types with deep counts and many dropouts: 60 cells x 330 genes."""
    return simulate_cidr(3, cells_per_type=20, differential_genes=200, common_genes=100, log_mean=6.5)


@pytest.fixture(scope="session")
def umi():
    """Shallow counts whose zeros all come from sampling, 90 cells x 200 genes, and the cells' types."""
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=90)
    rates = rng.lognormal(-2.5, 1.5, 200) * rng.lognormal(0, 0.7, (3, 200))
    return rng.poisson(rates[labels] * rng.lognormal(0, 0.3, (90, 1))), labels
