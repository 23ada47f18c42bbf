"""A result keeps what else an AnnData holds, and nothing of an earlier run."""

import tracemalloc
import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disc.io import Block, FileResult, MemoryResult, carried_bytes, open_counts

SLOTS = ("layers", "obsm", "varm", "obsp", "varp", "uns")
NEW = {"k", "k_zero", "X_k", None}


@pytest.fixture
def data(frame, save):
    random = np.random.default_rng(0)
    data = save.annotated(frame, sparse.csr_matrix)
    data.raw = save.annotated(frame.assign(more=1.0).iloc[:, ::-1], sparse.csc_matrix, varm={"v": np.eye(13)})
    layers = {
        "dense": random.normal(size=(150, 12)),
        "csr": sparse.csr_matrix(random.poisson(1, (150, 12))),
        "csc": sparse.csc_matrix(random.random((150, 12)) < 0.2),
    }
    data.layers.update(layers)
    table = pd.DataFrame({"kind": pd.Categorical(["p", None] * 75), "text": "é", "size": 1.5}, frame.index)
    data.obsm = {"spatial": random.random((150, 2)), "cube": np.ones((150, 2, 3), np.int8), "table": table}
    data.obsp["graph"] = sparse.random(150, 150, 0.05, "csr", random_state=0)
    data.varm = {"PCs": random.random((12, 3)), "table": table[:12].set_axis(frame.columns)}
    data.varp = {"dense": random.random((12, 12)), "csr": sparse.random(12, 12, 0.5, "csr", random_state=0)}
    data.uns = {
        "spatial": {"slide": {"image": random.integers(255, size=(9, 8, 3), dtype=np.uint8), "scale": 0.5}},
        "colors": np.array(["#fff", "rosé"], object),
        "note": "x",
        "nothing": None,
        "empty": np.zeros((0, 3)),
        "scores": np.array([(1.0, 2.0)], [("a", "f4"), ("b", "f4")]),
        "table": pd.DataFrame({"a": [1, 2]}),
    }
    return data


def assert_same(found, wanted):
    if isinstance(wanted, pd.DataFrame):
        assert (list(found.index), list(found)) == (list(wanted.index), list(wanted))
        assert found.astype(str).to_numpy().tolist() == wanted.astype(str).to_numpy().tolist()
    elif sparse.issparse(wanted):
        np.testing.assert_array_equal(found.toarray(), wanted.toarray(), strict=True)
    elif hasattr(wanted, "keys"):
        assert set(found) - NEW == set(wanted) - NEW
        for name in set(wanted) - NEW:
            assert_same(found[name], wanted[name])
    else:
        assert np.asarray(found).tolist() == np.asarray(wanted).tolist() or np.array_equal(found, wanted, True)


def assert_carried(result, wanted):
    for slot in SLOTS:
        assert_same(getattr(result, slot), getattr(wanted, slot))


@pytest.mark.parametrize("genes", [None, ["g7", "g0", "g3"]])
@pytest.mark.parametrize(
    "way",
    [
        *("h5ad h5ad", "h5ad zarr", "memory h5ad", "backed h5ad"),
        *(pytest.param(way, marks=pytest.mark.slow) for way in ("zarr h5ad", "h5ad cluster", "lazy h5ad")),
    ],
)
def test_every_field_is_carried(way, genes, data, save, tmp_path, caplog):
    kind, target = way.split()
    source = data if kind == "memory" else save.stored(data, tmp_path / ("in.zarr" if kind == "zarr" else "in.h5ad"))
    if kind == "lazy":
        pytest.importorskip("xarray")
    opened = {"backed": lambda: anndata.read_h5ad(source, "r"), "lazy": lambda: anndata.experimental.read_lazy(source)}
    path = tmp_path / ("out.h5ad" if target == "h5ad" else "out.zarr")
    result = save.result_of(opened.get(kind, lambda: source)(), path, genes, shared=target == "cluster")
    assert not caplog.messages
    assert_carried(result, data[:, genes or slice(None)].copy())
    raw = data.raw.to_adata()[:, genes or slice(None)].copy()
    assert_same(*({"X": one.X, "var": one.var, "varm": one.varm} for one in (result.raw, raw)))


@pytest.mark.parametrize("genes", [None, ["g7", "g0"]])
def test_fields_of_many_pieces_and_odd_chunks(genes, data, save, tmp_path, small_pieces):
    with h5py.File(path := save.stored(data, tmp_path / "in.h5ad"), "r+") as file:
        values, attributes = file["layers/dense"][:], dict(file["layers/dense"].attrs)
        del file["layers/dense"]
        file.create_dataset("layers/dense", data=values, chunks=(140, 5), compression="gzip").attrs.update(attributes)
    assert_carried(save.result_of(path, tmp_path / "out.h5ad", genes), data[:, genes or slice(None)].copy())


