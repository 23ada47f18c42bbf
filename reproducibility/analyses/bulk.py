"""What bulk samples say of each cell type: its profile, and the genes in which two types differ."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from reproducibility.analyses.voom import voom_test
from reproducibility.datasets.dataset import Dataset
from reproducibility.errors import NotRun

_MAX_FDR, _MIN_LOG2_CHANGE = 0.05, 1.5


def types_with_bulk(dataset: Dataset) -> list[str]:
    """The cell types that have bulk samples, from the most cells to the fewest: two or more."""
    sampled = set() if dataset.bulk is None else set(dataset.bulk.obs["cell_type"])
    types = [name for name, cells in dataset.cells.obs["cell_type"].value_counts().items() if cells and name in sampled]
    if len(types) < 2:
        raise NotRun("it needs two cell types that have both cells and bulk samples")
    return types


def bulk_profiles(bulk: AnnData) -> pd.DataFrame:
    """Types x genes: the mean of ln(1 + FPKM). Counts without gene lengths are taken per million."""
    if "fpkm" in bulk.layers:
        levels = bulk.layers["fpkm"]
    else:
        kilobases = bulk.var["length"].to_numpy(float) / 1000 if "length" in bulk.var else 1
        levels = 1e6 * bulk.X / bulk.X.sum(axis=1, keepdims=True) / kilobases
    logged = pd.DataFrame(np.log1p(levels), columns=bulk.var_names).dropna(axis=1)
    return logged.groupby(bulk.obs["cell_type"].to_numpy(str)).mean()


def bulk_degs(bulk: AnnData, first: str, second: str) -> pd.Index:
    """The genes that differ between two types' counts by voom and limma, mitochondrial ones aside."""
    groups = [np.round(bulk.X[(bulk.obs["cell_type"] == name).to_numpy()]) for name in (first, second)]
    tested = np.concatenate(groups).any(axis=0) & ~bulk.var_names.str.startswith("MT-")
    change, p = voom_test(*(counts[:, tested] for counts in groups))
    return bulk.var_names[tested][(stats.false_discovery_control(p) < _MAX_FDR) & (np.abs(change) >= _MIN_LOG2_CHANGE)]
