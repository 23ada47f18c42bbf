"""The fit: Newton steps for the genes and for the cells in turn, until they stop gaining."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from disc.io import Counts
from disc.posterior.arrays import map_blocks, pack, second_moments, unpack
from disc.posterior.cells import Clusters, Encoder, k_means
from disc.posterior.genes import Cells, Genes, Refit, Shared, gains, less_one, refit_genes, sample_offsets
from disc.posterior.model import Model
from disc.posterior.noise import Noise
from disc.posterior.sample import Survey, choose_cells, read_cells
from disc.posterior.start import informative_genes, rank_genes, starting_features

_FEWEST_MOLECULES = 8  # in the sample, for a gene to get loadings and a dispersion of its own
_GENES_FOR_SCALES = 500
_STARTING_EFFECT = 0.17  # of one standard deviation of a feature on a typical gene's log mean
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 8
_SETTLED = 0.005  # log-likelihood for each positive count: after a round that adds less comes the last
_MOST_CLUSTERS, _CELLS_PER_CLUSTER = 32, 60
_NEW_SAMPLE_CELLS, _NEW_SAMPLE_ROUNDS, _PRIOR_MOLECULES = 2_000, 3, 1


def fit_model(counts: Counts, survey: Survey, random: np.random.Generator) -> Model:
    chosen, detected = choose_cells(counts, survey, random), np.flatnonzero(survey.detected)
    by_gene = read_cells(counts, chosen).T.tocsr()[detected]
    sizes, samples = survey.sizes[chosen], survey.samples[chosen]
    molecules = by_gene @ np.ones(len(chosen))
    fitted = np.flatnonzero(molecules >= min(_FEWEST_MOLECULES, molecules.max()))
    ranked, (levels, offsets) = fitted[rank_genes(by_gene[fitted], sizes)], _levels(survey.totals[detected])
    first = informative_genes(ranked, len(chosen))
    features = starting_features(by_gene[first].T.tocsr(), sizes, samples, (levels + offsets)[first].T, random)
    informative = informative_genes(ranked, *features.shape)
    others, rare = np.setdiff1d(fitted, informative), np.setdiff1d(np.arange(len(detected)), fitted)

    by_cell = by_gene[informative].T.tocsr()
    design = np.insert(np.clip(features, -10, 10) * _STARTING_EFFECT, 0, 1, axis=1)
    cells, noise = Cells(design, second_moments(design), sizes, samples), Noise.of_sizes(sizes)
    shared = Shared(noise, _starting_dispersion(by_cell, sizes, noise))
    ones = np.ones_like(levels)
    loadings = np.zeros((len(detected), design.shape[1]), np.float32)
    genes = Genes(levels, offsets, loadings, ones * shared.dispersion, ones, uncertainty=0 * ones, gain=0 * ones)

    genes[informative], cells, shared, encoder, rounds = _alternate(by_cell, genes[informative], cells, shared, random)
    genes.dispersions[others] = genes.dispersions[rare] = shared.dispersion
    if len(others):
        genes.scales[others] = np.median(genes.scales[informative])
        genes[others] = _regress(by_gene[others], genes[others], cells, shared)
    # What is rare in the sample and not in the whole lies in a few other cells, and is not to be spread over all.
    genes.levels[rare] = np.minimum(genes.levels[rare], np.log(_FEWEST_MOLECULES / sizes.sum(dtype=float)))
    genes.uncertainty[rare, 0] = 1 / np.maximum(survey.totals[detected[rare]].sum(axis=1), 1)
    genes.gain[rare] = _rare_gains(by_gene[rare], genes[rare], cells, shared.noise)
    return Model(
        columns=detected,
        levels=np.ascontiguousarray((genes.levels + genes.offsets).T),
        pooled_levels=genes.levels[:, 0],
        loadings=genes.loadings,
        dispersions=genes.dispersions[:, 0],
        uncertainty=genes.uncertainty[:, 0],
        gain=genes.gain[:, 0],
        informative=informative,
        moments=encoder.moments,
        clusters=encoder.clusters,
        noise=encoder.noise,
        fitted_cells=len(chosen),
        rounds=rounds,
    )


def _levels(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's log share of all molecules, and its offsets, from its totals in the samples."""
    shares = totals.sum(axis=1, keepdims=True) / totals.sum()
    return np.log(shares).astype(np.float32), sample_offsets(totals, shares * totals.sum(axis=0)).astype(np.float32)


def _starting_dispersion(by_cell: sparse.csr_matrix, sizes: np.ndarray, noise: Noise) -> float:
    """Half of what the median gene would have if the features explained nothing."""
    totals = np.ones(len(sizes)) @ by_cell
    shares = totals / sizes.sum(dtype=float)
    excess = ((1 / sizes.astype(float)) @ by_cell.power(2) / shares - totals) / len(sizes) - 1
    return max(float(np.median(excess / np.sqrt(shares * noise.typical_size))) / 2, 0.05)


