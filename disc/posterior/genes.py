"""The genes' side of the fit: regressions of their counts on the cells' features. Genes are rows."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from disc.posterior.arrays import map_blocks, pack, second_moments, softmax, step_lengths, times, traces, unpack
from disc.posterior.noise import LARGEST_VARIANCE, Noise, Outliers, Prior, dispersion_factors

# The variances that a gene's loadings may have. The first is that of a gene without structure.
SCALES = np.r_[0, 3.0 ** np.arange(-4, 5)].astype(np.float32)

# Invented structure would be all that tells a sparse gene's many zeros apart, so it has to earn any: this share of
# such genes is taken to have none. The share falls to 0 between these mean counts.
_FLAT_SHARE, _SPARSE_MEANS = 0.75, (0.4, 1.0)
_MOST_STEPS, _SETTLED = 4, 0.035  # the log-likelihood, for each positive count, that a last step adds
_LEVEL_PRECISION = 0.01
_MOST_OUTLIERS = 100_000


@dataclass(frozen=True)
class Cells:
    """The fitted cells as the genes see them, in the order of their samples."""

    design: np.ndarray  # cells x (1 + K): a one, then the features
    moments: np.ndarray  # the expected outer product of each row of `design`, packed
    sizes: np.ndarray
    samples: np.ndarray

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.samples, return_index=True)

    def spread(self, by_sample: np.ndarray) -> np.ndarray:
        """From genes x samples to something that broadcasts to genes x cells."""
        return by_sample if by_sample.shape[1] == 1 else np.take(by_sample, self.samples, axis=1)

    def add_up(self, values: np.ndarray, n_samples: int) -> np.ndarray:
        """From genes x cells to genes x samples."""
        present, starts = self._runs
        sums = np.zeros((len(values), n_samples), np.float32)
        sums[:, present] = np.add.reduceat(values, starts, axis=1)
        return sums


@dataclass
class Genes:
    """A gene's log share of a cell's total is its level, its sample's offset, and the cell's design times its
    loadings."""

    levels: np.ndarray  # genes x 1, fixed
    offsets: np.ndarray  # genes x samples
    loadings: np.ndarray  # genes x (1 + K)
    dispersions: np.ndarray  # genes x 1
    scales: np.ndarray  # genes x 1: the variance of the loadings' prior
    uncertainty: np.ndarray  # genes x 1: the variance of a log share that comes from the loadings, on average
    gain: np.ndarray  # genes x 1

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """As with arrays, a slice is a view."""
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def __setitem__(self, rows: np.ndarray, other: Self) -> None:
        for name, values in vars(other).items():
            getattr(self, name)[rows] = values


@dataclass(frozen=True)
class Shared:
    """What the genes learn from each other."""

    noise: Noise
    dispersion: float  # the typical one
    scale_shares: np.ndarray | None = None  # of the genes, for each of SCALES; None until there is evidence


class Refit(NamedTuple):
    shared: Shared
    covariances: np.ndarray  # of the loadings, packed; for informative genes only
    progress: float  # what the last step added to the log-likelihood, for each positive count


def refit_genes(
    counts: sparse.csr_matrix,
    genes: Genes,
    cells: Cells,
    shared: Shared,
    *,
    informative: bool,
    steps: int = 1,
    with_noise: bool = False,
) -> Refit:
    """Take Newton steps for `genes`, in place. `informative` says that the features were fitted to these counts."""

    def work(rows: slice) -> _Regression:
        regression = _Regression(genes[rows], cells, shared)
        regression.run(counts[rows], informative, steps, with_noise)
        return regression

    done = map_blocks(work, counts.shape)
    shared = replace(shared, scale_shares=_scale_shares(np.vstack([block.evidence for block in done])))
    if with_noise:
        outliers = [np.concatenate(parts) for parts in zip(*(block.outliers for block in done), strict=True)]
        stride = len(outliers[0]) // _MOST_OUTLIERS + 1
        exposure = sum(block.exposure for block in done) / stride
        noise = shared.noise.refitted(Outliers(*(part[::stride] for part in outliers)), exposure)
        shared = replace(shared, noise=noise, dispersion=float(np.median(genes.dispersions)))
    progress = sum(block.improvement for block in done) / counts.nnz
    return Refit(shared, np.vstack([block.covariances for block in done]), progress)


def gains(counts: sparse.csr_matrix, prior: Prior, noise: Noise, sizes: np.ndarray) -> np.ndarray:
    """(genes, 1): the log of how many times likelier than by the gene's mean a molecule is, on average, when it is
    left out of its entry. `prior` is of the stored counts, and holds none of them."""
    totals, rows = counts @ np.ones(len(sizes)), np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    by_model, _ = noise.posterior(np.maximum(counts.data - 1, 0), prior)
    by_mean = (totals * less_one(totals) / sizes.sum(dtype=float))[rows] * prior.sizes
    sums = np.bincount(rows, counts.data * np.log(by_model / by_mean), len(totals))
    return (sums / np.maximum(totals, 1))[:, None]


def less_one(totals: np.ndarray) -> np.ndarray:
    """The factor on a gene's mean of leaving out one of its molecules; unlike 1 - 1 / total, it is never 0."""
    return np.exp(-1 / np.maximum(totals, 1))


