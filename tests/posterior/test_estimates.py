"""The values are right, on simulated rates and on real molecules that were held out."""

import anndata
import numpy as np
import pytest
from scipy import sparse, stats

from disc import posterior
from disc.io import open_counts
from disc.posterior import sample
from disc.posterior.noise import Noise, Prior, dispersion_factors
from reproducibility.metrics.coverage import within_interval
from reproducibility.metrics.held_out import held_out_scores
from reproducibility.metrics.recovery import downsample


@pytest.fixture(scope="module")
def result(tissue):
    return posterior.impute(tissue.data, details=True, copy=True)


def test_the_means_are_near_the_true_rates_and_keep_each_total(tissue, result):
    counts, means = tissue.data.X.toarray(), result.layers["posterior"]
    assert np.mean((means - tissue.rates) ** 2) < 0.5 * np.mean((counts - tissue.rates) ** 2)
    np.testing.assert_allclose(means.sum(axis=1), counts.sum(axis=1), rtol=1e-5)
    np.testing.assert_array_equal(means > 0, np.broadcast_to(counts.any(axis=0), counts.shape))


def test_the_intervals_hold_new_counts(tissue, result):
    new = np.random.default_rng(1).poisson(tissue.rates)
    assert 0.88 < within_interval(new, result.layers["posterior"], result.layers["posterior_sd"]).mean() < 0.92


def test_markers_stay_in_their_type(tissue, result):
    markers = result.layers["posterior"][:, :10]
    assert markers[tissue.types != 0].mean() < 0.01 * markers[tissue.types == 0].mean()


def test_genes_without_structure_get_none(tissue, result):
    shares = result.layers["posterior"][:, -50:] / tissue.data.X.sum(axis=1).A
    p_values = stats.ranksums(shares[tissue.types == 0], shares[tissue.types == 1]).pvalue
    assert np.mean(p_values < 0.001) <= 0.06


def test_the_gain_is_what_new_molecules_show(tissue, result):
    counts, means = tissue.data.X.toarray(), result.layers["posterior"]
    seen = counts.any(axis=0)
    flat = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())[:, seen]
    true = np.sum(tissue.rates[:, seen] * np.log(means[:, seen] / flat), axis=0) / tissue.rates[:, seen].sum(axis=0)
    gain = result.var["posterior_gain"].to_numpy()
    assert np.abs(gain[seen] - true).mean() < 0.02
    assert gain[:30].min() > 0.8 > 0.02 > np.abs(gain[-50:].mean())
    assert not gain[~seen].any()


def test_depth_adds_the_expected_molecules_to_the_counts(tissue, result):
    deeper = posterior.impute(tissue.data, depth=3, details=True, copy=True)
    means, deviations = result.layers["posterior"], result.layers["posterior_sd"]
    np.testing.assert_allclose(3 * deeper.layers["posterior"], tissue.data.X.toarray() + 2 * means, rtol=1e-5)
    np.testing.assert_allclose((3 * deeper.layers["posterior_sd"]) ** 2, 2 * means + 4 * deviations**2, rtol=1e-4)


def test_a_burst_keeps_its_molecules_and_lends_none(tissue):
    counts = tissue.data.X.toarray()
    cells, genes = np.arange(0, 100, 5), np.arange(-20, 0)
    counts[cells, genes] = 30
    means = posterior.impute(counts)
    assert means[cells, genes].min() > 22
    assert means[100:, genes].mean() == pytest.approx(counts[100:, genes].mean(), rel=0.1)


def test_the_update_is_bayes_rule():
    noise, counts = Noise(1000, 1000, 1000, burst_chance=0.01, burst_size=10), np.array([0.0, 1, 4, 7, 30])
    mean, excess, rates = 0.8, 0.4, np.linspace(1e-6, 100, 400_000)[:, None]
    odds = 0.01 * mean / (mean + 1) * (counts > 2)
    density = stats.gamma.pdf(rates, mean / excess, scale=excess) + odds * stats.expon.pdf(rates, scale=10 + 3 * mean)
    weights = density * stats.poisson.pmf(counts, rates)
    first, second = (np.sum(weights * rates**power, axis=0) / weights.sum(axis=0) for power in (1, 2))
    means, variances = noise.posterior(
        counts, Prior(*(np.full(5, value) for value in (mean, excess, 1000))), 0 * counts
    )
    np.testing.assert_allclose([means, variances], [first, second - first**2], rtol=1e-3)


@pytest.mark.parametrize("mean", [0.5, 5, 500])
def test_the_dispersion_is_found(mean):
    random, excess = np.random.default_rng(0), np.array([[0.3], [1], [5]])
    counts = random.poisson(random.gamma(mean / excess, excess, (3, 20_000))).astype(np.float32)
    ones = np.ones_like(counts)
    factors = dispersion_factors(counts, Prior(mean * ones, ones, ones[0]), 0 * ones, ones, 0 * ones[:, :1])
    np.testing.assert_allclose(factors, excess, rtol=0.25)


def test_the_number_of_features_comes_from_the_data(result):
    noise = anndata.AnnData(np.random.default_rng(0).poisson(1, (400, 200)).astype(np.float32))
    assert posterior.impute(noise, copy=True).uns["posterior"]["features"] < result.uns["posterior"]["features"]


def test_the_sample_is_bounded_and_keeps_a_rare_type(simulate, monkeypatch):
    monkeypatch.setattr(sample, "MOST_CELLS", 600)
    data, rates, types = simulate((3000, 2000, 1000, 6))
    with open_counts(data) as counts:
        survey = sample.Survey(counts, np.zeros(len(types), int))
        chosen = sample.choose_cells(counts, survey, np.random.default_rng(0))
    assert len(set(chosen)) == 600
    assert np.sum(types[chosen] == 3) >= 2  # of 0.6 by chance
    markers = posterior.impute(data.X)[:, 30:40]
    assert markers[types == 3].mean() == pytest.approx(rates[types == 3, 30:40].mean(), rel=0.2)
    assert markers[types != 3].mean() < 0.01


@pytest.mark.slow
def test_held_out_molecules_of_real_cell_lines(shared):
    full = anndata.read_h5ad(shared / "data" / "jurkat_293t_338cells.h5ad").X
    half = anndata.AnnData(downsample(sparse.csr_matrix(full), 0.5, 0))
    posterior.impute(half, details=True)
    held_out, means = (full - half.X).toarray(), half.layers["posterior"]
    assert held_out_scores(held_out, means)["held_out_deviance"].mean() < 1.01
    assert 0.88 < within_interval(held_out, means, half.layers["posterior_sd"]).mean() < 0.92


def test_the_features_of_a_continuum_have_no_clumps():
    random = np.random.default_rng(0)
    position = random.normal(size=900)
    rates = random.lognormal(-1, 1, 100) * np.exp(np.outer(position, random.normal(0, 0.3, 100)))
    counts = random.poisson(rates)
    first = posterior.Posterior().fit(counts).embed(counts)[:, 0]
    assert abs(np.corrcoef(first, position)[0, 1]) > 0.85
    assert stats.kstest(stats.zscore(first), "norm").pvalue > 0.05
