"""Time and peak memory of the readers and writers: the figures of the sections `files` and `formats`.

Each input is made, then read and written back in a fresh process. One entry in twenty of an input is not zero;
every entry of a result is.
"""

import gzip
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from disc.io import Block, FileResult, open_counts
from reproducibility.processes import run_measured
from reproducibility.speed.table import SHAPES, Row

TILE = 500
Case = tuple[str, str, int, int]  # the kind of input, the format of the result, cells and genes

_RESULTS = {"csr.h5ad": "h5ad", "csc.h5ad": "loom", "zarr": "zarr", "loom": "loom"} | dict.fromkeys(
    ("h5", "mtx", "genes.csv", "cells.csv"), "h5ad"
)
_MORE_RESULTS = {"genes.csv": "csv"} | dict.fromkeys(("dense.h5ad", "mtx.gz", "genes.csv.gz", "entries.tsv"), "h5ad")
MANY_CELLS = [(kind, result, cells, 1000) for kind, result in _RESULTS.items() for cells in (100_000, 1_000_000)]
EVERY_FORMAT = [(kind, result, *shape) for kind, result in (_RESULTS | _MORE_RESULTS).items() for shape in SHAPES]


def measure(scratch: Path, cases: list[Case]) -> Iterator[Row]:
    for kind, result, cells, genes in cases:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            run = run_measured([sys.executable, "-m", __name__, make_input(kind, Path(folder), cells, genes), result])
        case = f"{kind} to {result}, {cells:,} x {genes:,}"
        yield from (Row(case, *figure) for figure in json.loads(run.stdout))
        yield Row(case, "peak", run.peak_gb, "GB")


def make_input(kind: str, folder: Path, cells: int, genes: int) -> Path:
    import anndata
    import scipy.io

    if kind.endswith(".gz"):
        plain = make_input(kind.removesuffix(".gz"), folder, cells, genes)
        with plain.open("rb") as source, gzip.open(path := Path(f"{plain}.gz"), "wb", 1) as packed:
            shutil.copyfileobj(source, packed)
        plain.unlink()
        return path
    tile = np.random.default_rng(0).poisson(0.0513, (TILE, genes))
    repeats = cells // TILE
    matrix = sparse.vstack([sparse.csr_matrix(tile, dtype=np.float32)] * repeats, format="csr")
    barcodes, names = (
        [f"AAACGTCAG{cell:07}-1" for cell in range(cells)],
        [f"G{gene}" for gene in range(genes)],
    )
    path = folder / f"counts.{kind}"
    if kind in ("csr.h5ad", "csc.h5ad", "dense.h5ad", "zarr"):
        obs = pd.DataFrame({"sample": pd.Categorical(np.arange(cells) % 4), "depth": 1.0}, barcodes)
        layout = {"csc.h5ad": "csc", "dense.h5ad": "array"}.get(kind, "csr")
        data = anndata.AnnData(matrix.asformat(layout), obs, pd.DataFrame(index=names))
        data.write_zarr(path) if kind == "zarr" else data.write_h5ad(path)
    elif kind == "loom":  # the worst layout for reading cells: one compressed chunk for each gene
        with h5py.File(path, "w") as file:
            stored = file.create_dataset("matrix", (genes, cells), np.float32, chunks=(1, cells), compression=1)
            for gene in range(genes):
                stored[gene] = np.tile(tile[:, gene].astype(np.float32), repeats)
            file["row_attrs/Gene"], file["col_attrs/CellID"] = np.array(names, "S"), np.array(barcodes, "S")
    elif kind == "h5":
        with h5py.File(path, "w") as file:
            group = file.create_group("matrix")
            for name in ("data", "indices", "indptr"):
                group.create_dataset(name, data=getattr(matrix, name).astype(np.int32), compression=1)
            group["shape"], group["barcodes"] = (genes, cells), np.array(barcodes, "S")
            group["features/name"] = np.array(names, "S")
    elif kind == "mtx":
        scipy.io.mmwrite(path := folder / "matrix.mtx", matrix.T.astype(np.int32))
        (folder / "barcodes.tsv").write_text("\n".join(barcodes))
        (folder / "features.tsv").write_text("\n".join(names))
    elif kind == "entries.tsv":
        entries = [(names[gene], cell, tile[cell, gene]) for cell, gene in np.argwhere(tile).tolist()]
        with path.open("w") as file:
            file.write("gene\tcell\tcount\n")
            for first in range(0, cells, TILE):
                file.writelines(f"{gene}\t{barcodes[first + cell]}\t{count}\n" for gene, cell, count in entries)
    else:
        with path.open("w") as file:
            if kind == "cells.csv":
                lines = [",".join(map(str, row)) for row in tile.tolist()]
                print("", *names, sep=",", file=file)
                file.writelines(f"{name},{lines[cell % TILE]}\n" for cell, name in enumerate(barcodes))
            else:
                print("", *barcodes, sep=",", file=file)
                for name, row in zip(names, tile.T.tolist(), strict=True):
                    print(name, *[",".join(map(str, row))] * repeats, sep=",", file=file)
    return path


def read_and_write(path: Path, result: str) -> list[tuple[str, float, str]]:
    random, times = np.random.default_rng(0), [time.perf_counter()]
    counts = open_counts(path, cells_in_rows="cells" in path.name or None, scratch=path.parent)
    times.append(time.perf_counter())
    cells, genes = counts.shape
    starts = random.integers(cells - 32, size=(50, 64))
    gathered = sum(counts.gather(np.c_[load, load + 32]).shape[0] for load in starts)
    times.append(time.perf_counter())
    values = random.random((250, genes), np.float32)
    with FileResult(path.with_name(f"result.{result}"), counts, "imputed") as sink:
        for _ in range(cells // len(values)):
            sink.append(Block(values))
    opening, gathering, writing = np.diff([*times, time.perf_counter()])
    return [("open", opening, "s"), ("gather", gathered / gathering, "cells/s"), ("write", writing, "s")]


if __name__ == "__main__":
    print(json.dumps(read_and_write(Path(sys.argv[1]), sys.argv[2])))
