"""The adapter of every peer that has an environment of its own: the counts go to its runner as a file."""

import json
import math
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
from scipy import sparse

from reproducibility.methods.environments import Environment
from reproducibility.methods.task import LOG, Task, write_blocks
from reproducibility.processes import last_line

RUNNERS = Path(__file__).with_name("runners")
_INTERPRETERS = {".py": ("python", "-I", "-B", "-u"), ".R": ("Rscript", "--vanilla")}
_BLOCK_ENTRIES = 5_000_000


def scripts(name: str) -> tuple[Path, Path]:
    """The main script of the runner's language, and the runner."""
    runner = next(path for suffix in _INTERPRETERS if (path := RUNNERS / f"{name}{suffix}").exists())
    return runner.with_stem("main"), runner


def impute_in(environment: Environment, task: Task, folder: Path) -> None:
    data = anndata.read_h5ad(task.input_path(folder))
    counts, imputed = data.X[:, data.var["selected"].to_numpy()], data.var["imputed"][data.var["selected"]].to_numpy()
    # Most peers divide by the totals of cells or of genes, so the empty ones stay here, and stay empty.
    cells, genes = (np.asarray(counts.sum(axis=axis)).ravel() > 0 for axis in (1, 0))
    shape = int(cells.sum()), int(genes.sum())
    with TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        _write_dense(counts[cells][:, genes], scratch / "counts.bin")
        del data, counts  # the peer may need the memory
        _run(environment, task, shape, scratch, folder / LOG)
        blocks = (block[:, imputed] for block in _read_dense(scratch / "values.bin", cells, genes))
        write_blocks(folder, (len(cells), int(imputed.sum())), blocks)


def _run(environment: Environment, task: Task, shape: tuple[int, int], scratch: Path, log: Path) -> None:
    settings = dict(task.settings)
    if training_cells := settings.pop("training_cells", None):
        settings["most_epochs"] = math.ceil(training_cells / shape[0])
    main, runner = scripts(environment.name)
    program, *flags = _INTERPRETERS[runner.suffix]
    command = [environment.program(program), *flags, main, runner, *shape, task.seed, json.dumps(settings)]
    with log.open("wb") as output:
        variables = environment.variables(home=scratch)
        status = subprocess.call(list(map(str, command)), cwd=scratch, env=variables, stdout=output, stderr=output)
    if status:
        killed = "its process was killed, perhaps for memory. Its last message: " * (status < 0)
        raise ChildProcessError(f"{killed}{last_line(log)}")
    if (scratch / "values.bin").stat().st_size != (scratch / "counts.bin").stat().st_size:
        raise ChildProcessError("the method gave a matrix of another size than the counts")


def _write_dense(counts: sparse.csr_matrix, path: Path) -> None:
    step = max(_BLOCK_ENTRIES // counts.shape[1], 1)
    with path.open("wb") as file:
        for start in range(0, counts.shape[0], step):
            counts[start : start + step].astype(np.float32).toarray().tofile(file)


def _read_dense(path: Path, cells: np.ndarray, genes: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks of all cells x all genes. The file holds those that the two masks mark, and the rest is 0."""
    step = max(_BLOCK_ENTRIES // len(genes), 1)
    with path.open("rb") as file:
        for start in range(0, len(cells), step):
            rows = cells[start : start + step]
            values = np.fromfile(file, np.float32, rows.sum() * genes.sum())
            if not np.isfinite(values).all():
                raise FloatingPointError("the method gave values that are not finite")
            block = np.zeros((len(rows), len(genes)), np.float32)
            block[np.outer(rows, genes)] = values
            yield block
