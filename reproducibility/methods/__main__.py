"""Carry out the task in a folder of the cache. The engine starts this; it is not meant for users."""

import signal
import sys
from importlib import import_module
from pathlib import Path

import anndata
import numpy as np

from disc.run.command import run_command
from reproducibility.methods import ENVIRONMENTS, peer
from reproducibility.methods.environments import Environment
from reproducibility.methods.task import Task, write_result


def _carry_out(folder: Path, env_dir: Path) -> None:
    task = Task.load(folder)
    try:
        if task.adapter in ENVIRONMENTS:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # an exception takes the peer's process with it
            peer.impute_in(Environment(task.adapter, env_dir), task, folder)
            return
        adapter = import_module(f"reproducibility.methods.{task.adapter}")
        if hasattr(adapter, "impute_file"):
            adapter.impute_file(task, folder)
            return
        data = anndata.read_h5ad(task.input_path(folder))
        selected, imputed = (data.var[column].to_numpy() for column in ("selected", "imputed"))
        values = np.asarray(adapter.impute(data.X[:, selected], task.seed, **task.settings))
        write_result(folder, values if imputed[selected].all() else values[:, imputed[selected]])
    except Exception as error:
        (folder / "error.txt").write_text(str(error) or type(error).__name__, encoding="utf-8")
        raise


if __name__ == "__main__":
    sys.exit(run_command(lambda: _carry_out(*map(Path, sys.argv[1:]))))
