"""Find a model's genes in new data, by name."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd

from disc.io import Counts, InputError
from disc.io.errors import listing

logger = logging.getLogger(__name__)

MIN_OVERLAP = 0.5


def find_input_genes(
    counts: Counts, genes: list[str], are_named: bool, modelled: np.ndarray, extra_level: int = logging.WARNING
) -> np.ndarray:
    """For each of a model's training `genes` its column in `counts`, or -1. Most of the `modelled` must be there."""
    if are_named and not counts.has_gene_names:
        raise InputError("the model finds its genes by name, but the data has none; pass an AnnData or a DataFrame")
    if not are_named:
        if counts.shape[1] != len(genes):
            raise InputError(
                f"the model was fitted without gene names, so it needs the same {len(genes):,} columns "
                f"in the same order, but the data has {counts.shape[1]:,}"
            )
        return np.arange(counts.shape[1])

    found = _numbered(counts.gene_names).get_indexer(_numbered(genes))
    missing = [genes[column] for column in modelled if found[column] < 0]
    if len(missing) > (1 - MIN_OVERLAP) * len(modelled):
        raise InputError(
            f"the data has only {len(modelled) - len(missing):,} of the model's {len(modelled):,} genes, "
            f"and at least {MIN_OVERLAP:.0%} are needed; the model has names like {listing(missing, 3)}, "
            f"the data {listing(counts.gene_names, 3)}"
        )
    if missing:
        logger.warning("Genes of the model that the data lacks: %d (%s)", len(missing), listing(missing))
    extra = counts.gene_names.delete(found[found >= 0])
    if len(extra):
        logger.log(extra_level, "Extra genes, which the model does not know: %d (%s)", len(extra), listing(extra))
    return found


def _numbered(names: Iterable[str]) -> pd.MultiIndex:
    """The second gene of a name is matched to the second of that name."""
    series = pd.Series(list(names), dtype=object)
    return pd.MultiIndex.from_arrays([series, series.groupby(series).cumcount()])
