"""DISC's stages one by one, beside the original's where its environment is given."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import anndata
import matplotlib
import numpy as np
from scipy import sparse

from disc.data.batches import ShuffledReader
from disc.io import loom_writer, open_counts
from disc.model.planning import plan_training
from disc.settings import Request
from disc.train.forecast import median_seconds
from reproducibility.datasets.filters import filter_pbmc_cells
from reproducibility.preprocessing.selection import selected_genes
from reproducibility.processes import Measured, run_measured
from reproducibility.speed.table import Row

DATASETS = ("pbmc", "zeisel")


def runs(argv: Sequence[str | Path]) -> Iterator[Measured]:
    """A command as on a machine that has kept no compiled program, and then as often again as is asked for."""
    with tempfile.TemporaryDirectory() as cache:
        while True:
            yield run_measured(argv, variables={"XDG_CACHE_HOME": cache, "MPLCONFIGDIR": matplotlib.get_cachedir()})


def first_run(argv: Sequence[str | Path]) -> Measured:
    return next(runs(argv))


@dataclass(frozen=True)
class Bench:
    data_dir: Path
    scratch: Path
    original_python: Path | None

    def read(self, name: str) -> anndata.AnnData:
        if name == "pbmc":
            return filter_pbmc_cells(anndata.read_h5ad(self.data_dir / "pbmc3k.h5ad"))
        return anndata.read_h5ad(self.data_dir / {"zeisel": "zeisel_4000genes.h5ad", "mca": "mca_30k.h5ad"}[name])

    def write(self, data: anndata.AnnData) -> Path:
        data.write_h5ad(path := self.scratch / "counts.h5ad")
        return path

    def time_ours(self, modelled: anndata.AnnData, precision: str = "auto", again: bool = False) -> dict[str, float]:
        """Seconds of a `step`, of `inference` and of the `start-up`, and `peak` GB."""
        repeated = runs([sys.executable, "-m", "reproducibility.speed.time_ours", self.write(modelled), precision])
        done = next(repeated)
        second = {"start-up of a second run": json.loads(next(repeated).stdout)["start-up"]} if again else {}
        return json.loads(done.stdout) | second | {"peak": done.peak_gb}

    def time_original(self, modelled: anndata.AnnData) -> dict[str, float]:
        """Seconds of a `step` and of `inference` on the first 128 cells, and `peak` GB; empty without the original."""
        if self.original_python is None:
            return {}
        with open_counts(modelled) as counts:
            scanned, block = plan_training(counts, Request({})).scan, counts.rows(0, 128)
        assert scanned
        np.savez(
            path := self.scratch / "batch.npz",
            input_raw=block.toarray(),
            batch_library_size=scanned.library_size[:128],
            library_size_factor=scanned.size_factor,
            z_norm_mean=scanned.z_mean,
            z_norm_std=scanned.z_std,
            norm_max=scanned.norm_max.astype(np.float32),
        )
        # Isolated, so that `disc` is the original and not a folder of ours.
        script, repeats = Path(__file__).with_name("time_original.py"), 5 if modelled.n_vars > 2000 else 21
        done = run_measured([self.original_python, "-I", script, path, str(repeats)])
        return json.loads(done.stdout.splitlines()[-1]) | {"peak": done.peak_gb}


def modelled_part(data: anndata.AnnData, genes: int | None = None) -> anndata.AnnData:
    """The genes that DISC would model, or a random draw of them."""
    columns = selected_genes(sparse.csr_matrix(data.X))
    return data[:, np.sort(np.random.default_rng(0).permutation(columns)[:genes])].copy()


def resampled(data: anndata.AnnData, cells: int) -> anndata.AnnData:
    rows = np.random.default_rng(0).integers(data.n_obs, size=cells)
    return anndata.AnnData(sparse.csr_matrix(data.X)[rows], var=data.var)


def step(bench: Bench) -> Iterator[Row]:
    for name, genes in (("pbmc", None), ("pbmc", 1000), ("zeisel", None)):
        data = modelled_part(bench.read(name), genes)
        original = bench.time_original(data)
        for precision in ("auto", "float32"):
            case = f"{name}, {data.n_vars:,} genes, precision {precision}"
            for measure, value in bench.time_ours(data, precision, again=precision == "auto").items():
                yield Row(case, measure, value, "GB" if measure == "peak" else "s", original.get(measure))


def scan(bench: Bench) -> Iterator[Row]:
    """From a loom file, the original's only input, to the gene statistics."""

    def scan_file() -> None:
        with open_counts(path) as counts:
            plan_training(counts, Request({}))

    for name in DATASETS:
        data, path = bench.read(name), bench.scratch / f"{name}.loom"
        with open_counts(data) as counts, loom_writer(path, data.var_names, data.obs_names) as append:
            for block in counts.blocks():
                append(block.toarray())
        yield Row(
            name,
            "read, check and scan",
            median_seconds(scan_file, 3),
            "s",
            _original_scan_seconds(bench, path),
        )


def pipeline(bench: Bench) -> Iterator[Row]:
    from disc.train.pipeline import stream_batches

    for name in DATASETS:
        with open_counts(resampled(modelled_part(bench.read(name), 1000), 100_000)) as counts:
            plan = plan_training(counts, Request({"min_expressed_cell": 0}))
            reader = ShuffledReader(counts, plan.scaler, 128, 0)
            with closing(stream_batches(reader, 0, plan.settings.generator_workers)) as batches:
                seconds = median_seconds(lambda: sum(1 for _ in islice(batches, 800)), 3)
        yield Row(
            f"{name}, 100,000 resampled cells x 1,000 genes",
            "shuffled batches",
            800 * 128 / seconds,
            "cells/s",
        )


def _original_scan_seconds(bench: Bench, loom: Path) -> float | None:
    """What the original's own log says; its run is ended there."""
    if bench.original_python is None:
        return None
    log = bench.scratch / loom.stem / "log.tsv"
    command: list[str | Path] = [bench.original_python.with_name("disc"), "--dataset", loom, "--out-dir", log.parent]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, start_new_session=True) as process:
        try:
            while process.poll() is None:
                if log.exists() and (found := re.search(r"Scan Time: ([\d.]+) ", log.read_text())):
                    return float(found[1])
                time.sleep(0.2)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    raise ChildProcessError("the original DISC ended before its scan was done")
