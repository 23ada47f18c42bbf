"""The default blocks: types that differ by a marker are kept apart, and no other cells are."""

import anndata
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import sdimpute
from reproducibility.metrics.leakage import Markers


def two_lineages(sizes, depth=1.0, seed=0):
    """Poisson counts in which type t differs from the rest of its lineage by gene t alone, and the cells' types."""
    rng = np.random.default_rng(seed)
    types, n_types = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    rates = np.tile(rng.lognormal(-1, 1.8, 600), (n_types, 1))
    rates[::2, 100:300] *= 8
    rates[1::2, 300:500] *= 8
    rates[:, :n_types] = 60 * np.eye(n_types)
    return rng.poisson(depth * rates[types] * rng.lognormal(0, 0.2, (len(types), 1))).astype(np.float32), types


def impute(counts, **settings):
    data = anndata.AnnData(counts)
    sdimpute.impute(data, **settings)
    return data.layers["sdimpute"], data.obs["sdimpute_block"].cat.codes.to_numpy()


@pytest.mark.parametrize("depth", [0.3, 1, 100], ids=["shallow", "molecules", "reads"])
@pytest.mark.parametrize("sizes", [[40] * 6, [200, 150, 25, 25]], ids=["even", "rare types"])
def test_a_type_does_not_get_the_marker_of_its_sister(sizes, depth):
    counts, types = two_lineages(sizes, depth)
    result, blocks = impute(counts)
    assert adjusted_rand_score(types, blocks) == 1
    assert not result[:, : len(sizes)][types[:, None] != np.arange(len(sizes))].any()
    assert (result != counts).any()


def test_asking_for_the_silhouette_gives_the_lineages():
    counts, types = two_lineages([40] * 6)
    result, blocks = impute(counts, criterion="asw")
    np.testing.assert_array_equal(blocks, types % 2)
    np.testing.assert_array_equal(result, impute(counts, k_range=(2, 15))[0])
    np.testing.assert_array_equal(result, impute(counts, labels=blocks)[0])


def test_a_gradient_without_markers_is_not_cut_up():
    rng = np.random.default_rng(0)
    counts, types = two_lineages([200, 200])
    counts[:, 500:] = rng.poisson(rng.uniform(5, 20, (400, 1)), (400, 100))
    np.testing.assert_array_equal(impute(counts)[1], types)


def test_a_stray_count_is_not_lent_to_its_block():
    counts, types = two_lineages([60, 60])
    counts[0, 1] = 6
    assert impute(counts, labels=types)[0][types == 0, 1].sum() > 60
    assert 6 < impute(counts)[0][types == 0, 1].sum() < 15


@pytest.mark.parametrize("strays", [[3000], [3000, 2000], [400, 300, 200]])
def test_a_few_huge_counts_are_not_lent_whole(strays):
    counts, types = two_lineages([200, 60])
    counts[: len(strays), 1] = strays
    assert impute(counts)[0][types == 0, 1].sum() < 2.5 * sum(strays)


@pytest.mark.parametrize("sampled", [False, True], ids=["all cells", "sampled"])
def test_order_of_cells_and_genes_does_not_matter(sampled, monkeypatch):
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(1, 1 / (1 + np.exp(rng.normal(size=(200, 3)) @ rng.normal(size=(3, 80)) / 2)))
    if sampled:
        for name, size in {"components.FEW_CELLS": 10, "components.SAMPLE_CELLS": 150}.items():
            monkeypatch.setattr(f"sdimpute.{name}", size)
        monkeypatch.setattr("sdimpute.clustering.FITTED_CELLS", 120)
    result, blocks = impute(counts)
    assert adjusted_rand_score(blocks, impute(counts, seed=1)[1]) < 1  # a continuum, in which the starts matter
    cells, genes = rng.permutation(200), rng.permutation(80)
    np.testing.assert_allclose(impute(counts[cells][:, genes])[0], result[cells][:, genes], rtol=1e-6)


def test_deep_cells_keep_the_papers_formulas(deep):
    result, blocks = impute(deep.counts)
    np.testing.assert_array_equal(result, impute(deep.counts, labels=blocks)[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pbmc3k", "zeisel_4000genes", "mixology_celseq2_5cl"])
def test_real_markers_stay_in_their_types(shared, name):
    data = anndata.read_h5ad(shared / "data" / f"{name}.h5ad")
    markers = Markers.find(sparse.csr_matrix(data.X), data.obs["cell_type"].cat.codes.to_numpy())
    sdimpute.impute(data, genes=data.var_names[markers.genes])
    assert markers.leakage(data.obsm["sdimpute"].to_numpy()) <= 0.02
