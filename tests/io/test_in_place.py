"""Reading and writing by ranges of cells, with the tasks run here, last first, and twice."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from disc.io import Block, FileResult, InputError, open_counts
from disc.io.in_place import PART_CELLS, open_in_place, parts
from disc.io.shared_result import SharedResult

CELLS = 2 * PART_CELLS + 77


@pytest.fixture
def frame():
    values = np.random.default_rng(0).poisson(3, (CELLS, 12)).astype(float)
    values[4000:4200] = 0
    return pd.DataFrame(values).add_prefix("g").add_prefix("c", axis=0)


@pytest.mark.parametrize("name", ["h5ad", "h5ad csr", "zarr", "loom", "loom by gene", "10x v2", "10x v3"])
def test_ranges_hold_what_the_cache_holds(name, save, frame, tmp_path):
    frame = frame.rename(columns={"g4": "__no_feature"})
    frame.iloc[5000, 0] = 1000.1  # one range needs float64, so all do
    path = save.every[name](frame, tmp_path)
    counts, cached = open_in_place(path, save.run_here), open_counts(path)
    assert (counts.shape, counts.dtype, counts.nnz) == ((CELLS, 11), np.float64, cached.nnz)
    assert counts.fingerprint() == cached.fingerprint()
    assert counts.cell_names.equals(cached.cell_names)


@pytest.mark.parametrize("name", ["h5ad csc", "10x folder", "csv"])
def test_layouts_without_ranges_are_refused(name, save, frame, tmp_path):
    with pytest.raises(InputError, match="with a CSR matrix"):
        open_in_place(save.every[name](frame[:50], tmp_path), save.run_here)


def with_faults(frame):
    frame.iloc[8200, 2], frame.iloc[4300, 7], frame.iloc[4301, 1] = np.nan, -1, np.inf
    return frame


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (with_faults, "1 NaN and 1 infinite and 1 negative values, the first in cell 'c4300', gene 'g7'"),
        (lambda frame: 0 * frame, "every value of the matrix is zero"),
        (lambda frame: np.log1p(frame / 0.7), "log-normalised"),
        (lambda frame: frame / frame.std(), "scaled"),
        (lambda frame: frame.set_axis([f"ACGTACGT{n}" for n in range(12)], axis=1), "other way round"),
    ],
)
def test_refusals_are_those_of_one_machine(spoil, cause, save, frame, tmp_path):
    data = save.annotated(spoil(frame.copy()), sparse.csr_matrix, layers={"counts": sparse.csr_matrix(frame)})
    data.write_h5ad(path := tmp_path / "in.h5ad")
    with pytest.raises(InputError, match=cause) as in_place:
        open_in_place(path, save.run_here)
    with pytest.raises(InputError) as cached:
        open_counts(path)
    assert str(in_place.value) == str(cached.value)
    assert open_in_place(path, save.run_here, layer="counts", cells_in_rows=True).nnz == np.count_nonzero(frame)


@pytest.mark.parametrize(("name", "place", "value"), [("indices", -1, 12), ("indptr", 0, 1), ("indptr", -1, 10**6)])
def test_damage_is_noticed(name, place, value, save, frame, tmp_path):
    with h5py.File(path := save.every["h5ad csr"](frame, tmp_path), "r+") as file:
        file["X"][name][place] = value
    with pytest.raises(InputError, match="damaged"):
        open_in_place(path, save.run_here)


def doubled(rows):
    return Block(2 * rows.toarray(), obsm={"X_k": rows[:, :2].toarray()})


@pytest.mark.parametrize("genes", [None, np.array([7, 0])])
def test_a_store_written_in_parts_equals_one_written_in_order(genes, save, frame, tmp_path, monkeypatch):
    monkeypatch.setattr("disc.io.writers.elements.PIECE", 40_000)  # X has several chunks
    monkeypatch.setattr("disc.io.shared_result.block_cells", lambda width: 1984)  # as for 1,000 genes
    counts = open_in_place(save.every["h5ad csr"](frame, tmp_path), save.run_here)
    with FileResult(tmp_path / "whole.zarr", counts, "k", genes) as result:
        result.append(doubled(counts.rows(0, CELLS)))
    with SharedResult(tmp_path / "parts.zarr", counts, "k", genes) as result:
        writer = result.part_writer(doubled(counts.rows(0, 1)))
        for start, stop in reversed(parts(0, CELLS)):
            writer.write(start, stop, [doubled(counts.rows(start, stop))])
        (writer.draft / "layers" / "k" / "0.1234.partial").touch()
        assert not result.path.exists()
    whole, in_parts = (anndata.read_zarr(tmp_path / name) for name in ("whole.zarr", "parts.zarr"))
    pd.testing.assert_frame_equal(in_parts.to_df(), whole.to_df())
    np.testing.assert_equal(*({key: data.layers[key] for key in data.layers if key} for data in (in_parts, whole)))
    np.testing.assert_equal(dict(in_parts.obsm), dict(whole.obsm))
    assert not list(tmp_path.rglob("*.partial"))


def test_a_late_task_does_not_bring_back_a_failed_runs_draft(save, frame, tmp_path):
    counts = open_in_place(path := save.h5ad(frame, tmp_path), save.run_here)
    with (
        pytest.raises(KeyboardInterrupt),
        SharedResult(tmp_path / "out.zarr", counts, "k", None) as result,
    ):
        writer = result.part_writer(doubled(counts.rows(0, 1)))
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="a worker cannot see"):
        writer.write(0, PART_CELLS, [doubled(counts.rows(0, PART_CELLS))])
    assert list(tmp_path.iterdir()) == [path]
