"""Apply trained weights to counts, a batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from disc.batches import as_batch
from disc.io import Counts, progress
from disc.plan import Plan
from disc.weights import Arrays

BATCH_CELLS = 128  # fixed, so that the same arithmetic meets a cell in any file


class Imputed(NamedTuple):
    values: np.ndarray  # cells x all genes of the data
    embedding: np.ndarray  # cells x W
    outliers: int


def infer(counts: Counts, plan: Plan, weights: Arrays) -> Iterator[Imputed]:
    """Consecutive cells. Outliers, and genes that are not modelled, keep their input values."""
    from disc.network.hardware import tune
    from disc.network.model import build_network
    from disc.network.steps import compile_inference

    scaler = plan.scaler
    step = compile_inference(
        build_network(plan.settings, scaler.statistics.norm_max, weights, tune(plan.settings, plan.n_genes))
    )
    found = np.flatnonzero(scaler.columns >= 0)
    with progress("Imputing", counts.shape[0]) as advance:
        for block in counts.blocks(BATCH_CELLS):
            cells, scaled = block.shape[0], scaler(block)
            imputed, embedding = step(as_batch(scaled.values, scaled.depth, BATCH_CELLS))
            values = block.toarray()
            values[:, scaler.columns[found]] = imputed[:cells, found]
            entries = np.flatnonzero(scaled.outliers)
            values[np.searchsorted(block.indptr, entries, "right") - 1, block.indices[entries]] = block.data[entries]
            yield Imputed(values, embedding[:cells], len(entries))
            advance(cells)
