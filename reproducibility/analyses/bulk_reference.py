"""A data set's bulk samples, on the genes that the cells have too."""

import numpy as np
import pandas as pd

from reproducibility.analyses.bulk import types_with_bulk
from reproducibility.datasets.dataset import Dataset
from reproducibility.errors import NotRun


def bulk_on_genes(dataset: Dataset, genes: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
    """Samples x shared genes, indexed by cell type and in FPKM where the source has it; and their places in `genes`."""
    types, bulk = types_with_bulk(dataset), dataset.bulk
    assert bulk is not None
    if not len(columns := np.flatnonzero(genes.isin(bulk.var_names))):
        raise NotRun("the cells and the bulk samples share no gene name")
    samples = bulk.to_df("fpkm" if "fpkm" in bulk.layers else None)[genes[columns]]
    return samples.set_axis(bulk.obs["cell_type"].to_numpy(str)).loc[types], columns


def bulk_markers(samples: pd.DataFrame, per_type: int) -> list[str]:
    """The genes whose mean lies furthest above that of every other type: each type's best, then its next."""
    means = samples.groupby(level=0, sort=False).mean()
    leads = [(means.loc[name] - means.drop(index=name).max()).nlargest(per_type).index for name in means.index]
    return list(dict.fromkeys(gene for of_rank in zip(*leads, strict=True) for gene in of_rank))
