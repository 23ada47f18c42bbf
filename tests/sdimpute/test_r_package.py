"""The r-package variant against recorded runs of the R package, step by step."""

from pathlib import Path

import anndata
import numpy as np
import pytest
from scipy.sparse import csr_matrix

import sdimpute
from disc.io import InputError, open_counts
from sdimpute.census import Census
from sdimpute.components import principal_components, transform
from sdimpute.dropout import fit_dropout_model
from sdimpute.genes import GeneStatistics
from sdimpute.kernel import mean_distances
from sdimpute.settings import Request, checked_settings

RECORDINGS = [Path(__file__).parents[1] / "golden" / f"sdimpute_sim_{name}.npz" for name in ("auto", "counts", "umi")]


@pytest.fixture(params=[*(path.stem for path in RECORDINGS), "sdimpute_trapnell"])
def recorded(request):
    paths = {path.stem: path for path in RECORDINGS}
    path = paths.get(request.param) or request.getfixturevalue("shared") / "golden" / f"{request.param}.npz"
    with np.load(path) as file:
        return dict(file)


def options(recorded):
    return {
        "variant": "r-package",
        "normalize": recorded["do_nor"].item(),
        "log": recorded["do_log"].item(),
        "neighbors": recorded["M"].item(),
        "threshold": recorded["T"].item(),
    }


def assert_matches(ours, theirs, atol=0.0):
    """Relative unless told otherwise, so that a zero must be a zero and 1e-37 must not."""
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=atol)


def test_result_and_dropout_index(recorded):
    data = anndata.AnnData(recorded["input"].T)
    sdimpute.impute(data, labels=recorded["labels"], details=True, **options(recorded))
    assert_matches(data.layers["sdimpute"], recorded["output"].T)
    assert_matches(data.layers["sdimpute_dropout_index"], recorded["dropout_index"].T, atol=1e-300)
    np.testing.assert_array_equal(data.layers["sdimpute_changed"], data.layers["sdimpute"] != data.X)


@pytest.mark.parametrize("few_cells", [1000, 0], ids=["inner products", "iterative"])
def test_components_and_kernel_widths(recorded, few_cells, monkeypatch):
    monkeypatch.setattr("sdimpute.components.FEW_CELLS", few_cells)
    census = Census(open_counts(recorded["input"].T))
    scores = principal_components(census, checked_settings(Request(**options(recorded))), 2).scores
    assert_matches(scores * np.sign(scores[0] * recorded["pcs"][0]), recorded["pcs"])
    assert_matches(mean_distances(scores, scores), recorded["kernel_width"])


def test_regression_and_scaled_cv(recorded):
    census, settings = Census(open_counts(recorded["input"].T)), checked_settings(Request(**options(recorded)))
    for block, coefficients in enumerate(recorded["coefficients"]):
        statistics = GeneStatistics(census, np.flatnonzero(recorded["labels"] == block + 1))
        model = fit_dropout_model(statistics, settings.threshold, settings.variant)
        assert_matches([model.intercept, model.slope], coefficients)
        assert_matches(model.scaled_cv, recorded["scaled_cv"][:, block])


def test_the_three_defects_are_kept(deep, caplog):
    counts, labels = deep.counts, deep.labels
    result = sdimpute.impute(counts, labels=labels, variant="r-package")
    assert (result[counts > 0] == 0).any()

    reordered = sdimpute.impute(counts[::-1], labels=labels[::-1], variant="r-package")[::-1]
    assert not np.allclose(reordered, result)

    np.testing.assert_array_equal(sdimpute.impute(counts, labels=labels, variant="r-package", neighbors=3), result)
    assert "ignores the number of neighbours" in caplog.text


def test_own_blocks_are_as_tight_as_those_r_found(recorded):
    counts, k = recorded["input"].T, recorded["labels"].max()
    data = anndata.AnnData(counts)
    sdimpute.impute(data, k=k, **options(recorded))
    points = transform(csr_matrix(counts), checked_settings(Request(**options(recorded)))).toarray()

    def scatter(labels):
        return sum((labels == label).sum() * points[labels == label].var(axis=0).sum() for label in set(labels))

    assert scatter(data.obs["sdimpute_block"].to_numpy()) <= 1.01 * scatter(recorded["labels"])


def test_k_is_sought_from_five(deep):
    data = anndata.AnnData(deep.counts)
    sdimpute.impute(data, variant="r-package")
    assert data.uns["sdimpute"]["params"]["k_range"] == [5, 15]
    assert data.uns["sdimpute"]["k"] >= 5


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("empty cell", r"without any counts \(found 1, the first is '4'\)"),
        ("lone cell", r"alone in a block \(found 1, the first is '4'\)"),
        ("no label", "without a label"),
    ],
)
def test_what_crashes_the_package_is_refused(umi, fault, message):
    counts, labels = umi[0].copy(), umi[1].astype(object)
    if fault == "empty cell":
        counts[4] = 0
    else:
        labels[4] = "alone" if fault == "lone cell" else None
    with pytest.raises(InputError, match=message):
        sdimpute.impute(counts, labels=labels, variant="r-package")


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((50_001, 2), {}, "up to 50,000 cells"),
        ((25_000, 2), {"k": 2}, "set K to 3 or more"),
        ((10_001, 2), {"labels": np.zeros(10_001)}, "one label has 10,001"),
        ((7, 5), {}, "at least 10 cells for K = 5"),
        ((20, 1), {"k": 2}, "at least 2 genes"),
    ],
)
def test_sizes_outside_the_limits_are_refused(shape, settings, message):
    with pytest.raises(InputError, match=message):
        sdimpute.impute(np.ones(shape), variant="r-package", **settings)
