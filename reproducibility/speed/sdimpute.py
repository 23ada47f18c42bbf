"""SDImpute's accuracy, time and memory, for docs/accuracy.md and docs/speed.md."""

import logging
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import sdimpute
from disc.run import driver
from disc.run.options import Options
from reproducibility.cidr import PRESETS, simulate_cidr
from reproducibility.metrics.leakage import Markers
from reproducibility.processes import run_measured
from sdimpute.planning import method_of
from sdimpute.settings import Request, checked_settings
from sdimpute.variants import R_PACKAGE, REPAIRED, VARIANTS, Variant

logger = logging.getLogger(__name__)

Rows = Iterator[dict[str, Any]]

COMPARED = (R_PACKAGE, replace(REPAIRED, name="repaired, plain mean", spares_sampling_zeros=False), REPAIRED)
LABELLED = ("pbmc3k", "mixology_celseq2_5cl", "zeisel_4000genes", "trapnell_hsmm")
TIMED = ("chu_celltype_100cells", "mixology_celseq2_5cl", "pbmc3k", "zeisel_4000genes", "mca_30k")
MOLECULES = (
    *("pbmc3k", "pbmc3k_disc_downsampled30", "zeisel_4000genes", "kang_ifnb", "cbmc_human_named_genes"),
    *("mixology_celseq2_5cl", "mixology_10x_5cl_1990cells", "jurkat_293t_338cells", "mca_30k"),
)
READS = ("trapnell_hsmm", "chu_celltype_100cells", "chu_h1_dec_2000genes")
CHOICES_OF_K: dict[str, dict[str, Any]] = {"asw": {"criterion": "asw"}} | {f"seed {n}": {"seed": n} for n in range(3)}
SCORED_CELLS = 600
WRITTEN_GENES = 1_000


def measure(data_dir: Path, out_dir: Path, large: bool) -> list[dict]:
    """One row a figure. Cases whose ``<name>.h5ad`` is not in `data_dir` are left out."""
    out_dir.mkdir(parents=True, exist_ok=True)
    rows = [*_accuracy_on_simulations()]
    for path in _present(data_dir, *LABELLED):
        rows += _accuracy_on_real_data(path)
    for path in _present(data_dir, *MOLECULES):
        rows += _leakage(path)
    for path in _present(data_dir, *READS):
        rows += _automatic_blocks_on_reads(path)
    with tempfile.TemporaryDirectory(dir=out_dir) as folder:
        scratch = Path(folder)
        for path in _present(data_dir, "trapnell_hsmm"):
            rows += _trapnell(path, scratch)
        for path in _present(data_dir, *TIMED):
            rows += _command(path.stem, path, scratch)
        if large:
            for path in _present(data_dir, "mca_30k"):
                rows += _command("mca_30k, r-package", path, scratch, "--variant", R_PACKAGE.name)
                rows += _sampled_donors(path)
                rows += _more_cells(path, scratch, times=1)
                rows += _more_cells(path, scratch, times=10)
            rows += _simulated_cells(100_000, scratch)
            rows += _simulated_cells(1_000_000, scratch)
    return rows


def _accuracy_on_simulations() -> Rows:
    for name, preset in PRESETS.items():
        simulation = simulate_cidr(**preset)
        results = {variant.name: _impute(simulation.counts, variant, preset["types"])[0] for variant in COMPARED}
        for method, values in {"input": simulation.counts, **results}.items():
            yield _row(f"CIDR {name}, {method}", "ARI", clustering_ari(values, simulation.labels))
            yield _row(f"CIDR {name}, {method}", "RMSE", simulation.log_rmse(values), "log2")
        yield _row(f"CIDR {name}, repaired", "K chosen", _impute(simulation.counts, REPAIRED)[1]["k"])


