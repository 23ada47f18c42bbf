"""Imputations on disk, by data, method, settings, seed, and the code that made them."""

import hashlib
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from filelock import FileLock

from disc.io import atomic_path
from reproducibility.checksums import sha256_of
from reproducibility.engine.inputs import Input
from reproducibility.errors import Failed, require
from reproducibility.methods import ENVIRONMENTS, LIBRARIES, METHODS, OUR_CODE, peer
from reproducibility.methods.environments import Environment, pins
from reproducibility.methods.task import LOG, Task, result_path
from reproducibility.processes import last_line, run_measured

_ROOT = Path(__file__).parents[2]  # holds our packages
_ALWAYS = ("disc-sdimpute", "numpy", "scipy")
_RECORDED = (*_ALWAYS, "scikit-learn", "keras", "tensorflow", "jax", "scanpy", "pydeseq2", "magic-impute", "scvi-tools")


def versions(libraries: Iterable[str] = _RECORDED) -> dict[str, str]:
    """Of those that are installed; where the path has several, all, with the one in use first."""
    found = {name: dict.fromkeys(one.version for one in metadata.distributions(name=name)) for name in libraries}
    return {"python": sys.version.split()[0]} | {name: ", ".join(known) for name, known in found.items() if known}


def made_by(adapter: str) -> dict[str, str]:
    """What, on this machine, would make the adapter's results."""
    if adapter in ENVIRONMENTS:
        scripts = {path.name: sha256_of(path) for path in peer.scripts(adapter)}
        return {"code": code_checksum(peer.__name__)} | scripts | pins(adapter)
    modules = (f"reproducibility.methods.{adapter}", "reproducibility.methods.__main__", *OUR_CODE.get(adapter, ()))
    return {"code": code_checksum(*modules)} | versions((*_ALWAYS, *LIBRARIES.get(adapter, ())))


def code_checksum(*modules: str) -> str:
    """Of the source of these modules and packages of ours."""
    places = (_ROOT.joinpath(*name.split(".")) for name in modules)
    files = [file for place in places for file in (place.with_suffix(".py"), *sorted(place.rglob("*.py")))]
    return hashlib.sha256("".join(sha256_of(file) for file in files if file.is_file()).encode()).hexdigest()


def folder_of(cache: Path, task: Task) -> Path:
    key = hashlib.sha256(json.dumps(asdict(task), sort_keys=True).encode()).hexdigest()
    return cache / f"{task.adapter}-{key[:16]}"


def is_done(folder: Path, needs_result: bool = True) -> bool:
    return (folder / "record.json").exists() and (result_path(folder).exists() or not needs_result)


def read_record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "record.json").read_bytes())


def prepare(folder: Path, task: Task, given: Input) -> None:
    """Write all that `carry_out` needs, so that any machine which sees the folder can do it."""
    task.save(folder)
    if not (path := task.input_path(folder)).exists():
        columns = np.arange(given.data.n_vars)
        genes = {"selected": np.isin(columns, given.selected), "imputed": np.isin(columns, given.imputed)}
        with atomic_path(path) as draft:
            AnnData(given.data.X, var=pd.DataFrame(genes, [f"gene{column}" for column in columns])).write_h5ad(draft)


def check_installed(name: str, env_dir: Path) -> None:
    """Raise `NotRun`, with the remedy, if the method cannot run on this machine."""
    method = METHODS[name]
    if method.needs:
        require(*method.needs)
    if method.adapter in ENVIRONMENTS:
        Environment(method.adapter, env_dir).require(name)


def carry_out(folder: Path, env_dir: Path, minutes: float | None = None) -> None:
    """Impute in a process of its own: that gives its peak memory, and keeps the methods' libraries apart."""
    with FileLock(folder / "lock"):  # a second run that needs the same imputation waits for it
        if is_done(folder):
            return
        resumed, error = (folder / "work").exists(), folder / "error.txt"
        error.unlink(missing_ok=True)
        command: list[str | Path] = [sys.executable, "-m", "reproducibility.methods", folder, env_dir]
        try:
            measured = run_measured(command, show_progress=True, time_limit=minutes and 60 * minutes)
        except TimeoutError:
            said = f". Its last message: {last[:400]}" if (last := last_line(folder / LOG)) else ""
            raise Failed(f"it ran out of time (--time-limit {minutes:g}){said}") from None
        except ChildProcessError:
            reason = error.read_text("utf-8") if error.exists() else "its process was killed, perhaps for memory"
            raise Failed(" ".join(reason.split())[:500]) from None
        # The last part of a resumed run is not the method's time.
        cost = {"seconds": None if resumed else measured.seconds, "peak_gb": measured.peak_gb}
        with atomic_path(folder / "record.json") as draft:
            draft.write_text(json.dumps(asdict(Task.load(folder)) | cost | {"versions": versions()}, indent=1))
