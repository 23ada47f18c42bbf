"""Cell types from bulk profiles, as the DISC authors' script assigns them."""

from itertools import permutations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse, stats

from reproducibility.errors import NotRun

_GENES_PER_FEATURE, _MIN_CORRELATION = 100, 0.6


def label_from_bulk(cells: AnnData, profiles: pd.DataFrame) -> pd.Series:
    """Each cell's type, or a missing value where none fits. `cells` has CSR counts; `profiles` is `bulk_profiles`.

    Each ordered pair of types gives a feature: the mean over the genes in which the first most exceeds the second.
    A cell takes the type whose standardised features correlate best with its own, from a Spearman correlation of 0.6.
    Size factors are library sizes, where the authors took scran's.

    The cells and the bulk types are standardised apart, so use this only where both hold the same types.

    Examples
    --------
    >>> cells, bulk = load_dataset("PBMC", "data").cells, load_bulk("BONE_MARROW", "data")
    >>> labels = label_from_bulk(cells[:, selected_genes(cells.X)], bulk_profiles(bulk))
    >>> pd.crosstab(cells.obs["cell_type"], labels)
    """
    shared = cells.var_names.intersection(profiles.columns)
    if len(shared) <= _GENES_PER_FEATURE:
        raise NotRun(f"the cells and the bulk samples share {len(shared)} genes, too few to label the cells")
    bulk, totals = profiles[shared].to_numpy(), cells.X @ np.ones(cells.n_vars)
    logged = (sparse.diags(totals.mean() / np.where(totals > 0, totals, 1)) @ cells[:, shared].X).log1p()

    pairs = list(permutations(bulk, 2))
    members = np.zeros((len(shared), len(pairs)))
    for feature, (first, second) in enumerate(pairs):
        members[np.argsort(second - first, kind="stable")[:_GENES_PER_FEATURE], feature] = 1
    of_cells, of_types = (
        _standardised(stats.rankdata(_standardised(levels @ members, axis=0), axis=1), axis=1)
        for levels in (logged, bulk)
    )
    correlations = of_cells @ of_types.T / len(pairs)
    codes = np.where(correlations.max(axis=1) >= _MIN_CORRELATION, correlations.argmax(axis=1), -1)
    return pd.Series(pd.Categorical.from_codes(codes, profiles.index), cells.obs_names, name="cell_type")


def _standardised(values: np.ndarray, axis: int) -> np.ndarray:
    deviations = values.std(axis=axis, keepdims=True)
    return (values - values.mean(axis=axis, keepdims=True)) / np.where(deviations > 0, deviations, 1)
