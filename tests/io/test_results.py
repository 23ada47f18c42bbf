"""Results in files and in memory."""

import json
import subprocess
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from disc.io import (
    Block,
    FileResult,
    InputError,
    MemoryResult,
    atomic_path,
    in_input_order,
    loom_writer,
    open_counts,
)

FORMATS = ["loom", "h5ad", "zarr", "csv"]
READ_ANNDATA = {"h5ad": anndata.read_h5ad, "zarr": anndata.read_zarr}


def impute(sink, cells=37):
    """A stand-in for an imputer: it adds 100.25 to every value."""
    for block in sink.counts.blocks(cells):
        values = block.toarray()
        sink.append(Block(values + 100.25, {"was_zero": values == 0}, {"X_k": values[:, :2]}))
    cells, genes = sink.counts.shape
    settings = {
        "k": None,
        "range": [2, 5],
        "names": ["a"],
        "mixed": [1, "a"],
        "by/sample": {"x": np.float32(1)},
    }
    sink.annotate({"rank": np.arange(cells)}, {"first": np.arange(genes) == 0}, settings)
    return sink


def write(path, counts, genes=None):
    with FileResult(path, counts, "k", genes) as sink:
        impute(sink)
    return path


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("genes", [None, [7, 0, 3]])
def test_results_read_back(suffix, genes, frame, tmp_path, assert_holds, small_pieces):
    frame.columns = ["Aβ", "same", "same", "=1+1", "'-x", "a&lt;b", 'q"', "p,q", "R&D", "@h", "细胞", "12"]
    frame.index = ["zoë", "zoë", *frame.index[2:]]
    path = write(tmp_path / f"out.{suffix}", open_counts(frame), genes and np.array(genes))
    expected = frame.iloc[:, genes or slice(None)]
    assert_holds(open_counts(path, layer="k" if suffix in READ_ANNDATA else None), expected + 100.25)
    if suffix in READ_ANNDATA:
        assert_holds(open_counts(path), expected)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", READ_ANNDATA)
def test_anndata_reads_the_result(suffix, frame, tmp_path, save):
    data = save.annotated(frame)
    data.obs = pd.DataFrame(
        {
            "donor": pd.Categorical(["y", None, "x"] * 50, ["y", "x"], ordered=True),
            "mixed": [1, "a", None] * 50,
            "CD4/CD8": 0.5,
            "_index": "reserved",
            "day": pd.Timestamp("2020-01-02"),
            "age": pd.array([1, None, 3] * 50, "Int64"),
            "score": pd.array([1.5, None, 3] * 50, "Float64"),
        },
        data.obs_names.rename("barcode"),
    )
    result = READ_ANNDATA[suffix](write(tmp_path / f"out.{suffix}", open_counts(data)))
    np.testing.assert_array_equal(result.X.toarray(), frame)
    np.testing.assert_array_equal(result.layers["k"], frame + 100.25)
    np.testing.assert_array_equal(result.layers["was_zero"], frame == 0)
    np.testing.assert_array_equal(result.obsm["X_k"], frame.iloc[:, :2])
    assert (result.obs_names.name, list(result.obs_names)) == ("barcode", list(frame.index))
    assert result.obs["donor"].cat.ordered and result.obs["donor"].cat.codes.tolist()[:3] == [0, -1, 1]
    assert result.obs["age"].equals(data.obs["age"])
    assert result.obs.iloc[0].tolist()[1:] == ["1", 0.5, "reserved", "2020-01-02 00:00:00", 1, 1.5, 0]
    assert result.var["first"].tolist() == [True] + [False] * 11
    assert result.uns["k"]["range"].tolist() == [2, 5]
    assert result.uns["k"]["by_sample"] == {"x": 1}


def test_offsets_have_64_bits_and_only_sparse_arrays_are_compressed(frame, tmp_path):
    with h5py.File(write(tmp_path / "out.h5ad", open_counts(frame))) as file:
        assert file["X/indptr"].dtype == np.int64
        assert (file["layers/k"].compression, file["layers/was_zero"].compression) == (None, "gzip")


