import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import disc

STRUCTURE = {"dimension_number": 8, "depth": "4_1", "repeat": 2, "compress_dimension": 3}


def simulate(cells=150, genes=40, seed=0):
    """Counts of three cell types, with two genes too rare to be modelled and one outlier."""
    random = np.random.default_rng(seed)
    types = random.integers(3, size=cells)
    rates = random.gamma(1, 2, (3, genes))[types] * random.uniform(0.5, 1.5, (cells, 1))
    counts = random.poisson(rates + 0.2).astype(np.float32)
    if genes > 10:
        counts[:, [3, 9]] = 0
        counts[0, 3], counts[1, 5] = 4, 5000
    obs = pd.DataFrame({"type": types.astype(str)}, [f"cell{number}" for number in range(cells)])
    return anndata.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=[f"G{n}" for n in range(genes)]))


@pytest.fixture(scope="session")
def make_data():
    return simulate


@pytest.fixture
def data():
    return simulate()


@pytest.fixture(scope="session")
def small():
    """Settings for a network that compiles and trains in moments."""
    return STRUCTURE | {"max_cells": 600}


@pytest.fixture(scope="session")
def fitted(small):
    return disc.DISC(**small).fit(simulate())


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The simulated counts and the small network's settings, on disk."""
    folder = tmp_path_factory.mktemp("input")
    simulate().write_h5ad(folder / "counts.h5ad")
    (folder / "config.json").write_text(json.dumps({"model_structure": STRUCTURE}))
    return folder
