"""The whole DISC command, file to file."""

import sys
from collections.abc import Iterator
from pathlib import Path

import anndata

from reproducibility.downsampled import Downsampled
from reproducibility.engine.inputs import Input
from reproducibility.processes import Measured
from reproducibility.speed.stages import DATASETS, Bench, first_run, modelled_part, resampled
from reproducibility.speed.table import Row

# The original's rule cannot stop before 5,250,000 cells, in batches of 128.
ORIGINAL_STEPS = 41_000
SHORT = ("--max-cells", "20000")


def short_run(bench: Bench) -> Iterator[Row]:
    for name in DATASETS:
        yield from _cost(f"{name}, {' '.join(SHORT)}", run_disc(bench, bench.write(bench.read(name)), *SHORT))


def default_run(bench: Bench, name: str) -> Iterator[Row]:
    """On counts down-sampled to half, with the scores. The original's time is a projection from its step."""
    experiment = Downsampled.draw(Input(name, bench.read(name)))
    modelled = modelled_part(experiment.data)
    original_step = bench.time_original(modelled).get("step")
    case = f"{name} at 50%, {modelled.n_vars:,} genes"
    measured = run_disc(bench, bench.write(experiment.data))
    yield from _cost(f"{case}, defaults", measured)
    if original_step:
        projected = ORIGINAL_STEPS * original_step
        yield Row(
            f"{case}, defaults",
            f"time, against {ORIGINAL_STEPS:,} original steps",
            measured.seconds,
            "s",
            projected,
        )
    imputed = anndata.read_h5ad(bench.scratch / "out" / "result" / "imputation.h5ad").layers["disc"]
    for label, values in (("input", experiment.data.X), ("defaults", imputed)):
        for score, value in experiment.score(values).items():
            yield Row(f"{case}, {label}", score, value)


def memory(bench: Bench) -> Iterator[Row]:
    data = modelled_part(bench.read("pbmc"), 1000)
    for cells in (100_000, 1_000_000):
        measured = run_disc(bench, bench.write(resampled(data, cells)), "-mc", "0", *SHORT)
        yield from _cost(f"pbmc, {cells:,} resampled cells x 1,000 genes, {' '.join(SHORT)}", measured)


def run_disc(bench: Bench, dataset: Path, *flags: str) -> Measured:
    out = bench.scratch / "out"
    return first_run([sys.executable, "-m", "disc", "--dataset", dataset, "--out-dir", out, "--overwrite", *flags])


def _cost(case: str, measured: Measured) -> Iterator[Row]:
    yield Row(case, "time", measured.seconds, "s")
    yield Row(case, "peak", measured.peak_gb, "GB")
