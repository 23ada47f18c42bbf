"""The samples that are imputed apart."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io import Counts, InputError
from disc.run.labels import cell_labels

SAMPLE_FOLDERS = "samples/[0-9]*-*"  # the pattern of `Sample.folder`


@dataclass(frozen=True, eq=False)
class Sample:
    """Cells that are fitted together: all of them, or those of one value of the batch key."""

    labels: pd.Categorical | None = None  # for its cells
    number: int = 1
    name: str | None = None
    cells: np.ndarray | None = None
    genes: np.ndarray | None = None  # the columns that the user named

    @property
    def folder(self) -> Path:
        """Where its own files go, from the output folder."""
        if self.name is None:
            return Path()
        return Path("samples", f"{self.number}-{re.sub('[^A-Za-z0-9]+', '_', self.name)[:60]}")


def sample_labels(counts: Counts, batch_key: Any) -> pd.Categorical:
    labels = cell_labels(counts, batch_key, "batch_key")
    if (unlabelled := np.flatnonzero(labels.codes < 0)).size:
        raise InputError(
            f"--batch-key (batch_key= in Python) gives no sample for {unlabelled.size:,} cells, the first "
            f"{counts.cells.names[unlabelled[0]]!r} (a blank, NA, nan or None is no name); label or remove them"
        )
    return labels


def split_samples(counts: Counts, batch_key: Any) -> dict[str, np.ndarray]:
    """The cell indices of each sample, with samples in order of first appearance."""
    labels = sample_labels(counts, batch_key)
    cells = np.split(np.argsort(labels.codes, kind="stable"), np.cumsum(np.bincount(labels.codes))[:-1])
    return dict(zip(labels.categories, cells, strict=True))