def sample_offsets(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Genes x samples: the log of the molecules `seen` over those `expected`, shrunk by a Gamma prior of mean 1
    whose variance each gene estimates from its samples."""
    shape = np.full((len(seen), 1), 2, np.float32)
    if seen.shape[1] == 1:
        return np.zeros_like(shape)
    for _ in range(3):
        ratios = (seen + shape) / (expected + shape)
        squares = np.log(ratios) ** 2 + 1 / (seen + shape)
        shape = np.maximum((seen.shape[1] + 1) / (squares.sum(axis=1, keepdims=True) + 0.25), 0.5)
    return np.log((seen + shape) / (expected + shape))


class _Regression:
    """Of one block of genes. It keeps only what `refit_genes` pools."""

    def __init__(self, genes: Genes, cells: Cells, shared: Shared) -> None:
        self.genes, self.cells, self.shared = genes, cells, shared

    def run(self, stored: sparse.csr_matrix, informative: bool, steps: int, with_noise: bool) -> None:
        genes, cells, counts = self.genes, self.cells, stored.toarray()
        fitted = genes.loadings @ cells.design.T
        for step in range(1, _MOST_STEPS + 1):
            covariances = self._step(counts, fitted)
            if genes.offsets.shape[1] > 1:
                self._refit_offsets(counts, fitted)
            # Informative genes get more steps in the next round; the others have only these.
            if step >= steps and (informative or self.improvement < _SETTLED * stored.nnz):
                break
        self.covariances = covariances if informative else covariances[:, :0].copy()
        if with_noise:
            variance = traces(covariances, cells.moments)
            genes.uncertainty[:] = np.minimum(variance.mean(axis=1, keepdims=True), LARGEST_VARIANCE)
            if informative:
                variance += traces(second_moments(genes.loadings), cells.moments) - fitted * fitted
            self._refit_noise(stored, counts, self._prior(fitted), np.clip(variance, 0, LARGEST_VARIANCE))

    def _prior(self, fitted: np.ndarray) -> Prior:
        log_shares = fitted + self.cells.spread(self.genes.levels + self.genes.offsets)
        return self.shared.noise.prior(log_shares, self.cells.sizes, self.genes.dispersions)

    def _scale_prior(self, counts: np.ndarray) -> np.ndarray:
        """Genes x scales."""
        flat = np.interp(counts.mean(axis=1, keepdims=True), _SPARSE_MEANS, (_FLAT_SHARE, 0))
        shares = 1 / len(SCALES) if self.shared.scale_shares is None else self.shared.scale_shares
        return ((1 - flat) * shares + flat * (SCALES == 0)).astype(np.float32)

    def _step(self, counts: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """Moves the loadings and `fitted`, and returns the loadings' covariances."""
        genes, design = self.genes, self.cells.design
        slope, curvature = self._prior(fitted).scores(counts)
        information = unpack(curvature @ self.cells.moments)
        target = (slope + curvature * fitted) @ design
        variances = np.repeat(genes.scales, design.shape[1] - 1, axis=1)
        covariances = _covariances(information, variances)
        self.evidence, best, flat = _weigh_scales(covariances, target, variances, self._scale_prior(counts))
        if self.shared.scale_shares is not None:
            genes.scales[:] = np.maximum(best.mean(axis=1, keepdims=True), SCALES[1])
            covariances = _covariances(information, np.where(flat, np.float32(1e-12), best))

        step = times(covariances, target) - genes.loadings
        change = step @ design.T
        length = step_lengths(change)
        genes.loadings += length * step
        fitted += length * change
        self.improvement = float(np.sum(times(information, step) * step * length**2)) / 2
        return pack(covariances)

    def _refit_offsets(self, counts: np.ndarray, fitted: np.ndarray) -> None:
        offsets = self.genes.offsets
        seen, expected = (self.cells.add_up(part, offsets.shape[1]) for part in self._prior(fitted).molecules(counts))
        offsets[:] = sample_offsets(np.maximum(seen, 0), expected / np.exp(offsets))

    def _refit_noise(self, stored: sparse.csr_matrix, counts: np.ndarray, fit: Prior, variance: np.ndarray) -> None:
        genes, noise = self.genes, self.shared.noise
        prior, known = fit.without(counts, variance)
        self.outliers = Outliers.find(counts, prior._replace(excess=prior.excess + known))
        self.exposure = float(noise.exposure(prior.mean, prior.sizes).sum())
        ordinary = np.ones_like(counts)
        ordinary.put(self.outliers.at, 1 - noise.bursts(self.outliers)[0])
        factors = dispersion_factors(counts, prior, known, ordinary, np.log(genes.dispersions / self.shared.dispersion))
        genes.dispersions *= factors

        # The fit capped the pull of high counts, whether bursts or not, so its level is a little off.
        weights = ordinary / (1 + factors * fit.excess)
        seen, expected = (np.einsum("gc,gc->g", weights, values)[:, None] + 1 for values in (counts, fit.mean))
        genes.loadings[:, :1] += np.log(seen / expected)
        prior = Prior(prior.mean * (seen / expected), known + factors * prior.excess, prior.sizes)
        at = np.repeat(np.arange(len(counts)) * counts.shape[1], np.diff(stored.indptr)) + stored.indices
        genes.gain[:] = gains(stored, prior.take(at), noise, self.cells.sizes)


def _covariances(information: np.ndarray, variances: np.ndarray) -> np.ndarray:
    precisions = np.c_[np.full(len(variances), _LEVEL_PRECISION), 1 / variances]
    hessians, diagonal = information.astype(float), np.arange(information.shape[1])
    hessians[:, diagonal, diagonal] = (
        hessians[:, diagonal, diagonal] * (1 + 1e-5) + precisions
    )  # for float32's rounding
    return np.linalg.inv(hessians).astype(np.float32)


def _weigh_scales(
    covariances: np.ndarray, target: np.ndarray, variances: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each gene's likelihood under each of SCALES; the prior variances that shrink its loadings as the mixture of all
    scales would; and whether it more likely has no structure.

    The prior is divided out of each loading's posterior, and what is left is taken as an independent measurement.
    """
    posterior = np.einsum("gkk->gk", covariances)[:, 1:]
    precisions = np.maximum(1 / posterior - 1 / variances, 1e-4 / variances)
    scores = times(covariances, target)[:, 1:] / posterior
    inflation = 1 + precisions[:, None] * SCALES[:, None]  # genes x scales x K
    shrunk = SCALES[:, None] / inflation
    log_evidence = 0.5 * (scores[:, None] ** 2 * shrunk - np.log(inflation)).sum(axis=2)
    weights = softmax(log_evidence + np.log(shares))[:, :, None]
    best = (weights * shrunk).sum(axis=1) / (weights / inflation).sum(axis=1)
    return softmax(log_evidence), best, weights[:, 0] > 0.5


def _scale_shares(evidence: np.ndarray) -> np.ndarray:
    """The most likely mixture."""
    shares = np.full(len(SCALES), 1 / len(SCALES))
    evidence = evidence.astype(float)
    for _ in range(50):
        shares = shares * (1 / (evidence @ shares) @ evidence) + 0.5
        shares /= shares.sum()
    return shares
