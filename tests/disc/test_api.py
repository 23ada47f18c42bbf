import random

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import disc
from disc.io import InputError, open_counts


@pytest.fixture(scope="module")
def expected(fitted, make_data):
    return fitted.impute(make_data().to_df())


def test_an_anndata_is_annotated_in_place_and_global_random_state_is_left_alone(
    data, small, expected, fitted, tmp_path
):
    counts = data.X.toarray()
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    assert disc.impute(data, seed=0, generator_workers=1, **small) is None
    np.testing.assert_equal((random.getstate(), np.random.get_state()), before)  # noqa: NPY002

    np.testing.assert_array_equal(data.X.toarray(), counts)
    np.testing.assert_array_equal(data.layers["disc"], expected)
    np.testing.assert_array_equal(data.obsm["X_disc"], fitted.embed(data))
    assert data.var_names[~data.var["disc_modelled"]].tolist() == ["G3", "G9"]
    assert data.var_names[data.var["disc_modelled"]].tolist() == fitted.genes
    summary = data.uns["disc"]
    before, after = (values[:, data.var["disc_modelled"]] for values in (counts, data.layers["disc"]))
    assert summary["total_ratio"] == pytest.approx(after.sum() / before.sum())
    assert summary["zeros_filled"] == (after[before == 0] > 0).mean() == 1
    assert (summary["cells_shown"], summary["params"]["depth"]) == (600, "4_1")
    data.write_h5ad(tmp_path / "can_be_saved.h5ad")


def test_outliers_and_unmodelled_genes_keep_their_counts(data, expected):
    assert expected.loc["cell1", "G5"] == 5000
    np.testing.assert_array_equal(expected[["G3", "G9"]], data.to_df()[["G3", "G9"]])
    assert (expected.drop(columns=["G3", "G9"]) > 0).all(axis=None)


@pytest.mark.slow
def test_the_seed_matters_and_the_container_does_not(data, small, expected):
    np.testing.assert_array_equal(disc.impute(sparse.csc_matrix(data.X, dtype=np.int64), **small), expected)
    assert not np.array_equal(disc.impute(data.X, seed=1, **small), expected)


def test_layer_key_copy_and_genes(data, fitted, expected):
    data.layers["counts"], data.X = data.X, data.X.log1p()
    with pytest.raises(InputError, match="counts"):
        fitted.impute(data)
    copied = fitted.impute(data, layer="counts", key_added="mine", copy=True, genes=["G7", "G3"])
    assert not data.obsm
    pd.testing.assert_frame_equal(copied.obsm["mine"], expected[["G7", "G3"]])
    assert {"X_mine", "mine"} == set(copied.obsm)


def test_the_input_layer_is_never_replaced_and_useless_keywords_are_refused(data, fitted):
    data.layers["counts"] = data.layers["disc"] = data.X
    for call in (disc.impute, fitted.impute):
        for source, keywords, message in [
            (data, {"layer": "counts", "key_added": "counts"}, "would replace the input layer 'counts'"),
            (data, {"layer": "disc"}, "would replace the input layer 'disc'"),
            (data, {"key_added": ""}, "must be a name"),
            (data.to_df(), {"copy": True}, "copy= needs an AnnData"),
            (data.to_df(), {"key_added": "mine"}, "key_added= needs an AnnData"),
        ]:
            with pytest.raises(InputError, match=message):
                call(source, **keywords)
    assert data.layers["counts"] is data.X


def test_applying_a_model_makes_no_scan_and_leaves_the_callers_counts_open(data, fitted, expected, monkeypatch):
    monkeypatch.delattr("disc.model.planning.scan")
    with open_counts(data) as counts:
        np.testing.assert_array_equal(fitted.impute(counts), expected)
        assert counts.rows(0, 150).nnz == data.X.nnz


@pytest.mark.parametrize("name", ["min_expressed_cell", "library_size_factor", "outlier_cutoff", "noise_intensity"])
def test_a_setting_of_the_scan_cannot_depend_on_the_genes_that_it_finds(data, name):
    with pytest.raises(InputError, match=f"{name} cannot be .* needed to find M"):
        disc.impute(data, **{name: "0.5 * M"})


@pytest.mark.slow
def test_each_sample_is_imputed_on_its_own_and_comes_back_in_order(data, small):
    data.obs["sample"] = np.where(np.arange(data.n_obs) % 3 == 1, "a", "b")
    disc.impute(data, batch_key="sample", **small)
    alone = data[data.obs["sample"] == "a"]
    np.testing.assert_array_equal(alone.layers["disc"], disc.impute(alone.X.copy(), **small))
    assert [sample["name"] for sample in data.uns["disc"]["samples"].values()] == ["b", "a"]


def test_a_sample_too_small_is_refused_by_name_before_any_training(data, monkeypatch):
    monkeypatch.delattr("disc.method.train")
    with pytest.raises(InputError, match="sample 'tiny': no gene passes"):
        disc.impute(data, batch_key=["large"] * 147 + ["tiny"] * 3)


@pytest.mark.parametrize("genes", [1, 7])
@pytest.mark.slow
def test_very_few_genes(make_data, small, genes):
    result = disc.impute(make_data(cells=40, genes=genes).X, **small)
    assert result.shape == (40, genes)
    assert (np.isfinite(result) & (result >= 0)).all()