@pytest.mark.parametrize("in_memory", [False, True])
def test_x_is_kept_when_a_layer_has_the_counts(in_memory, data, save, tmp_path):
    source = data if in_memory else save.stored(data, tmp_path / "in.h5ad")
    result = save.result_of(source, tmp_path / "out.h5ad", layer="csr")
    np.testing.assert_array_equal(result.X.toarray(), data.layers["csr"].toarray())
    assert_same(result.layers, {**data.layers, "input_X": data.X})
    again = save.result_of(tmp_path / "out.h5ad", tmp_path / "again.h5ad", ["g2"], layer="csc")
    assert_same(again.layers["input_X"], data.X[:, [2]])
    assert_same(again.layers["input_X_"], result.X[:, [2]])


@pytest.mark.parametrize("in_memory", [False, True])
def test_fields_of_other_genes_than_raw_are_set_aside(in_memory, data, save, tmp_path):
    data.var["variable"] = True
    source = data if in_memory else save.stored(data, tmp_path / "in.h5ad")
    result = save.result_of(source, tmp_path / "out.h5ad", layer="raw")
    assert list(result.var_names) == list(result.raw.var_names) == list(data.raw.var_names)
    aside = {f"input_{name}": values for name, values in {**data.layers, "X": data.X}.items() if name}
    assert_same(result.obsm, {**data.obsm, **aside})
    assert_same(result.uns, {**data.uns, "input_var": data.var, "input_varm": data.varm, "input_varp": data.varp})


def test_fields_follow_new_names_and_dropped_totals(data, save, tmp_path):
    data.obs["well"], data.var["symbol"] = data.obs_names + "w", ["Total", *"abcdefghijk"]
    names = {"cell_attribute": "well", "gene_attribute": "symbol"}
    result = save.result_of(save.stored(data, tmp_path / "in.h5ad"), tmp_path / "out.h5ad", **names)
    wanted = data[:, 1:].copy()
    wanted.obs_names, wanted.var_names = list(wanted.obs["well"]), list(wanted.var["symbol"])
    assert_carried(result, wanted)
    assert result.raw.shape == data.raw.shape


def test_fields_turn_with_the_matrix(data, save, tmp_path):
    result = save.result_of(save.stored(data, tmp_path / "in.h5ad"), tmp_path / "out.h5ad", cells_in_rows=False)
    assert_same(result.uns.pop("input_raw")["X"], data.raw.X)
    assert_carried(result, data.T)


