"""What a method gives the driver: it plans, fits, and yields blocks of the result.

In a `Block` and a `Record`, names lack the key: the layer ``changed`` is stored as ``KEY_changed``, and the
features ``X`` as ``X_KEY``. Plans and portable fits may be pickled, so they hold no `Counts`.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io import Block, Counts
from disc.run.samples import Sample

FEATURES = "X"  # in `Block.obsm`
FEATURE_FILE = "result/feature.loom"  # the driver writes it for a method that lists it

Piece = tuple[np.ndarray, sparse.csr_matrix, Block]  # cells by number, their counts, and their result


class Sizes(NamedTuple):
    """The bytes that a result takes, for the check of the free disk space."""

    entry_bytes: int  # of the result, with its further layers
    other_bytes: int = 0  # features and models
    passing_bytes: int = 0  # checkpoints, which one sample has at a time
    in_order: bool = True  # else the pieces wait on disk


class Forecast(NamedTuple):
    """The time and the peak memory that ``--dry-run`` reports."""

    seconds: float
    memory_bytes: float
    is_least: bool = False


@dataclass
class Record:
    """What is stored beside the values."""

    uns: dict[str, Any]
    obs: dict[str, pd.Categorical] = field(default_factory=dict)
    var: dict[str, np.ndarray] = field(default_factory=dict)  # of several samples, the greatest is kept
    notes: list[tuple[int, str]] | None = None  # each with its level in the log; their text becomes `uns["notes"]`


class Fitted(Protocol):
    """A fit that gives its result piece by piece."""

    def pieces(self, counts: Counts, genes: np.ndarray | None) -> Iterator[Piece]:
        """Every cell once, in any order, with only the columns `genes`."""

    def record(self, counts: Counts, folder: Path | None) -> Record:
        """Asked for last. For a command, the sample's `Method.files` are to be written below `folder`."""


@runtime_checkable
class Portable(Protocol):
    """A fit whose result for a cell depends on that cell alone. The driver streams it, or spreads it over a cluster."""

    block_cells: int  # at most this many come at a time, in at most this many threads
    threads: int

    def impute_rows(self, rows: sparse.csr_matrix, cells: np.ndarray) -> Block:
        """All genes of the cells with these numbers."""

    def record(self, counts: Counts, folder: Path | None) -> Record: ...


class Plan(Protocol):
    """What a method will do with one sample. Every refusal of the input comes while the plan is made."""

    modelled: np.ndarray  # a mask of the genes that will be imputed
    sizes: Sizes

    def forecast(self, counts: Counts) -> Forecast: ...

    def fit(self, counts: Counts) -> Fitted | Portable: ...


def numbered(records: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return {"samples": {str(number): uns | {"name": name} for number, (name, uns) in enumerate(records.items(), 1)}}


@dataclass(frozen=True)
class Method:
    """A method with its settings: its key, its logger, and the function that makes a `Plan` for a sample."""

    key: str
    logger: logging.Logger
    plan: Callable[[Counts, Sample], Plan]
    labels: Any = None  # the user's, for `Sample.labels`
    pools_samples: bool = False  # one fit for all samples, whose `Sample.labels` are the batch key
    is_saved: bool = False  # its fit is a saved `Portable`, which the data must suit
    by_range: bool = False  # on a cluster, the calling process fits and the workers impute
    layers: Sequence[str] = ()  # further ones in its blocks
    fields: Sequence[str] = ()  # all layers that it can write, so that a rerun leaves none behind
    files: Sequence[str] = ()  # that its command writes in the output folder or a sample's
    begin: Callable[[Counts, Mapping[Sample, Any], np.ndarray | None], None] | None = None  # with plans and genes
    merge: Callable[[Mapping[str, dict[str, Any]]], dict[str, Any]] = numbered  # the samples' `uns`, by name
    report: Callable[[Path, Counts, Record], None] | None = None  # writes the `files` about all samples
