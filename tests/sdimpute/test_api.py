import random
import tracemalloc
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sdimpute
from disc.io import InputError, open_counts
from sdimpute.variants import REPAIRED, VARIANTS


@pytest.fixture
def data(deep):
    obs = pd.DataFrame({"type": deep.labels, "sample": ["b/1", "a"] * 30}, [f"c{i}" for i in range(60)])
    return anndata.AnnData(deep.counts.copy(), obs, pd.DataFrame(index=[f"g{i}" for i in range(330)]))


def test_fields_written(data, deep, tmp_path):
    assert sdimpute.impute(data, k=3, threshold=0.4, seed=7, details=True) is None
    data.write_h5ad(tmp_path / "annotated.h5ad")
    data = anndata.read_h5ad(tmp_path / "annotated.h5ad")
    counts, result, record = deep.counts, data.layers["sdimpute"], data.uns["sdimpute"]
    np.testing.assert_array_equal(data.X, counts)
    assert list(data.obs["sdimpute_block"]) == [str(label + 1) for label in deep.labels]
    assert record["k"] == 3
    assert record["params"] == {
        "variant": "repaired",
        "k": 3,
        "labelled": False,
        "neighbors": 15,
        "threshold": 0.4,
        "normalize": True,
        "log": True,
        "seed": 7,
    }
    assert record["zeros_filled"] == pytest.approx((result[counts == 0] > 0).mean())
    assert record["positives_changed"] == pytest.approx((result != counts)[counts > 0].mean())
    assert record["total_ratio"] == pytest.approx(result.sum() / counts.sum())
    np.testing.assert_array_equal(data.layers["sdimpute_changed"], result != counts)
    assert (data.layers["sdimpute_dropout_index"][result != counts] > 0.4).all()


def test_layer_key_added_and_copy(data):
    expected = sdimpute.impute(data.X, k=3)
    data.layers["counts"], data.X = data.X, np.zeros(data.shape)
    copy = sdimpute.impute(data, k=3, layer="counts", key_added="filled", copy=True)
    assert set(data.layers) - {None} == {"counts"}
    np.testing.assert_array_equal(copy.layers["filled"], expected)
    assert "filled_block" in copy.obs and "filled" in copy.uns


def test_a_second_run_leaves_no_details_of_the_first(data):
    sdimpute.impute(data, k=3, details=True)
    sdimpute.impute(data, k=2)
    assert set(data.layers) - {None} == {"sdimpute"}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_container_gives_the_same_result(data, variant, tmp_path):
    def impute(source, **settings):
        return sdimpute.impute(source, k=3, variant=variant, **settings)

    expected, frame = impute(data.X), data.to_df()
    data.write_h5ad(tmp_path / "in.h5ad")
    frame.T.to_csv(tmp_path / "in.csv")
    matrices = [np.asfortranarray(data.X, np.float32), sparse.csr_matrix(data.X), sparse.csc_array(data.X)]
    for matrix in matrices:
        np.testing.assert_array_equal(impute(matrix), expected)
    for source in (frame, tmp_path / "in.h5ad", tmp_path / "in.csv"):
        pd.testing.assert_frame_equal(
            impute(source),
            pd.DataFrame(expected, frame.index, frame.columns),
            check_exact=True,
            check_index_type=False,
            check_column_type=False,
            check_names=False,
        )
    backed = anndata.read_h5ad(tmp_path / "in.h5ad", backed="r")
    for source in (data[:, :], backed):
        np.testing.assert_array_equal(impute(source, copy=True).layers["sdimpute"], expected)
    backed.file.close()


def test_repeated_and_non_ascii_names(deep):
    frame = pd.DataFrame(deep.counts, ["zelle-ä"] * 60, ["Aβ", "Aβ", *map(str, range(328))])
    result = sdimpute.impute(frame, k=3)
    assert result.index.equals(frame.index) and result.columns.equals(frame.columns)
    np.testing.assert_array_equal(result, sdimpute.impute(deep.counts, k=3))