def _alternate(
    by_cell: sparse.csr_matrix, genes: Genes, cells: Cells, shared: Shared, random: np.random.Generator
) -> tuple[Genes, Cells, Shared, Encoder, int]:
    """Fit the informative genes and the features to each other. Also returns the number of rounds."""
    by_gene, clusters = by_cell.T.tocsr(), min(max(len(cells.sizes) // _CELLS_PER_CLUSTER, 1), _MOST_CLUSTERS)
    refit = refit_genes(by_gene, genes, cells, shared, informative=True, steps=2, with_noise=True)
    for rounds in range(1, _MOST_ROUNDS + 1):
        basis = _basis(genes, refit.covariances, cells)
        # Clusters of the starting features would hold the cells where they are.
        encoder = _encoder(genes, refit, cells, basis, clusters if rounds > 1 else 1, random)
        genes.loadings = encoder.loadings.copy()
        cells = _refit_cells(by_cell, cells, cells.design @ basis.astype(np.float32), encoder)
        last = rounds == _MOST_ROUNDS or (rounds >= _FEWEST_ROUNDS and refit.progress < _SETTLED)
        refit = refit_genes(by_gene, genes, cells, refit.shared, informative=True, with_noise=last)
        if last:
            break
    encoder = _encoder(genes, refit, cells, np.eye(len(basis)), clusters, random)
    return genes, cells, refit.shared, encoder, rounds


def _basis(genes: Genes, covariances: np.ndarray, cells: Cells) -> np.ndarray:
    """The change of the design under which a gene's loadings are independent and alike, as their prior has it, and
    the features are uncorrelated and in the order of their effect. Genes without structure have no say."""
    k = genes.loadings.shape[1] - 1
    moments = unpack(covariances + second_moments(genes.loadings))[:, 1:, 1:].astype(float)
    shape = np.tensordot(1 / (np.einsum("gkk->g", moments) / k + 1e-6), moments, 1) + np.eye(k)
    root = np.linalg.cholesky(shape * k / np.trace(shape))
    features = (cells.design[:, 1:] - cells.design[:, 1:].mean(axis=0)) @ root
    basis = np.eye(k + 1)
    basis[1:, 1:] = root @ np.linalg.eigh(features.T @ features)[1][:, ::-1]
    return basis


def _encoder(
    genes: Genes, refit: Refit, cells: Cells, basis: np.ndarray, clusters: int, random: np.random.Generator
) -> Encoder:
    """For the design times `basis`."""
    inverse = np.linalg.inv(basis).astype(np.float32)
    loadings = genes.loadings @ inverse.T
    sums = unpack(k_means((cells.design @ basis)[:, 1:], clusters, random) @ cells.moments)
    return Encoder(
        np.ascontiguousarray((genes.levels + genes.offsets).T),
        genes.levels[:, 0],
        loadings,
        pack(inverse @ unpack(refit.covariances) @ inverse.T) + second_moments(loadings),
        genes.dispersions[:, 0].copy(),
        Clusters.of_moments(basis.T @ sums @ basis),
        refit.shared.noise,
    )


def _refit_cells(by_cell: sparse.csr_matrix, cells: Cells, design: np.ndarray, encoder: Encoder) -> Cells:
    """One step from `design`. It overwrites the moments of `cells`, which are the fit's largest array."""

    def work(rows: slice) -> None:
        evidence = encoder.evidence(by_cell[rows].toarray(), cells.sizes[rows], cells.samples[rows], design[rows])
        step, precision = encoder.step(evidence, design[rows])
        design[rows, 1:] += step
        covariances = np.pad(np.linalg.inv(precision), [(0, 0), (1, 0), (1, 0)])
        cells.moments[rows] = second_moments(design[rows]) + pack(covariances)

    map_blocks(work, by_cell.shape)
    return replace(cells, design=design)


def _regress(by_gene: sparse.csr_matrix, genes: Genes, cells: Cells, shared: Shared) -> Genes:
    """Fit genes that had no part in the features. For them the features are exact, and their error is dispersion."""
    cells = replace(cells, moments=second_moments(cells.design))
    some = np.arange(0, by_gene.shape[0], by_gene.shape[0] // _GENES_FOR_SCALES + 1)
    trial = refit_genes(by_gene[some], genes[some], cells, shared, informative=False, steps=2)
    shared = replace(shared, scale_shares=trial.shared.scale_shares)
    refit_genes(by_gene, genes, cells, shared, informative=False, steps=2, with_noise=True)
    return genes


def _rare_gains(by_gene: sparse.csr_matrix, genes: Genes, cells: Cells, noise: Noise) -> np.ndarray:
    entries, totals = by_gene.tocoo(), by_gene @ np.ones(len(cells.sizes))
    gene, cell = entries.row, entries.col
    log_shares = np.log(totals[gene] * less_one(totals[gene]) / cells.sizes.sum(dtype=float))
    return gains(by_gene, noise.prior(log_shares, cells.sizes[cell], genes.dispersions[gene, 0]), noise, cells.sizes)


def with_samples(model: Model, known: np.ndarray, counts: Counts, samples: np.ndarray) -> Model:
    """The model for cells of these `samples`. `known` has each sample's row in the model's levels, or -1.

    A sample that the model has not seen gets offsets. All else in the model stays as it is.
    """
    levels, usual = model.levels[known], model.pooled_levels[None]
    for sample in np.flatnonzero(known < 0):
        cells = np.flatnonzero(samples == sample)
        rows = read_cells(counts, cells[:: -(-len(cells) // _NEW_SAMPLE_CELLS)])[:, model.columns]
        offsets = np.zeros_like(usual)
        for _ in range(_NEW_SAMPLE_ROUNDS):
            seen, expected = _molecules(replace(model, levels=usual + offsets), rows)
            offsets = np.log((seen + _PRIOR_MOLECULES) / (expected / np.exp(offsets) + _PRIOR_MOLECULES))
        levels[sample] = usual + offsets
    return replace(model, levels=levels)


def _molecules(model: Model, rows: sparse.csr_matrix) -> np.ndarray:
    """Each gene's, as seen and as expected, with every entry weighted as in the fit."""

    def add_up(cells: slice) -> np.ndarray:
        counts, samples = rows[cells].toarray(), np.zeros(cells.stop - cells.start, int)
        sizes, encoded = model.encode(counts, samples)
        return np.sum(model.prior(encoded.design, sizes, samples, slice(None)).molecules(counts), axis=1)

    return np.maximum(np.sum(map_blocks(add_up, rows.shape), axis=0), 0)
