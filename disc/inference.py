"""Apply trained weights to counts, a batch at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from disc.batches import Batch, as_batch
from disc.io import Counts, progress
from disc.plan import Plan
from disc.scaling import Scaler
from disc.settings import Settings
from disc.weights import Arrays

BATCH_CELLS = 128  # fixed, so that the same arithmetic meets a cell in any file

Step = Callable[[Batch], tuple[np.ndarray, np.ndarray]]  # to the modelled genes' counts, and the embedding


class Imputed(NamedTuple):
    values: np.ndarray  # cells x all genes of the data
    embedding: np.ndarray  # cells x W
    outliers: int


def infer(counts: Counts, plan: Plan, weights: Arrays) -> Iterator[Imputed]:
    """Consecutive cells."""
    step = compile_network(plan.settings, plan.scaler.statistics.norm_max, weights)
    return (impute_batch(block, plan.scaler, step) for block in _batches(counts, "Imputing"))


def embed(counts: Counts, plan: Plan, weights: Arrays) -> np.ndarray:
    """The embedding alone, cells x W."""
    step = compile_network(plan.settings, plan.scaler.statistics.norm_max, weights)
    scaled = map(plan.scaler, _batches(counts, "Embedding"))
    return np.concatenate([step(as_batch(values, depth, BATCH_CELLS))[1][: len(depth)] for values, depth, _ in scaled])


def compile_network(settings: Settings, norm_max: np.ndarray, weights: Arrays) -> Step:
    from disc.network.hardware import tune
    from disc.network.model import build_network
    from disc.network.steps import compile_inference

    return compile_inference(build_network(settings, norm_max, weights, tune(settings, len(norm_max))))


def impute_batch(block: sparse.csr_matrix, scaler: Scaler, step: Step) -> Imputed:
    """Up to `BATCH_CELLS` cells. Outliers, and genes that are not modelled, keep their input values."""
    cells, scaled, found = block.shape[0], scaler(block), np.flatnonzero(scaler.columns >= 0)
    imputed, embedding = step(as_batch(scaled.values, scaled.depth, BATCH_CELLS))
    values = block.toarray()
    values[:, scaler.columns[found]] = imputed[:cells, found]
    entries = np.flatnonzero(scaled.outliers)
    values[np.searchsorted(block.indptr, entries, "right") - 1, block.indices[entries]] = block.data[entries]
    return Imputed(values, embedding[:cells], len(entries))


def _batches(counts: Counts, description: str) -> Iterator[sparse.csr_matrix]:
    with progress(description, counts.shape[0]) as advance:
        for block in counts.blocks(BATCH_CELLS):
            yield block
            advance(block.shape[0])