def _accuracy_on_real_data(path: Path) -> Rows:
    data = anndata.read_h5ad(path)
    labelled = np.flatnonzero(data.obs["cell_type"].notna())
    data = data[np.sort(np.random.default_rng(0).permutation(labelled)[:SCORED_CELLS])]
    types, counts = pd.factorize(data.obs["cell_type"])[0], data.X.toarray()
    counts = counts[:, counts.any(axis=0)]
    yield _row(f"{path.stem}, input", "ARI", clustering_ari(counts, types))
    for variant in COMPARED:
        case, (values, summary) = f"{path.stem}, {variant.name}", _impute(counts, variant, types.max() + 1)
        yield _row(case, "ARI", clustering_ari(values, types))
        yield _row(case, "ARI of the blocks", adjusted_rand_score(types, summary["blocks"]))
        yield _row(case, "zeros filled", 100 * summary["zeros_filled"], "%")
        yield _row(case, "positive entries changed", 100 * summary["positives_changed"], "%")
        yield _row(case, "positive entries erased", 100 * np.mean(values[counts > 0] == 0), "%")
        yield _row(case, "total", summary["total_ratio"], "x input")


def _leakage(path: Path) -> Rows:
    """On the whole data set, and on each tissue of the Mouse Cell Atlas alone."""
    whole = anndata.read_h5ad(path)
    tissues = whole.obs["tissue"].dropna().unique() if path.stem == "mca_30k" else ()
    for tissue in (None, *tissues):
        data = whole if tissue is None else whole[whole.obs["tissue"] == tissue].copy()
        markers = Markers.find(data.X, pd.factorize(data.obs["cell_type"])[0])
        for name, settings in CHOICES_OF_K.items():
            sdimpute.impute(data, genes=data.var_names[markers.genes], **settings)
            case = f"{tissue or path.stem}, {name}"
            yield _row(case, "K chosen", data.uns["sdimpute"]["k"])
            yield _row(case, "marker leakage", markers.leakage(data.obsm.pop("sdimpute").to_numpy()))


def _automatic_blocks_on_reads(path: Path) -> Rows:
    data = anndata.read_h5ad(path)
    data = data[:, data.X.getnnz(axis=0) > 0].copy()
    for name, settings in CHOICES_OF_K.items():
        sdimpute.impute(data, **settings)
        case, types = f"{path.stem}, {name}", pd.factorize(data.obs["cell_type"])[0]
        yield _row(case, "K chosen", data.uns["sdimpute"]["k"])
        yield _row(case, "ARI", clustering_ari(data.layers["sdimpute"], types))


def clustering_ari(values: np.ndarray, types: np.ndarray) -> float:
    """Agreement with `types` of k-means on 10 components of log2(values + 1): the mean of 15 starts."""
    points = PCA(10, svd_solver="arpack", random_state=0).fit_transform(np.log2(values + 1.0))
    starts = (KMeans(len(set(types)), n_init=1, random_state=start) for start in range(15))
    return float(np.mean([adjusted_rand_score(types, start.fit_predict(points)) for start in starts]))


def _trapnell(path: Path, scratch: Path) -> Rows:
    """The 10,000 most often detected genes: the densest choice, and so the slowest."""
    data = anndata.read_h5ad(path)
    data = data[:, np.sort(_most_detected(data.X, 10_000))].copy()
    data.write_h5ad(subset := scratch / "trapnell.h5ad")
    values = data.X.toarray()
    for variant in VARIANTS:
        case, seconds = f"Trapnell 10,000 genes, K = 4, {variant}", []
        for _ in range(6):
            start = time.perf_counter()
            sdimpute.impute(values, k=4, variant=variant)
            seconds.append(time.perf_counter() - start)
        yield _row(case, "function, median of 5 after a first call", np.median(seconds[1:]), "s")
        yield from _command(case, subset, scratch, "--k", "4", "--variant", variant)


