"""Both imputers through each way in, on simulated droplets. DISC trains for 20 steps; `step` times the rest."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import anndata
import numpy as np

import disc
import sdimpute
from reproducibility.datasets.simulations import droplet_cells
from reproducibility.processes import run_measured
from reproducibility.speed.table import SHAPES, Row, seconds_of

TRAINING_CELLS = 20 * 128

Calls = Iterator[tuple[str, Callable[[], object]]]


def measure(scratch: Path) -> Iterator[Row]:
    for cells, genes in SHAPES:
        case, data = f"{cells:,} x {genes:,}", droplet_cells(cells, genes)
        data.X, data.obs["sample"] = data.X.astype(np.float32), np.arange(cells) % 2
        data.write_h5ad(path := scratch / "counts.h5ad")
        for name, words in _commands(path, scratch / "out", scratch / "model.h5").items():
            run = run_measured([sys.executable, "-m", *words])
            if (model := scratch / "out" / "models" / "model.h5").exists():
                model.replace(scratch / "model.h5")
            shutil.rmtree(scratch / "out", ignore_errors=True)
            yield from (Row(case, name, run.seconds, "s"), Row(case, f"{name}, peak", run.peak_gb, "GB"))
        for script in _SCRIPTS:
            run = run_measured([sys.executable, "-m", __name__, script, path])
            yield from (Row(case, name, seconds, "s") for name, seconds in json.loads(run.stdout).items())
            yield Row(case, f"{script}, peak", run.peak_gb, "GB")


def _commands(dataset: Path, out: Path, model: Path) -> dict[str, list[Any]]:
    files, short = ["--dataset", dataset, "--out-dir", out], ["--max-cells", TRAINING_CELLS]
    options: dict[str, list[Any]] = {
        "disc --help": [],
        "disc": short,
        "disc --dry-run": [],
        "disc --training 0": ["--pretrained-model", model],
        "disc --batch-key sample": short,
        "sdimpute --help": [],
        "sdimpute": [],
        "sdimpute --variant r-package": [],
        "sdimpute --labels cell_type": [],
        "sdimpute --batch-key sample": [],
        "sdimpute --details": [],
        "sdimpute --genes gene_1,gene_2": [],
        "reproducibility benchmark --labels cell_type": ["--methods", "sdimpute"],
    }
    return {name: [*name.split(), *files, *more] for name, more in options.items()}


def _disc_function(path: Path) -> Calls:
    data = anndata.read_h5ad(path)
    yield "disc.impute(adata)", lambda: disc.impute(data, max_cells=TRAINING_CELLS)


def _disc_class(path: Path) -> Calls:
    data, model, saved = anndata.read_h5ad(path), disc.DISC(max_cells=TRAINING_CELLS), path.with_name("saved.h5")
    yield "DISC.fit", lambda: model.fit(data)
    yield "DISC.save", lambda: model.save(saved)
    yield "DISC.load", lambda: disc.DISC.load(saved)
    yield "DISC.impute", lambda: model.impute(data)
    yield "DISC.embed", lambda: model.embed(data)
    few = data[:100].copy()
    yield "DISC.impute, 100 more cells", lambda: model.impute(few)


def _sdimpute_function(path: Path) -> Calls:
    data = anndata.read_h5ad(path)
    yield "sdimpute.impute(adata)", lambda: sdimpute.impute(data)
    del data.layers["sdimpute"]
    yield "sdimpute.impute(sparse)", lambda: sdimpute.impute(data.X)
    yield "sdimpute.impute(backed)", lambda: sdimpute.impute(anndata.read_h5ad(path, backed="r"))
    frame = data.to_df()
    yield "sdimpute.impute(frame)", lambda: sdimpute.impute(frame)
    yield "sdimpute.impute(array)", lambda: sdimpute.impute(frame.to_numpy())


# Each runs in a fresh process, so that its first call pays for the imports, as a user's does.
_SCRIPTS = {"disc.impute": _disc_function, "DISC": _disc_class, "sdimpute.impute": _sdimpute_function}

if __name__ == "__main__":
    print(json.dumps({name: seconds_of(call) for name, call in _SCRIPTS[sys.argv[1]](Path(sys.argv[2]))}))