def test_the_seed_alone_decides(umi):
    def global_state():
        return random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]  # noqa: NPY002

    before = global_state()
    first, again, other = (sdimpute.impute(umi[0], k_range=(8, 9), seed=seed) for seed in (1, 1, 2))
    assert global_state() == before
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("blocks", [{"k": 3}, {"labels": "type"}])
def test_each_sample_is_imputed_on_its_own(data, variant, blocks):
    joint = sdimpute.impute(data, batch_key="sample", variant=variant, copy=True, **blocks)
    assert joint.uns["sdimpute"]["samples"] == ["b/1", "a"] and joint.uns["sdimpute"]["k"] == [3, 3]
    for cells in (slice(0, None, 2), slice(1, None, 2)):
        alone = sdimpute.impute(data[cells], variant=variant, copy=True, **blocks)
        np.testing.assert_array_equal(joint.layers["sdimpute"][cells], alone.layers["sdimpute"])
        assert list(joint.obs["sdimpute_block"].iloc[cells]) == list(alone.obs["sdimpute_block"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_chosen_genes_have_the_values_of_a_full_run(data, variant):
    genes = [f"g{i}" for i in range(329, 0, -7)]
    full = sdimpute.impute(data, k=3, variant=variant, details=True, copy=True)
    part = sdimpute.impute(data, k=3, variant=variant, details=True, copy=True, genes=genes)
    for key in set(full.layers) - {None}:
        pd.testing.assert_frame_equal(
            part.obsm[key], full.to_df(key)[genes], check_column_type=False, rtol=1e-13, atol=0
        )


def test_log_data_needs_log_false(data):
    logged = np.log1p(1e4 * data.X / data.X.sum(axis=1, keepdims=True))
    with pytest.raises(InputError, match="log"):
        sdimpute.impute(logged, k=3)
    result = sdimpute.impute(logged, k=3, normalize=False, log=False)
    assert (result >= logged).all() and (result > logged).any()
    assert sdimpute.impute(logged, k=3, allow_transformed=True).shape == logged.shape


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "R"}, "must be repaired or r-package"),
        ({"criterion": "gap"}, "must be asw or ch"),
        *(({"k": k}, "--k .* whole number from 1") for k in (0, 2.5, True, "3", 1001)),
        *(({"threshold": t}, "strictly between 0 and 1") for t in (0, 1, np.nan, "0.5")),
        *(({"k_range": r}, "--k-range") for r in ((1, 5), (5, 4), (2, 101), 5, (2, 3, 4))),
        ({"neighbors": 0}, "--neighbors"),
        ({"seed": -1}, "--seed"),
        ({"seed": None}, "--seed"),
        ({"k": 3, "labels": "type"}, "give only one"),
        ({"k": 3, "criterion": "asw"}, "does nothing beside --k"),
        ({"labels": "type", "k_range": (2, 3)}, "does nothing beside --labels"),
        ({"details": True}, "needs an AnnData"),
        ({"key_added": "other"}, "needs an AnnData"),
        ({"key_added": ""}, "must be a name"),
    ],
)
def test_bad_settings_are_refused_before_the_input_is_read(settings, message):
    with pytest.raises(InputError, match=message):
        sdimpute.impute("no such file.h5ad", **settings)


def test_the_input_layer_is_never_replaced(data):
    data.layers["counts"] = data.X
    with pytest.raises(InputError, match="would replace the input layer"):
        sdimpute.impute(data, layer="counts", key_added="counts")


def test_memory_is_bounded_by_the_samples_and_not_by_the_cells(monkeypatch):
    """A matrix of cells by cells or of cells by genes would add over 1,000 bytes a cell."""
    monkeypatch.setitem(VARIANTS, "repaired", replace(REPAIRED, donor_cells=100))
    monkeypatch.setattr("sdimpute.components.FEW_CELLS", 10)
    monkeypatch.setattr("sdimpute.components.SAMPLE_CELLS", 200)
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-3, 2, 300)

    def peak(cells):
        with open_counts(rng.poisson(rates, (cells, 300))) as counts:
            tracemalloc.start()
            sdimpute.impute(counts, k=2, genes=["0"])
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return used

    peak(100)  # loads scikit-learn
    assert peak(18_000) - peak(9_000) < 9_000 * 200