def _sampled_donors(path: Path) -> Rows:
    """What sampling the donors of large blocks costs, against the exact sums."""
    counts = anndata.read_h5ad(path).X
    genes = _most_detected(counts, WRITTEN_GENES)
    variants = REPAIRED, replace(REPAIRED, donor_cells=counts.shape[0])
    sampled, exact = (np.log2(_impute(counts, variant, 4, genes)[0] + 1) for variant in variants)
    case = f"{path.stem}, K = 4, {WRITTEN_GENES:,} genes"
    yield _row(case, "RMS of sampled against exact sums", np.sqrt(np.mean((sampled - exact) ** 2)), "log2")
    before = np.log2(counts[:, genes].toarray() + 1)
    yield _row(case, "RMS of exact sums against the input", np.sqrt(np.mean((before - exact) ** 2)), "log2")


def _more_cells(path: Path, scratch: Path, times: int) -> Rows:
    """Each copy of a cell keeps a random 90% of its molecules, so that no two are alike."""
    data, rng = anndata.read_h5ad(path), np.random.default_rng(0)
    counts = sparse.vstack([data.X] * times, format="csr")
    counts.data = rng.binomial(counts.data.astype(np.int32), 0.9).astype(np.float32)
    anndata.AnnData(counts, var=data.var).write_h5ad(copies := scratch / "copies.h5ad")
    (genes := scratch / "genes.txt").write_text(
        "\n".join(data.var_names[_most_detected(data.X, WRITTEN_GENES)]), encoding="utf-8"
    )
    yield from _command(f"{path.stem} x {times}, {WRITTEN_GENES:,} genes written", copies, scratch, "--genes", genes)


def _simulated_cells(cells: int, scratch: Path) -> Rows:
    """Shallow Poisson counts of eight types, 1,000 genes wide, with names as long as 10x barcodes."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(-4.5, 2, WRITTEN_GENES) * rng.lognormal(0, 1, (8, WRITTEN_GENES))
    parts = (rng.poisson(rates[rng.integers(8, size=10_000)]) for _ in range(cells // 10_000))
    counts = sparse.vstack([sparse.csr_matrix(part, dtype=np.float32) for part in parts], format="csr")
    letters = np.frombuffer(b"ACGT", "S1")[rng.integers(4, size=(cells, 16), dtype=np.uint8)]
    names = [f"{barcode.decode()}-{cell // 10_000}" for cell, barcode in enumerate(letters.view("S16").ravel())]
    anndata.AnnData(counts, pd.DataFrame(index=names)).write_h5ad(path := scratch / "simulated.h5ad")
    yield from _command(f"simulated, {cells:,} cells x {WRITTEN_GENES:,} genes", path, scratch)


def _impute(
    data: Any, variant: Variant, k: int | None = None, genes: np.ndarray | None = None
) -> tuple[np.ndarray, dict[str, Any]]:
    """As `sdimpute.impute`, but for any `Variant`, so that single steps can be switched off. With the summary."""
    annotated, names = anndata.AnnData(data), None if genes is None else list(map(str, genes))
    driver.impute(method_of(replace(checked_settings(Request(k)), variant=variant)), annotated, Options(genes=names))
    values = (annotated.layers if genes is None else annotated.obsm)["sdimpute"]
    return np.asarray(values), annotated.uns["sdimpute"] | {"blocks": annotated.obs["sdimpute_block"].cat.codes}


def _command(case: str, dataset: Path, scratch: Path, *options: str | Path) -> Rows:
    out = scratch / "out"
    measured = run_measured([sys.executable, "-m", "sdimpute", "--dataset", dataset, "--out-dir", out, *options])
    shutil.rmtree(out)
    yield _row(case, "command", measured.seconds, "s")
    yield _row(case, "peak memory", measured.peak_gb, "GB")


def _most_detected(counts: sparse.csr_matrix, genes: int) -> np.ndarray:
    return np.argsort(-counts.getnnz(axis=0), kind="stable")[:genes]


def _present(data_dir: Path, *names: str) -> Iterator[Path]:
    for path in (data_dir / f"{name}.h5ad" for name in names):
        if path.exists():
            yield path
        else:
            logger.warning("Left out the cases that need %s", path)


def _row(case: str, measure: str, ours: Any, unit: str = "") -> dict[str, Any]:
    return {"case": case, "measure": measure, "ours": float(ours), "unit": unit}