@pytest.mark.parametrize("genes", [None, ["h"]])
def test_fields_from_before_anndata_07(genes, save, tmp_path):
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"], file["uns/donor_categories"], file["uns/method"] = [[1, 2], [3, 4]], np.bytes_(["x"]), [b"umap"]
        file["obs"] = np.array([("p", 0), ("q", 0)], [("index", "S1"), ("donor", "i1")])
        file["var"] = file["raw.var"] = np.array([("g", 1), ("h", 2)], [("index", "S1"), ("mean", "f4")])
        file["obsm"] = file["varm"] = np.array([([1, 2, 3],), ([4, 5, 6],)], [("pca", "f4", 3)])
        file["raw.X/data"], file["raw.X/indices"], file["raw.X/indptr"] = [7, 8], [1, 0], [0, 1, 2]
        file["raw.X"].attrs.update({"h5sparse_format": "csr", "h5sparse_shape": (2, 2)})
    result, first = save.result_of(path, tmp_path / "out.zarr", genes), 1 if genes else 0
    assert result.obsm["pca"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert result.varm["pca"].tolist() == [[1, 2, 3], [4, 5, 6]][first:]
    assert result.raw.X.toarray().T.tolist() == [[0, 8], [7, 0]][first:]
    assert result.raw.var["mean"].to_dict() == dict([("g", 1), ("h", 2)][first:])
    assert set(result.uns) == {"method", "k"}


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_fields_of_real_files(suffix, shared, save, tmp_path, caplog):
    for name in ("anndata_v0.7.0", "bpcells_anndata_v0.6.22", "bpcells_anndata_v0.10.9", "zellkonverter_example"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about their age
            wanted = anndata.read_h5ad(path := shared / "formats" / "h5ad" / f"{name}.h5ad")
            assert_carried(save.result_of(path, tmp_path / f"out.{suffix}", allow_transformed=True), wanted)
    assert not caplog.messages


def test_a_field_that_cannot_be_copied_is_named(data, save, tmp_path, caplog):
    with h5py.File(path := save.stored(data, tmp_path / "in.h5ad"), "r+") as file:
        file["uns/spatial/slide/scale"].attrs["encoding-type"] = "novel"
        file["obsm/short"] = np.ones((3, 2))
    result = save.result_of(path, tmp_path / "out.h5ad")
    del data.uns["spatial"]["slide"]["scale"]
    assert_carried(result, data)
    data.uns["model"] = object()
    assert "model" not in save.result_of(data, tmp_path / "out.h5ad").uns
    named = [message.split(":")[0].removeprefix("The result lacks ") for message in caplog.messages]
    assert named == ["obsm/short", "uns/spatial/slide/scale", "uns/model"]


def test_fields_of_a_changed_input_are_not_trusted(data, save, tmp_path, caplog):
    counts = open_counts(path := save.stored(data, tmp_path / "in.h5ad"))
    save.stored(data[::-1].copy(), path)
    with FileResult(tmp_path / "out.h5ad", counts, "k") as sink:
        save.impute(sink)
    assert set(anndata.read_h5ad(sink.path).obsm) == {"X_k"} and "has changed" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("genes", [None, np.array([1, 2])])
def test_memory_is_flat_and_the_size_is_foreseen(genes, save, tmp_path, monkeypatch):
    for module in ("limits", "matrix", "writers.annotated", "writers.copying"):
        monkeypatch.setattr(f"disc.io.{module}.PIECE", 2**13)
    peaks = []
    for cells in (1000, 4000):
        wide = np.ones((cells, 200), np.float32)
        layers = {"dense": wide, "csc": sparse.csc_matrix(wide)}
        data = anndata.AnnData(sparse.csr_matrix(np.eye(cells, 200)), layers=layers, obsm={"wide": wide})
        counts = open_counts(save.stored(data, tmp_path / "in.h5ad"))
        tracemalloc.start()
        with FileResult(tmp_path / "out.h5ad", counts, "k", genes) as sink:
            for block in counts.blocks():
                sink.append(Block(block.toarray()))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 3000 < 200  # bytes a cell; each field takes 800 or more
    assert carried_bytes(sink.path, counts, genes) == pytest.approx(sink.path.stat().st_size, rel=0.15)
    assert carried_bytes("out.loom", counts, genes) == 0


@pytest.mark.parametrize("to_file", [False, True])
@pytest.mark.parametrize(("earlier", "genes"), [(None, ["g1"]), (["g1"], None), (None, None), (["g1"], ["g2"])])
def test_a_rerun_leaves_only_its_own_result(earlier, genes, to_file, frame, save, tmp_path):
    data = save.annotated(frame)
    for name in ("k", "k_other", "k_mine", "j"):
        if earlier and name in ("k", "k_other"):
            data.obsm[name] = frame[earlier]
        else:
            data.layers[name] = np.full(frame.shape, -1.0)
    data.obsm["X_k"], data.uns = np.zeros((150, 9)), {"k": {"old": 1}, "j": {}}
    data.obs["k"] = data.obs["k_other"] = data.obs["k_block"] = 1
    if to_file:
        data = save.result_of(save.stored(data, tmp_path / "in.h5ad"), tmp_path / "out.h5ad", genes)
    else:
        chosen, fields = genes and frame.columns.get_indexer(genes), ["k_zero", "k_other", "obs/k_block"]
        save.impute(MemoryResult(data, open_counts(data), "k", chosen, fields=fields)).deliver()
    tables = {"k", "k_zero"} if genes and not to_file else set()
    assert set(data.layers) - {None} == {"k", "k_zero", "k_mine", "j"} - tables
    assert set(data.obsm) == {"X_k"} | tables and data.obsm["X_k"].shape[1] == 2
    assert np.min(data.obsm["k"] if tables else data.layers["k"]) >= 0
    assert (list(data.obs), data.uns) == (["k", "k_other"], {"k": {"run": "new"}, "j": {}})


def test_a_rerun_spares_what_only_looks_like_its_own(frame, save):
    data = save.annotated(frame)
    data.obsm["k"], data.layers["k_other"], data.uns["k_other"] = np.ones((150, 2)), data.X, {}
    save.impute(MemoryResult(data, open_counts(data), "k", fields=["k_other"])).deliver()
    assert "k" in data.obsm and "k_other" in data.layers
