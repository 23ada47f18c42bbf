"""One imputation, as a folder of the cache describes it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np

from disc.io import atomic_path

KEY = "imputed"  # a result is an h5ad file, with the fields that `key_added=KEY` gives it
VALUES, FEATURES = f"layers/{KEY}", f"obsm/X_{KEY}"
LOG = "log.txt"  # all that a peer printed in its own environment


@dataclass(frozen=True)
class Task:
    """An adapter is a module with `impute(counts, seed, **settings) -> array`, for the selected genes as a CSR
    matrix, or with `impute_file(task, folder)` if it reads and writes the files itself."""

    adapter: str
    settings: dict[str, Any]
    seed: int
    input_fingerprint: str
    min_cells: int
    made_by: dict[str, str]  # the checksum of the code, and the versions of its libraries

    def save(self, folder: Path) -> None:
        with atomic_path(folder / "task.json") as draft:
            draft.write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, folder: Path) -> "Task":
        return cls(**json.loads((folder / "task.json").read_bytes()))

    def input_path(self, folder: Path) -> Path:
        """An h5ad file with the boolean columns `selected` and `imputed` in `var`."""
        return folder.parent / "inputs" / f"{self.input_fingerprint[:20]}.h5ad"

    def genes(self, folder: Path) -> Any:
        with h5py.File(self.input_path(folder)) as file:
            return anndata.io.read_elem(file["var"])


def result_path(folder: Path) -> Path:
    return folder / "result.h5ad"


def write_result(folder: Path, values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError("the method gave values that are not finite")
    write_blocks(folder, values.shape, [values])


def write_blocks(
    folder: Path, shape: tuple[int, ...], blocks: Iterable[np.ndarray], features: np.ndarray | None = None
) -> None:
    """`shape` is cells x imputed genes, and each block holds the next cells."""
    with atomic_path(result_path(folder)) as draft:
        anndata.AnnData(shape=shape).write_h5ad(draft)
        with h5py.File(draft, "r+") as file:
            values, start = file.create_dataset(VALUES, shape, np.float32), 0
            values.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
            for block in blocks:
                values[start : (start := start + len(block))] = block
            if features is not None:
                anndata.io.write_elem(file, FEATURES, features)
