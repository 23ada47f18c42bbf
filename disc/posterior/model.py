"""A fitted model, its file, and what it makes of a block of cells. A cell's result depends on that cell alone."""

from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from disc.posterior.arrays import blocks, pack, second_moments, traces
from disc.posterior.cells import Clusters, Encoded, Encoder
from disc.posterior.noise import LARGEST_VARIANCE, SMALLEST_VALUE, Noise, Prior
from disc.run.archive import read_archive, write_archive

Estimate = tuple[np.ndarray, np.ndarray | None, np.ndarray]  # means and variances, cells x genes, and the features


@dataclass(frozen=True)
class Model:
    columns: np.ndarray  # of the data: the detected genes, which the other arrays follow
    levels: np.ndarray  # samples x genes: log shares of a cell's total
    pooled_levels: np.ndarray  # of all the fitted samples together
    loadings: np.ndarray  # genes x (1 + K)
    dispersions: np.ndarray
    uncertainty: np.ndarray  # the variance that each gene's own parameters give its log means
    gain: np.ndarray
    informative: np.ndarray  # the genes from which the features are found
    moments: np.ndarray  # the expected outer products of their loadings, packed
    clusters: Clusters
    noise: Noise
    fitted_cells: int
    rounds: int
    covered: float = 1  # the share of the training data's molecules that lies in these genes

    def for_columns(self, found: np.ndarray) -> Self:
        """The model for other data. `found` has the column there of each gene of the training data, or -1."""
        kept, shares = found[self.columns] >= 0, np.exp(self.pooled_levels, dtype=float)
        names = "pooled_levels", "loadings", "dispersions", "uncertainty", "gain"
        return replace(
            self,
            **{name: getattr(self, name)[kept] for name in names},
            columns=found[self.columns[kept]],
            levels=np.ascontiguousarray(self.levels[:, kept]),
            informative=(np.cumsum(kept) - 1)[self.informative[kept[self.informative]]],
            moments=self.moments[kept[self.informative]],
            covered=float(shares[kept].sum() / shares.sum()),
        )

    def estimate(self, rows: sparse.csr_matrix, samples: np.ndarray, with_variances: bool = False) -> Estimate:
        """`rows` is cells x the model's genes, and `samples` has each cell's row of `levels`."""
        means = rows.astype(np.float32, copy=False).toarray()  # the counts, until they are overwritten
        variances = np.empty_like(means) if with_variances else None
        features = np.empty((len(means), self.loadings.shape[1] - 1), np.float32)
        for cells in blocks(len(means), len(self.informative) // 2):  # twice the usual, for the large product
            sizes, (design, precisions, features[cells]) = self.encode(means[cells], samples[cells])
            uncertainty = None
            covariances = pack(np.linalg.inv(precisions)) if with_variances else None
            for genes in blocks(means.shape[1], len(design)):
                if covariances is not None:
                    uncertainty = traces(covariances, self._products[genes]) + self.uncertainty[genes]
                    np.clip(uncertainty, 0, LARGEST_VARIANCE, out=uncertainty)
                prior, counts = self.prior(design, sizes, samples[cells], genes), means[cells, genes].copy()
                means[cells, genes], variance = self.noise.posterior(counts, prior, uncertainty)
                if variances is not None:
                    variances[cells, genes] = variance
        _keep_totals(rows, means, variances)
        return means, variances, features

    def encode(self, counts: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, Encoded]:
        """From cells x the model's genes; first come the cells' sizes."""
        sizes = np.maximum(counts.sum(axis=1) / self.covered, SMALLEST_VALUE)
        return sizes, self._encoder.encode(counts.take(self.informative, axis=1), sizes, samples)

    def prior(self, design: np.ndarray, sizes: np.ndarray, samples: np.ndarray, genes: slice) -> Prior:
        levels = self.levels[:, genes] if len(self.levels) == 1 else self.levels[samples, genes]
        return self.noise.prior(design @ self.loadings[genes].T + levels, sizes[:, None], self.dispersions[genes])

    @cached_property
    def _encoder(self) -> Encoder:
        genes = self.informative
        return Encoder(
            self.levels[:, genes],
            self.pooled_levels[genes],
            self.loadings[genes],
            self.moments,
            self.dispersions[genes],
            self.clusters,
            self.noise,
        )

    @cached_property
    def _products(self) -> np.ndarray:
        return second_moments(self.loadings[:, 1:])


def _keep_totals(rows: sparse.csr_matrix, means: np.ndarray, variances: np.ndarray | None) -> None:
    """Scale the entries that have a count, in place, so that each cell adds up to its total.

    A total that is off by a few percent passes into every gene when the values are normalised, and a rank test then
    finds it in the zeros of genes without structure. So would a factor on the whole cell.
    """
    totals = rows @ np.ones(rows.shape[1])
    cells = np.repeat(np.arange(len(totals)), np.diff(rows.indptr))
    at = cells * means.shape[1] + rows.indices
    detected = means.take(at)
    missing = totals - means.sum(axis=1, dtype=float)
    factors = np.clip(1 + missing / (np.bincount(cells, detected, len(totals)) + 1e-30), 0.5, 2)[cells]
    means.put(at, detected * factors)
    means[totals == 0] = 0
    if variances is not None:
        variances.put(at, variances.take(at) * factors**2)
        variances[totals == 0] = 0


_KIND = "posterior model"
_ARRAYS = [field.name for field in fields(Model) if field.type is np.ndarray]
_NUMBERS = ("fitted_cells", "rounds")


@dataclass(frozen=True)
class SavedModel:
    """A model with the names that tie it to data."""

    model: Model
    input_genes: list[str]  # all genes of the training data
    has_gene_names: bool
    samples: list[str]  # none without a batch key
    seed: int

    def save(self, path: Path) -> None:
        model = self.model
        names = {name: value for name, value in vars(self).items() if name != "model"}
        header = {"names": names, "noise": asdict(model.noise)} | {name: getattr(model, name) for name in _NUMBERS}
        arrays = {name: getattr(model, name) for name in _ARRAYS}
        arrays |= {f"clusters/{name}": values for name, values in vars(model.clusters).items()}
        write_archive(path, _KIND, header, arrays.items())

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_archive(path, _KIND) as (header, read):
            clusters = Clusters(*(read(f"clusters/{field.name}") for field in fields(Clusters)))
            parts: dict[str, Any]
            parts = {name: read(name) for name in _ARRAYS} | {name: header[name] for name in _NUMBERS}
            return cls(Model(**parts, clusters=clusters, noise=Noise(**header["noise"])), **header["names"])