def test_loompy_reads_the_result(frame, tmp_path, save):
    loompy = pytest.importorskip("loompy")
    data = save.annotated(frame.rename(columns={"g0": "Aβ", "g1": "a&lt;b"}))
    data.obs["donor"] = pd.Categorical(["zoë", None] * 75)
    with loompy.connect(str(write(tmp_path / "out.loom", open_counts(data))), "r") as file:
        np.testing.assert_array_equal(file[:, :].T, frame + 100.25)
        np.testing.assert_array_equal(file.layers["was_zero"][:, :].T, frame == 0)
        assert {values.ndim for _, values in file.ca.items()} == {1}  # as SeuratDisk needs them
        assert (list(file.ra["Gene"]), list(file.ca["CellID"])) == (list(data.var_names), list(frame.index))
        assert list(file.ca["donor"][:2]) == ["zoë", ""]
        assert json.loads(file.attrs["k"])["range"] == [2, 5]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_csv_keeps_every_digit_and_runs_no_formula(dtype, tmp_path):
    values = np.array([[1 / 3, 0], [1e-30, 123456.789]], dtype)
    counts = open_counts(pd.DataFrame(np.ones((2, 2)), ["+c", "d"], ["=SUM(A1)", "-g"]))
    with FileResult(tmp_path / "out.csv", counts, "k") as sink:
        sink.append(Block(values))
    table = pd.read_csv(tmp_path / "out.csv", index_col=0, dtype=str)
    assert (list(table.index), list(table.columns)) == (["'=SUM(A1)", "'-g"], ["'+c", "d"])
    np.testing.assert_array_equal(table.to_numpy(object).astype(dtype).T, values)


def test_csv_is_laid_out_like_its_table(frame, tmp_path, small_pieces):
    frame.to_csv(tmp_path / "in.csv")
    path = write(tmp_path / "out.csv", open_counts(tmp_path / "in.csv", cells_in_rows=True))
    pd.testing.assert_frame_equal(pd.read_csv(path, index_col=0), frame + 100.25, check_dtype=False)


def test_loom_writer(frame, tmp_path, assert_holds):
    with loom_writer(tmp_path / "feature.loom", frame.columns, frame.index) as append:
        for rows in np.array_split(frame.to_numpy(), 4):
            append(rows)
        assert not (tmp_path / "feature.loom").exists()
    assert_holds(open_counts(tmp_path / "feature.loom"), frame)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failed_run_keeps_the_earlier_result(suffix, frame, tmp_path):
    path, layer = (
        write(tmp_path / f"out.{suffix}", open_counts(frame)),
        "k" if suffix in READ_ANNDATA else None,
    )
    before, counts = open_counts(path, layer=layer).fingerprint(), open_counts(2 * frame)
    with pytest.raises(KeyboardInterrupt), FileResult(path, counts, "k") as sink:
        impute(sink)
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match="all 150 cells"), FileResult(path, counts, "k") as sink:
        sink.append(Block(np.ones((149, 12))))
    with pytest.raises(FloatingPointError), FileResult(path, counts, "k") as sink:
        sink.append(Block(np.full((150, 12), np.nan)))
    assert open_counts(path, layer=layer).fingerprint() == before
    assert open_counts(write(path, counts), layer=layer).fingerprint() != before
    assert list(tmp_path.iterdir()) == [path]


