"""What a run will take, for `--dry-run`. The number of features is not known yet, so a usual one stands in."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from disc.io import Counts
from disc.posterior.arrays import THREADS
from disc.posterior.noise import Noise
from disc.posterior.start import informative_genes
from disc.run.seam import Forecast
from disc.run.threads import useful_workers

_PAIRS = 500  # of 30 features
# Newton steps' worth of work for each entry: of an informative gene, and of any other.
_FITTING, _IMPUTING = (16, 5), (5, 1)
_WRITTEN_PER_SECOND = 1e8  # entries


def forecast(counts: Counts, fitted_cells: int, genes: int) -> Forecast:
    cells, workers = counts.shape[0], useful_workers(THREADS)
    informative = len(informative_genes(np.arange(genes), fitted_cells or cells))
    steps = np.dot(fitted_cells * np.array(_FITTING) + cells * np.array(_IMPUTING), (informative, genes - informative))
    seconds = steps * _seconds_per_entry() / workers + cells * counts.shape[1] / _WRITTEN_PER_SECOND
    sample_bytes = fitted_cells * (24 * counts.nnz / cells + 4 * informative + 8 * _PAIRS)
    return Forecast(float(seconds), 2.5e8 + 4e7 * workers + sample_bytes)


def _seconds_per_entry() -> float:
    counts, pairs, noise = np.ones((64, 2_000), np.float32), np.ones((2_000, _PAIRS), np.float32), Noise(1, 1, 1)
    times = []
    with threadpool_limits(1):
        for _ in range(5):
            start = time.perf_counter()
            noise.prior(-counts, counts[0], counts[0]).scores(counts)[1] @ pairs
            times.append(time.perf_counter() - start)
    return min(times) / counts.size
