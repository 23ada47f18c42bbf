"""Whether data suits a saved model: it must not lack genes that were common in training, if the model fills them in.

The imputed values alone cannot tell, since DISC gives about a molecule to the zeros of rare genes in its own data too.
So a gene is measured against the data's own gene of the same rank, which also holds at any depth.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from disc.io import Counts, InputError
from disc.io.errors import listing, option
from disc.run.seam import Plan, Portable

RUNS, RUN_CELLS = 64, 16  # consecutive cells are read in one go, and show every type of a file that cycles through them
COMMON_GENES = 500
# A mismatch is this share of the common genes with this many times fewer molecules than are due.
LIMITS = ((0.025, 100), (0.15, 20))
FEWEST_GENES = 4
PRESENT = 0.3  # of the usual amount; a model that knows a cell type gives its absent genes less
SCARCE = 0.8  # of the cells that a gene's rank promises
CLUSTERS = (2, 4, 8)


@runtime_checkable
class Ranked(Protocol):
    """What the plan of a saved model adds."""

    @property
    def common_genes(self) -> np.ndarray:
        """Columns of the data, first the genes that were commonest in training. With none, nothing is checked."""


class Finding(NamedTuple):
    score: float  # 1 or more is a mismatch
    cells: np.ndarray  # a mask over the probe
    genes: np.ndarray


@dataclass(frozen=True)
class Probe:
    """Cells spread evenly over a sample."""

    sample: str | None
    cells: np.ndarray  # by their numbers in the plan's counts
    rows: sparse.csr_matrix
    names: pd.Index
    genes: np.ndarray  # `Ranked.common_genes`

    def invented(self, fitted: Portable | None) -> Finding:
        """The common genes that are absent and filled in. Without a fit, every absent one counts."""
        common, counts = self.genes[:COMMON_GENES], self.rows[:, self.genes]
        imputed = None if fitted is None else self._imputed(fitted, common)
        seen, seen_due = _with_due(counts.getnnz(axis=0))
        # The training data itself has clusters that lack a common gene, but overall the gene keeps its rank.
        scarce = seen < SCARCE * seen_due
        worst = Finding(0, np.ones(len(self.cells), bool), common[:0])
        needed = [max(share * len(common), FEWEST_GENES) for share, _ in LIMITS]
        # Only scarce genes are ever found, so with too few of them the clustering and its slow import are spared.
        for groups in _partitions(counts[:, :COMMON_GENES].toarray()) if scarce.sum() >= min(needed) else ():
            molecules, due = _with_due(groups @ counts)
            doubtful = scarce
            if len(groups) > 1:  # a mixture: what one cluster lacks, another has
                doubtful = doubtful & (molecules > PRESENT * due).any(axis=0)
            if imputed is not None:
                doubtful = doubtful & (groups @ imputed > PRESENT * due.mean(axis=1, keepdims=True))
            for genes, (_, shortfall) in zip(needed, LIMITS, strict=True):
                for group, found in zip(groups, doubtful & (due > shortfall * (molecules + 0.5)), strict=True):
                    if (score := found.sum() / genes) > worst.score:
                        worst = Finding(score, group, common[found])
            if worst.score >= 1:
                break
        return worst

    def _imputed(self, fitted: Portable, genes: np.ndarray) -> np.ndarray:
        parts = (slice(first, first + fitted.block_cells) for first in range(0, len(self.cells), fitted.block_cells))
        return np.vstack([fitted.impute_rows(self.rows[part], self.cells[part]).values[:, genes] for part in parts])


def suspect_probes(plan: Plan, counts: Counts, samples: Iterable[tuple[Any, np.ndarray | range]]) -> Iterator[Probe]:
    """The probes of those `samples` (names, with their cells' numbers in `counts`) that the model must be run on."""
    assert isinstance(plan, Ranked)
    for name, members in samples:
        starts = np.linspace(0, max(len(members) - RUN_CELLS, 0), RUNS, dtype=int)
        places = np.unique(starts[:, None] + np.arange(min(RUN_CELLS, len(members))))  # of a small sample, all
        cells = np.array([members[place] for place in places])
        probe = Probe(name, cells, counts.read(cells), counts.gene_names, plan.common_genes)
        if probe.invented(None).score >= 1:  # most data is cleared by its counts alone
            yield probe


def refuse_mismatch(fitted: Portable, suspects: Iterable[Probe]) -> None:
    for probe in suspects:
        score, group, genes = probe.invented(fitted)
        if score >= 1:
            what = "the data" if probe.sample is None else f"sample {probe.sample!r}"
            cells = f"{'' if group.all() else f'{group.sum():,} of '}the {len(group):,} cells checked"
            raise InputError(
                f"{what} does not suit the saved model: {cells} have next to no molecules of {len(genes):,} of the "
                f"model's commonest genes ({listing(probe.names[genes], 5)}), and it would fill them in, as it does "
                f"in another tissue; train on this data, leave out the foreign cells, or pass "
                f"{option('allow_mismatch', True)}"
            )


def _with_due(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (..., ranked genes): the amounts of the common genes, and what they would be if they kept their ranks."""
    return amounts[..., :COMMON_GENES], -np.sort(-amounts)[..., :COMMON_GENES]


def _partitions(counts: np.ndarray) -> Iterator[np.ndarray]:
    """Masks, groups x cells: of all the cells, then of clusters, as a foreign tissue may be only a part of the file."""
    yield np.ones((1, len(counts)), bool)
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    profiles = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), dtype=float)
    for number in (number for number in CLUSTERS if number <= len(counts)):
        with threadpool_limits(1), warnings.catch_warnings():  # one thread, for one verdict on any machine
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct cells than clusters
            labels = KMeans(number, n_init=2, random_state=0).fit_predict(profiles)
        yield labels == np.unique(labels)[:, None]
