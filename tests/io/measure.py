"""Time and peak memory of the readers and writers: the figures in docs/files.md.

    python tests/io/measure.py FOLDER CELLS GENES INPUT[:RESULT]...

Each input is made in FOLDER, read in a fresh process, optionally written back as RESULT, and deleted.
CELLS is a multiple of 1,000. One entry in twenty is not zero; every entry of the result is.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from disc.io import Block, FileResult, open_counts
from reproducibility.speed.processes import run_measured

TILE = 1000


def make_input(kind, folder, cells, genes):
    import anndata
    import scipy.io

    tile = np.random.default_rng(0).poisson(0.0513, (TILE, genes))
    repeats = cells // TILE
    matrix = sparse.vstack([sparse.csr_matrix(tile, dtype=np.float32)] * repeats, format="csr")
    barcodes, names = (
        [f"AAACGTCAG{cell:07}-1" for cell in range(cells)],
        [f"G{gene}" for gene in range(genes)],
    )
    path = folder / f"counts.{kind}"
    if kind in ("csr.h5ad", "csc.h5ad", "zarr"):
        obs = pd.DataFrame({"sample": pd.Categorical(np.arange(cells) % 4), "depth": 1.0}, barcodes)
        data = anndata.AnnData(matrix.tocsc() if kind == "csc.h5ad" else matrix, obs, pd.DataFrame(index=names))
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


def read_and_write(path, result):
    start = time.perf_counter()
    counts = open_counts(path, cells_in_rows="cells" in path.name or None, scratch=path.parent)
    cells, genes = counts.shape
    print(f"open {time.perf_counter() - start:.1f} s", end="")
    rng = np.random.default_rng(0)
    starts, start = rng.integers(cells - 32, size=(50, 64)), time.perf_counter()
    gathered = sum(counts.gather(np.c_[batch, batch + 32]).shape[0] for batch in starts)
    print(f", gather {gathered / (time.perf_counter() - start):,.0f} cells/s", end="")
    if result:
        values, start = rng.random((250, genes), np.float32), time.perf_counter()
        with FileResult(path.with_name(f"result.{result}"), counts, "imputed") as sink:
            for _ in range(cells // len(values)):
                sink.append(Block(values))
        print(f", write {result} {cells / (time.perf_counter() - start):,.0f} cells/s", end="")


def main(parent, cells, genes, *cases):
    for case in cases:
        kind, _, result = case.partition(":")
        folder = Path(tempfile.mkdtemp(dir=parent))
        try:
            path = make_input(kind, folder, int(cells), int(genes))
            run = run_measured([sys.executable, __file__, "--child", path, result])
            print(f"{kind} {cells} x {genes}: {run.stdout}, peak {run.peak_gb * 1000:.0f} MB", flush=True)
        finally:
            shutil.rmtree(folder)


if __name__ == "__main__":
    read_and_write(Path(sys.argv[2]), sys.argv[3]) if sys.argv[1] == "--child" else main(*sys.argv[1:])