FULL_DISK = """
import resource, sys, numpy as np
from disc.io import Block, FileResult, open_counts
from disc.run.command import run_command
counts = open_counts(np.ones((600, 200)))
def write(path):
    with FileResult(path, counts, "k") as sink:
        sink.append(Block(np.random.default_rng(0).random((600, 200))))
for limit in (100, 3000, 500_000, 900_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for suffix in sys.argv[2:]:
        print(run_command(lambda: write(f"{sys.argv[1]}/out{limit}.{suffix}")))
    print(run_command(lambda: open_counts(np.ones((2000, 200)))))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_gives_one_line_and_no_file(tmp_path):
    run = subprocess.run([sys.executable, "-c", FULL_DISK, tmp_path, *FORMATS], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert len(run.stdout.split()) == 20 and "0" not in run.stdout
    assert [line[:6] for line in run.stderr.splitlines()] == ["error:"] * 20
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_single_value(suffix, tmp_path, assert_holds):
    frame = pd.DataFrame({"g": [3.0]}, ["c"])
    path = write(tmp_path / f"out.{suffix}", open_counts(frame))
    assert_holds(open_counts(path, layer="k" if suffix in READ_ANNDATA else None), frame + 100.25)


def test_atomic_path_keeps_the_name(tmp_path):
    with atomic_path(tmp_path / "new" / "model.keras") as draft:
        draft.write_text("whole")
        assert draft.name == "model.keras" and not (tmp_path / "new" / "model.keras").exists()
    assert [file.read_text() for file in (tmp_path / "new").iterdir()] == ["whole"]


def test_an_unknown_suffix_is_refused(frame):
    with pytest.raises(InputError, match="loom, h5ad, zarr, csv"):
        FileResult("out.xlsx", open_counts(frame), "k")


def deliver(data, genes=None, copy=False, **options):
    return impute(MemoryResult(data, open_counts(data, **options), "k", genes, copy=copy)).deliver()


def test_matrices_and_frames_come_back_alike(frame):
    np.testing.assert_array_equal(deliver(sparse.csc_matrix(frame.to_numpy())), frame + 100.25)
    frame = frame.reset_index(drop=True)
    pd.testing.assert_frame_equal(deliver(frame), frame + 100.25)
    pd.testing.assert_frame_equal(deliver(frame, np.array([4, 1])), frame[["g4", "g1"]] + 100.25)


def test_anndata_is_annotated_in_place_or_in_a_copy(frame, save, tmp_path):
    data = save.annotated(frame)
    backed = anndata.read_h5ad(save.h5ad(frame, tmp_path), backed="r")
    copies, view = [deliver(data, copy=True), deliver(backed, copy=True)], data[:]
    assert deliver(view) is deliver(backed) is None
    assert "k" not in data.layers and not data.uns
    assert deliver(data) is None
    for result in (data, view, backed, *copies):
        np.testing.assert_array_equal(result.X, frame)
        np.testing.assert_array_equal(result.layers["k"], frame + 100.25)
        assert (result.obsm["X_k"].shape, result.obs["rank"].iloc[-1]) == ((150, 2), 149)
        assert (result.var["first"].sum(), result.uns["k"]["range"]) == (1, [2, 5])
    backed.file.close()


def test_other_genes_than_the_anndata_has_go_to_obsm(frame, save):
    data = save.annotated(frame)
    deliver(data, np.array([3]))
    pd.testing.assert_frame_equal(data.obsm["k"], frame[["g3"]] + 100.25, check_column_type=False)
    data.raw = data.copy()
    data = data[:, ["g5", "g0"]].copy()
    deliver(data, layer="raw")
    pd.testing.assert_frame_equal(data.obsm["k"], frame + 100.25, check_column_type=False)
    assert data.var["first"].tolist() == [False, True]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=200))
def test_samples_return_to_the_input_order(labels):
    values = np.arange(len(labels) * 3.0).reshape(-1, 3) + 0.1 * (np.array(labels) > 0)[:, None]
    pieces = []
    for sample in sorted(set(labels)):
        cells = np.flatnonzero(np.array(labels) == sample)
        rows = values[cells].astype(np.float64 if sample else np.float32)
        pieces.append((cells, Block(rows, {"big": rows > 9}, {"first": rows[:, :1]})))
    (block,) = in_input_order(pieces, len(labels))
    np.testing.assert_array_equal(block.values, values)
    np.testing.assert_array_equal(block.layers["big"], values > 9)
    np.testing.assert_array_equal(block.obsm["first"], values[:, :1])
    with pytest.raises(ValueError, match="exactly once"):
        next(in_input_order(pieces, len(labels) + 1))
