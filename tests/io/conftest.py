"""The same matrix in every container, written by the format's own library where there is one."""

import gzip
import importlib
import pickle
import pkgutil
import warnings
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

import disc.io
from disc.io import Block, FileResult, open_counts
from disc.io.in_place import open_in_place
from disc.io.shared_result import SharedResult


def annotated(frame, convert=np.array, **parts):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*names are not unique")
        obs, var = pd.DataFrame(index=frame.index), pd.DataFrame(index=frame.columns)
        return anndata.AnnData(convert(frame.to_numpy()), obs, var, **parts)


def h5ad(frame, folder, convert=np.array, **options):
    annotated(frame, convert).write_h5ad(folder / "counts.h5ad", **options)
    return folder / "counts.h5ad"


def zarr(frame, folder, convert=np.array):
    return stored(annotated(frame, convert), folder / "counts.zarr")


def loom(frame, folder, **options):
    with h5py.File(folder / "counts.loom", "w") as file:
        file.create_dataset("matrix", data=frame.to_numpy().T, **options)
        file["row_attrs/Gene"] = [name.encode("ascii", "xmlcharrefreplace") for name in frame.columns]
        file["col_attrs/CellID"] = list(frame.index)
    return folder / "counts.loom"


def tenx_group(group, frame, names):
    matrix = sparse.csr_matrix(frame.to_numpy())
    for part in ("data", "indices", "indptr"):
        group[part] = getattr(matrix, part)
    group["shape"], group["barcodes"], group[names] = (
        frame.shape[::-1],
        list(frame.index),
        list(frame.columns),
    )
    return group


def tenx_h5(frame, folder, version=3):
    with h5py.File(folder / "counts.h5", "w") as file:
        group, names = ("matrix", "features/name") if version == 3 else ("mm10", "gene_names")
        tenx_group(file.create_group(group), frame, names)
    return folder / "counts.h5"


def tenx_folder(frame, folder, prefix="", types=None, ids=None):
    folder.mkdir(parents=True, exist_ok=True)
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, sparse.coo_matrix(frame.to_numpy().T), symmetry="general")
    features = pd.DataFrame({"name": frame.columns, "type": types or "Gene Expression"}, ids)
    features.to_csv(folder / f"{prefix}features.tsv.gz", sep="\t", header=False)
    pd.Series(frame.index).to_csv(folder / f"{prefix}barcodes.tsv", sep="\t", header=False, index=False)
    return folder


def table(frame, path, **options):
    frame.T.to_csv(path, **options)
    return path


CONTAINERS = {
    "array": lambda frame, _: frame.to_numpy(),
    "fortran": lambda frame, _: np.asfortranarray(frame.to_numpy()),
    "csr": lambda frame, _: sparse.csr_array(frame.to_numpy()),
    "csc": lambda frame, _: sparse.csc_matrix(frame.to_numpy()),
    "coo": lambda frame, _: sparse.coo_array(frame.to_numpy()),
    "frame": lambda frame, _: frame,
    "nullable frame": lambda frame, _: frame.astype("Float64"),
    "sparse frame": lambda frame, _: frame.astype(pd.SparseDtype(float, 0)),
    "anndata": lambda frame, _: annotated(frame),
    "view": lambda frame, _: annotated(pd.concat([frame, frame]), sparse.csr_matrix)[: len(frame)],
    "h5ad": h5ad,
    "h5ad csr": lambda frame, folder: h5ad(frame, folder, sparse.csr_matrix, compression="gzip"),
    "h5ad csc": lambda frame, folder: h5ad(frame, folder, sparse.csc_matrix),
    "zarr": zarr,
    "zarr csc": lambda frame, folder: zarr(frame, folder, sparse.csc_matrix),
    "loom": loom,
    "loom by gene": lambda frame, folder: loom(frame, folder, chunks=(1, len(frame)), compression="gzip"),
    "loom by cell": lambda frame, folder: loom(frame, folder, chunks=(frame.shape[1], 1)),
    "10x v2": lambda frame, folder: tenx_h5(frame, folder, version=2),
    "10x v3": tenx_h5,
    "10x folder": tenx_folder,
    "csv": lambda frame, folder: table(frame, folder / "counts.csv"),
    "tsv.gz": lambda frame, folder: table(frame, folder / "counts.tsv.gz", sep="\t", index_label=False),
}


def run_here(description, function, tasks):
    """In place of a cluster: the last task first, and each twice."""
    for task in reversed(tasks):
        function(*task)
        yield task, pickle.loads(pickle.dumps(function))(*task)


def impute(sink, cells=37):
    """A stand-in for an imputer, whose values depend on all the genes: it adds each cell's total."""
    blocks = (
        Block(rows + rows.sum(axis=1, keepdims=True), {"k_zero": rows == 0}, {"X_k": rows[:, :2]})
        for rows in (block.toarray() for block in sink.counts.blocks(cells))
    )
    if isinstance(sink, SharedResult):
        blocks = list(blocks)
        sink.part_writer(blocks[0]).write(0, sink.counts.shape[0], blocks)
    else:
        for block in blocks:
            sink.append(block)
    sink.annotate(var={"k_modelled": np.ones(sink.counts.shape[1], bool)}, uns={"run": "new"})
    return sink


def result_of(source, path, genes=None, shared=False, **options):
    """Write the result of `impute`, and read it back if it is an AnnData."""
    counts = open_in_place(source, run_here, **options) if shared else open_counts(source, **options)
    chosen = genes and counts.feature_names.get_indexer_for(genes)
    kind = SharedResult if shared else FileResult
    with kind(path, counts, "k", chosen, fields=["k_zero", "k_other", "obs/k_block"]) as sink:
        impute(sink)
    return {".h5ad": anndata.read_h5ad, ".zarr": anndata.read_zarr}.get(path.suffix, Path)(path)


def stored(data, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the defaults of future releases
        data.write_zarr(path) if path.suffix == ".zarr" else data.write_h5ad(path)
    return path


class Containers:
    """The writers above, for test modules, which cannot import this one."""

    annotated, h5ad, zarr, loom = map(staticmethod, (annotated, h5ad, zarr, loom))
    tenx_group, tenx_h5, tenx_folder = map(staticmethod, (tenx_group, tenx_h5, tenx_folder))
    run_here, impute, result_of, stored = map(staticmethod, (run_here, impute, result_of, stored))
    every = CONTAINERS


@pytest.fixture(scope="session")
def save():
    return Containers


@pytest.fixture(params=CONTAINERS, scope="session")
def container(request):
    return CONTAINERS[request.param]


@pytest.fixture
def frame():
    """Counts of 150 cells x 12 genes."""
    values = np.random.default_rng(0).poisson(0.7, (150, 12)).astype(np.float32)
    return pd.DataFrame(values, [f"c{cell}" for cell in range(150)], [f"g{gene}" for gene in range(12)])


@pytest.fixture(scope="session")
def assert_holds():
    def check(counts, frame):
        assert (list(counts.cell_names), list(counts.gene_names)) == (list(frame.index), list(frame.columns))
        np.testing.assert_array_equal(counts.rows(0, len(frame)).toarray(), frame.to_numpy())

    return check


@pytest.fixture
def small_pieces(monkeypatch):
    """Make small inputs cross the borders of pieces and blocks, as large ones do."""
    for module in pkgutil.walk_packages(disc.io.__path__, "disc.io."):
        for name, size in (("PIECE", 64), ("NAMES_PIECE", 7)):
            if hasattr(importlib.import_module(module.name), name):
                monkeypatch.setattr(f"{module.name}.{name}", size)
