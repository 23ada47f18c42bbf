"""Each imputer through each way in, on simulated droplets. DISC trains for 20 steps; `step` times the rest."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import numpy as np

import disc
import sdimpute
from disc import posterior
from reproducibility.datasets.simulations import droplet_cells
from reproducibility.speed.stages import first_run
from reproducibility.speed.table import SHAPES, Row, seconds_of

TRAINING_CELLS = 20 * 128

Calls = Iterator[tuple[str, Callable[[], object]]]


def measure(scratch: Path) -> Iterator[Row]:
    for cells, genes in SHAPES:
        case, data = f"{cells:,} x {genes:,}", droplet_cells(cells, genes)
        data.X, data.obs["sample"] = data.X.astype(np.float32), np.arange(cells) % 2
        data.write_h5ad(path := scratch / "counts.h5ad")
        for name, words in _commands(path, scratch / "out", scratch / "model.h5").items():
            run = first_run([sys.executable, "-m", *words])
            if (model := scratch / "out" / "models" / "model.h5").exists():
                model.replace(scratch / "model.h5")
            shutil.rmtree(scratch / "out", ignore_errors=True)
            yield from (Row(case, name, run.seconds, "s"), Row(case, f"{name}, peak", run.peak_gb, "GB"))
        for script in _SCRIPTS:
            run = first_run([sys.executable, "-m", __name__, script, path])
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
        "disc --genes gene_1,gene_2 --model-genes": short,
        "sdimpute": [],
        "sdimpute --variant r-package": [],
        "sdimpute --labels cell_type": [],
        "sdimpute --batch-key sample": [],
        "sdimpute --details": [],
        "sdimpute --genes gene_1,gene_2": [],
        "disc.posterior": [],
        "disc.posterior --pretrained-model": [model],
        "disc.posterior --dry-run": [],
        "disc.posterior --batch-key sample": [],
        "disc.posterior --details --depth 2": [],
        "reproducibility benchmark --labels cell_type": ["--methods", "sdimpute", "posterior"],
    }
    return {name: [*name.split(), *more, *files] for name, more in options.items()}


def _function(name: str, impute: Callable[..., object], path: Path) -> Calls:
    data = anndata.read_h5ad(path)
    yield f"{name}.impute(adata)", lambda: impute(data)


def _class(kind: Any, settings: dict[str, Any], path: Path) -> Calls:
    data, model, saved = anndata.read_h5ad(path), kind(**settings), path.with_name("saved.h5")
    yield f"{kind.__name__}.fit", lambda: model.fit(data)
    yield f"{kind.__name__}.save", lambda: model.save(saved)
    yield f"{kind.__name__}.load", lambda: kind.load(saved)
    yield f"{kind.__name__}.impute", lambda: model.impute(data)
    yield f"{kind.__name__}.embed", lambda: model.embed(data)
    few = data[:100].copy()
    yield f"{kind.__name__}.impute, 100 more cells", lambda: model.impute(few)


def _containers(path: Path) -> Calls:
    """All methods read and write through the same code, so one stands for them."""
    yield from _function("sdimpute", sdimpute.impute, path)
    data, result = anndata.read_h5ad(path), path.with_name("result.h5ad")
    yield "sdimpute.impute(sparse)", lambda: sdimpute.impute(data.X)
    yield "sdimpute.impute(backed)", lambda: sdimpute.impute(anndata.read_h5ad(path, backed="r"))
    frame = data.to_df()
    yield "sdimpute.impute(frame)", lambda: sdimpute.impute(frame)
    yield "sdimpute.impute(path, output=)", lambda: sdimpute.impute(path, output=result)
    result.unlink()


# Each runs in a fresh process, so that its first call pays for the imports, as a user's does.
_SCRIPTS: dict[str, Callable[[Path], Calls]] = {
    "disc.impute": partial(_function, "disc", partial(disc.impute, max_cells=TRAINING_CELLS)),
    "DISC": partial(_class, disc.DISC, {"max_cells": TRAINING_CELLS}),
    "sdimpute.impute": _containers,
    "posterior.impute": partial(_function, "posterior", posterior.impute),
    "Posterior": partial(_class, posterior.Posterior, {}),
}

if __name__ == "__main__":
    print(json.dumps({name: seconds_of(call) for name, call in _SCRIPTS[sys.argv[1]](Path(sys.argv[2]))}))
