"""One matrix gives the same counts in every container."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from scipy import sparse

from disc.io import Block, FileResult, InputError, MemoryResult, open_counts

NAMES = st.sampled_from(["a", "a", "Aβ", "细胞", "x y", "R&D", "1-Mar", "NA", "p,q", 'say "b"', "c;d", "#7", "12"])
VALUES = st.sampled_from([0, 0, 0, 1, 2, 300, 70000, 2**24 + 1, 1234.5, 100.1, 1e-60])


@st.composite
def frames(draw):
    values = draw(npst.arrays(float, npst.array_shapes(min_dims=2, max_dims=2, max_side=7), elements=VALUES))
    values[-1, -1] = 99
    cells, genes = (draw(st.lists(NAMES, min_size=size, max_size=size)) for size in values.shape)
    return pd.DataFrame(values, [f"{name}_" for name in cells], genes)


@settings(max_examples=12)
@given(frame=frames())
def test_values_names_and_order_survive(container, tmp_path_factory, assert_holds, frame):
    counts = open_counts(container(frame, tmp_path_factory.mktemp("in")))
    if not counts.has_gene_names:
        frame = pd.DataFrame(frame.to_numpy()).rename(index=str, columns=str)
    assert_holds(counts, frame)
    assert counts.fingerprint() == open_counts(frame).fingerprint()


def test_many_pieces_give_the_same(container, frame, tmp_path, small_pieces):
    frame = frame.astype(float)
    frame.iloc[20:60] = frame.iloc[:, 3] = 0
    frame.iloc[-1, -1] = 1000.1  # the cache has to widen after it was filled
    counts = open_counts(container(frame, tmp_path))
    np.testing.assert_array_equal(sparse.vstack(list(counts.blocks())).toarray(), frame)


def test_more_cells_than_sorting_groups(small_pieces):
    matrix = sparse.random(9001, 3, 0.2, "csc", random_state=0, data_rvs=np.ones)
    assert (open_counts(matrix).rows(0, 9001) != matrix).nnz == 0


def test_more_genes_than_16_bits_hold():
    matrix = sparse.csr_matrix(([5, 7], ([0, 1], [2**16, 3])), shape=(2, 2**16 + 1))
    assert (open_counts(matrix).rows(0, 2) != matrix).nnz == 0


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_anndata(convert, frame, tmp_path, save, assert_holds):
    data = anndata.read_h5ad(save.h5ad(frame, tmp_path, convert), backed="r")
    assert_holds(open_counts(data), frame)
    assert_holds(open_counts(data[10:30]), frame[10:30])
    data.file.close()


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("copy", [False, True])
def test_lazy_anndata(convert, copy, frame, tmp_path, save, assert_holds):
    pytest.importorskip("xarray")
    data = save.annotated(frame, convert)
    data.obs["donor"] = pd.Categorical(["x", "y"] * 75)
    data.write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad") as file:
        lazy = anndata.experimental.read_lazy(file)
        assert_holds(open_counts(lazy[10:30]), frame[10:30])
        assert_holds(counts := open_counts(lazy), frame)
        assert counts.column("donor").tolist() == ["x", "y"] * 75
        result = MemoryResult(lazy, counts, "k", copy=copy)
        result.append(Block(frame.to_numpy() + 1))
        result.annotate({"k_block": pd.Categorical(["p"] * 150)}, {"k_modelled": np.ones(12, bool)})
        returned = result.deliver()
        annotated = (returned if copy else lazy).to_memory()
    np.testing.assert_array_equal(annotated.layers["k"], frame + 1)
    assert annotated.obs.iloc[1].tolist() == ["y", "p"] and annotated.var["k_modelled"].all()
    assert ("k" in lazy.layers) != copy


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float64, ">f4"])
def test_any_real_type_becomes_float32(dtype):
    counts = open_counts(np.eye(3).astype(dtype))
    assert counts.rows(0, 3).dtype == counts.dtype == np.float32
    np.testing.assert_array_equal(counts.rows(0, 3).toarray(), np.eye(3))


def test_untidy_sparse_matrix_is_tidied_in_a_copy():
    parts = np.array([200, 0, 200, 3], np.uint8), np.array([2, 1, 2, 0]), np.array([0, 4])
    matrix = sparse.csr_matrix(parts, shape=(1, 3))
    row = open_counts(matrix).rows(0, 1)
    assert (row.indices.tolist(), row.data.tolist()) == ([0, 2], [3, 400])
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([2, 1, 2, 0], [200, 0, 200, 3])


@pytest.mark.parametrize("preadv", [True, False])
def test_gather_from_several_threads(frame, monkeypatch, preadv):
    if not preadv:  # as on Windows
        monkeypatch.delattr("os.preadv", raising=False)
    counts, values = open_counts(frame), frame.to_numpy()
    requests = np.sort(np.random.default_rng(0).integers(160, size=(100, 5, 2)))
    with ThreadPoolExecutor(4) as pool:
        for ranges, block in zip(requests, pool.map(counts.gather, requests), strict=True):
            np.testing.assert_array_equal(block.toarray(), np.vstack([values[a:b] for a, b in ranges]))
    assert counts.gather([]).shape == (0, 12)
    with pytest.raises(IndexError):
        counts.rows(5, 2)


def test_take_is_the_subset_read_alone(frame, assert_holds, small_pieces):
    cells = np.r_[140:150, 3, 3, 0:100:2, 20:60]
    subset = open_counts(frame).take(cells)
    assert_holds(subset, frame.iloc[cells])
    assert subset.fingerprint() == open_counts(frame.iloc[cells]).fingerprint()


def test_fingerprint_sees_values_order_and_gene_names(frame):
    variants = [frame, frame * 2, frame[::-1], frame[:-1], frame.rename(columns={"g0": "other"})]
    assert len({open_counts(variant).fingerprint() for variant in variants}) == len(variants)


def test_counts_pass_through_and_leave_no_file(frame, tmp_path):
    with open_counts(frame, scratch=tmp_path) as counts:
        assert open_counts(counts) is counts
        assert sys.platform == "win32" or not list(tmp_path.iterdir())  # so nothing outlives a kill
    assert not list(tmp_path.iterdir())


def test_a_file_is_read_once_and_then_no_longer_needed(container, frame, tmp_path):
    counts = open_counts(container(frame, tmp_path))
    for path in filter(Path.is_file, list(tmp_path.rglob("*"))):
        path.write_bytes(b"")
    np.testing.assert_array_equal(counts.rows(0, 150).toarray(), frame)


def test_names_and_annotations_outlive_the_cache_and_follow_subsets(frame, save, small_pieces):
    data = save.annotated(frame.rename_axis("barcode"))
    data.obs["rank"] = np.arange(150)
    with open_counts(data) as counts, counts.take([149, 3, 3, 70]) as some, some.take([3, 0]) as fewer:
        assert (counts.cells.names[-1], fewer.cells.names[0]) == ("c149", "c70")
    pd.testing.assert_frame_equal(fewer.obs, data.obs.iloc[[70, 149]], check_index_type=False)
    pd.testing.assert_frame_equal(counts.obs, data.obs, check_index_type=False)


def test_input_files_are_not_changed(container, frame, tmp_path):
    source = container(frame, tmp_path)

    def snapshot():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.rglob("*") if path.is_file()}

    before = snapshot()
    assert open_counts(source).shape == frame.shape
    assert snapshot() == before


@pytest.mark.parametrize("name", ["h5ad csc", "loom by gene", "10x folder", "csv"])
@pytest.mark.slow
def test_memory_grows_only_with_the_names(name, save, tmp_path, monkeypatch):
    for module in ("limits", "matrix", "readers.market", "readers.table"):
        monkeypatch.setattr(f"disc.io.{module}.PIECE", 2**13)
    peaks = []
    for cells in (1000, 4000):
        frame = pd.DataFrame(np.ones((cells, 100), np.int32)).add_prefix("g").add_prefix("c", axis=0)
        source = save.every[name](frame, tmp_path)
        tracemalloc.start()
        with open_counts(source) as counts, FileResult(tmp_path / "out.loom", counts, "k") as result:
            for block in counts.blocks():
                result.append(Block(block.toarray()))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 3000 < 300  # bytes a cell; its values alone take 400


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (np.ones(4), {}, "two dimensions"),
        (np.ones((0, 4)), {}, "minimum is 1"),
        (np.array([["a"]]), {}, "not real numbers"),
        (np.ones((2, 2), complex), {}, "not real numbers"),
        (np.ma.masked_equal(np.eye(2), 0), {}, "2 NaN"),
        ([[1, 2], [3]], {}, "same length"),
        ({"a": 1}, {}, "from a dict"),
        (pd.DataFrame({"cell": ["a"], "g": [1]}), {}, "not numbers: 'cell'"),
        (pd.DataFrame({"ACGTACGTAC-1": [1]}), {}, r"named like cells.*data\.T, or cells_in_rows=True"),
        (pd.DataFrame({"g": [1], "__no_feature": [9]}), {}, "totals, not genes"),
        (np.ones((2, 2)), {"layer": "counts"}, "does not apply"),
        (np.ones((2, 2)), {"cells_in_rows": False}, "transpose"),
    ],
)
def test_unusable_data_in_memory(data, options, cause):
    with pytest.raises(InputError, match=cause):
        open_counts(data, **options)


def test_import_is_light():
    heavy = "{'anndata', 'zarr', 'loompy', 'keras', 'tensorflow', 'sklearn', 'rich'}"
    code = f"import sys, disc.io; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