@settings(max_examples=3)
@given(st.integers(0, 1000), st.integers(15, 140), st.sampled_from([0, 10]))
@pytest.mark.slow
def test_odd_input_gives_a_finite_result_of_the_same_shape_and_names(make_data, small, seed, cells, min_cells):
    frame = make_data(cells=cells, genes=12, seed=seed).to_df()
    frame.iloc[:, 0], frame.iloc[[2, -1]] = 2, 0
    frame.columns = ["Aβ", "twice", "twice", *frame.columns[3:]]
    frame.index = ["細胞", "細胞", *frame.index[2:]]
    result = disc.impute(frame, min_expressed_cell=min_cells, **small)
    assert result.index.equals(frame.index)
    assert result.columns.equals(frame.columns)
    assert (np.isfinite(result) & (result >= 0)).all(axis=None)
    assert not result.iloc[[2, -1]].any(axis=None)
    assert not result["G9"].any()


def test_predicting_before_fitting_is_an_error(data, tmp_path):
    model = disc.DISC()
    for call in (lambda: model.impute(data), lambda: model.embed(data), lambda: model.save(tmp_path / "m")):
        with pytest.raises(RuntimeError, match="not fitted"):
            call()


@pytest.mark.slow
def test_a_loss_that_is_not_finite_stops_training(data, small):
    with pytest.raises(FloatingPointError, match=r"not finite at step [12],"):
        disc.impute(data, learning_rate=1e15, **small)


def test_a_network_too_large_for_the_machine_is_refused(data):
    with pytest.raises(InputError, match="GB of memory"):
        disc.impute(data, dimension_number=65_536, depth="9999_9999_1")


class TestSavedModel:
    @pytest.fixture
    def path(self, fitted, tmp_path):
        fitted.save(tmp_path / "model.h5")
        return tmp_path / "model.h5"

    def test_it_gives_the_same_result(self, path, data, fitted, expected):
        loaded = disc.DISC.load(path)
        pd.testing.assert_frame_equal(loaded.impute(data.to_df()), expected, check_exact=True)
        pd.testing.assert_frame_equal(loaded.history, fitted.history)

    def test_a_cells_result_depends_on_nothing_else_in_the_file(self, fitted, data, make_data, expected, caplog):
        mixed = pd.concat([10 * make_data(seed=5).to_df().add_prefix("other", axis=0), data.to_df()[::7]])
        mixed = mixed.iloc[:, ::-1].assign(extra=500.0)
        result = fitted.impute(mixed)
        pd.testing.assert_frame_equal(
            result.loc[expected.index[::7], expected.columns], expected[::7], rtol=1e-5, check_dtype=False
        )
        assert (result["extra"] == 500).all()
        assert "does not know: 1 ('extra')" in caplog.text

    def test_missing_genes_are_reported_and_read_as_zero(self, fitted, data, caplog):
        frame = data.to_df()
        result = fitted.impute(frame.drop(columns="G2"))
        assert "lacks: 1 ('G2')" in caplog.text
        np.testing.assert_array_equal(result, fitted.impute(frame.assign(G2=0)).drop(columns="G2"))

    def test_a_small_overlap_and_nameless_data_are_refused(self, path, fitted, data):
        for call in (fitted.impute, disc.DISC.load(path).fit):
            with pytest.raises(InputError, match="only 8 of the model's 38 genes"):
                call(data[:, :10])
        with pytest.raises(InputError, match="by name"):
            fitted.impute(data.X)

    def test_what_the_model_fixes_cannot_be_changed(self, path, data):
        with pytest.raises(InputError, match="has repeat 2"):
            disc.DISC(pretrained_model=path, repeat=3).fit(data)
        with pytest.raises(InputError, match="has library_size_factor median"):
            disc.DISC.load(path, library_size_factor=1500).impute(data)

    @pytest.mark.slow
    def test_it_trains_further_on_other_data(self, path, make_data, fitted):
        other = anndata.concat([make_data(seed=2)[:, 5:], make_data(seed=3, genes=4)], axis=1, index_unique="-")
        other.var_names = [*make_data().var_names[5:], *"abcd"]
        model = disc.DISC.load(path, max_cells=300).fit(other)
        assert model.genes[-4:] == list("abcd")
        assert model._model.settings.depth == "4_1"

    def test_damage_anywhere_is_refused_or_harmless(self, path, fitted):
        sound, refused = path.read_bytes(), 0
        for start in range(0, len(sound), 256):
            path.write_bytes(sound[:start] + bytes(len(sound[start : start + 256])) + sound[start + 256 :])
            try:
                loaded = disc.DISC.load(path)._model
            except InputError:
                refused += 1
            else:
                assert loaded.fingerprint() == fitted._model.fingerprint()
                np.testing.assert_equal(vars(loaded.statistics), vars(fitted._model.statistics))
        assert refused > 20

    @pytest.mark.slow
    def test_other_files_are_refused(self, path, files):
        with h5py.File(path, "r+") as file:
            file.attrs["format_version"] = 2
        (cut := path.with_name("cut.h5")).write_bytes(path.read_bytes()[:3000])
        (graph := path.with_name("cut.pb")).write_bytes(b"no graph")
        for bad, message in [
            (path, "later release"),
            (cut, "damaged"),
            (files / "counts.h5ad", "not a DISC model"),
            (files / "absent.h5", "no such file"),
            (graph, "not a model of the original"),
        ]:
            with pytest.raises(InputError, match=message):
                disc.DISC.load(bad, library_size_factor=1500)


@pytest.mark.slow
def test_a_named_gene_is_modelled_in_the_samples_that_have_it(data, small):
    halves = np.arange(data.n_obs) % 2
    with pytest.raises(InputError, match="True or False"):
        disc.impute(data, model_genes=["G3"], **small)
    disc.impute(data, genes=["G3"], model_genes=True, batch_key=halves, **small)
    values = data.obsm["disc"]["G3"].to_numpy()  # only the first cell has a count
    assert (values[halves == 0] > 0).all()
    assert not values[halves == 1].any()
