"""How much of a true difference each method keeps: the figures of samples.md and trust.md.

    python docs/guides/shrinkage.py kang_ifnb.h5ad posterior sdimpute disc --seeds 0

The file has counts, with `condition` (two values) and `cell_type` in `obs`.
"""

import argparse
from itertools import product

import anndata
import numpy as np
from scipy import sparse

import disc
import sdimpute

METHODS = {"posterior": disc.posterior.impute, "sdimpute": sdimpute.impute, "disc": disc.impute}
CELLS, GENES, PLANTED = 1700, 700, 20
HIGH_COUNT, HIDDEN_SHARE = 10, 0.01


class Experiment:
    """Random cells and genes with known differences. Genes are chosen on the other cells, so chance favours none."""

    def __init__(self, data: anndata.AnnData, seed: int) -> None:
        self.seed, random = seed, np.random.default_rng(seed)
        cells, others = np.split(random.permutation(data.n_obs), [min(CELLS, data.n_obs // 2)])
        matrix = sparse.csr_matrix(data.X)
        genes = random.permutation(np.flatnonzero(matrix[others].mean(axis=0).A1 > 0.1))[:GENES]
        counts = matrix[:, genes].toarray().astype(int)
        treated = (data.obs["condition"] == data.obs["condition"].iloc[-1]).to_numpy()
        of_type = (data.obs["cell_type"] == data.obs["cell_type"].mode()[0]).to_numpy()

        response = log_ratio(counts[others], treated[others], ~treated[others])
        in_type = counts[others][of_type[others]].mean(axis=0)
        steady = np.flatnonzero((abs(response) < 0.5) & (in_type > 0.2))
        everywhere, one_type = steady[:PLANTED], steady[PLANTED : 2 * PLANTED]

        counts, treated, of_type = counts[cells], treated[cells], of_type[cells]
        half = random.random(len(cells)) < 0.5
        for entries in np.ix_(half, everywhere), np.ix_(half & of_type, one_type):
            counts[entries] = random.binomial(counts[entries], 0.5)
        self.hidden = (counts >= HIGH_COUNT) & (random.random(counts.shape) < HIDDEN_SHARE)
        self.hidden_counts, self.counts = counts[self.hidden], np.where(self.hidden, 0, counts)
        self.samples = 2 * treated + half
        # The higher cells, the lower cells, and the genes.
        self.differences = {
            "condition": (treated, ~treated, np.flatnonzero(response > 2)),
            "planted in all types": (~half, half, everywhere),
            "planted in one type": (~half & of_type, half & of_type, one_type),
        }

    def shares_kept(self, method: str, by_sample: bool) -> dict[str, float]:
        values = METHODS[method](self.counts, seed=self.seed, batch_key=self.samples if by_sample else None)
        kept = {
            name: log_ratio(values, high, low)[genes].mean() / log_ratio(self.counts, high, low)[genes].mean()
            for name, (high, low, genes) in self.differences.items()
        }
        return kept | {"hidden high count": np.median(values[self.hidden] / self.hidden_counts)}


def log_ratio(values: np.ndarray, high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """For each gene, log2 of its share of the values in the cells `high` over that in the cells `low`."""
    sums = [values[cells].sum(axis=0, dtype=float) + 1 for cells in (high, low)]
    return np.log2(sums[0] / sums[0].sum() / (sums[1] / sums[1].sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("methods", nargs="+", choices=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    data = anndata.read_h5ad(arguments.dataset)
    experiments = [Experiment(data, seed) for seed in arguments.seeds]
    for method, by_sample, experiment in product(arguments.methods, (False, True), experiments):
        kept = ", ".join(f"{name} {share:.0%}" for name, share in experiment.shares_kept(method, by_sample).items())
        print(f"{method}, {'apart' if by_sample else 'pooled'}, seed {experiment.seed}: {kept}", flush=True)


if __name__ == "__main__":
    main()
