"""A checked count matrix with its names and annotations."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from disc.io.axis import Axis
from disc.io.errors import InputError, listing
from disc.io.limits import block_cells
from disc.io.source import Origin
from disc.io.spool import RowStore, Store, runs_of


@dataclass(frozen=True)
class Features:
    """What a result has columns for: the genes, and after them those that take no part, such as antibodies."""

    var: pd.DataFrame
    places: np.ndarray  # (features,): the column of each in the input's matrix
    others: Store | None = None  # cells x the features that are no genes


@dataclass(eq=False)
class Counts:
    """A matrix of cells x genes, read from a temporary cache that is deleted when this is closed or collected.

    `open_counts` makes it. Beside the members below, it has a ``shape``, the genes' annotations as ``var``, and
    the number of positive values as ``nnz``. Every block is a fresh CSR matrix of type ``dtype`` with sorted indices
    and neither duplicates nor stored zeros. Reading is safe from several threads.
    """

    store: Store
    cells: Axis
    features: Features
    totals: np.ndarray  # (cells,), float32
    has_gene_names: bool
    table_of_cells: bool = False  # read from a text table with one cell a line
    origin: Origin | None = None

    def __post_init__(self) -> None:
        self.shape, self.dtype = self.store.shape, self.store.dtype
        self.var = self.features.var.iloc[: self.shape[1]]
        self.offsets = self.store.offsets  # (cells + 1,): the values that are not zero before each cell
        self.nnz = int(self.offsets[-1])

    @property
    def obs(self) -> pd.DataFrame:
        """The cells' annotations. This unpacks all the names, so code that must not grow with them uses ``cells``."""
        return self.cells.frame()

    @property
    def cell_names(self) -> pd.Index:
        """The cells' names, in the input's order."""
        return self.obs.index

    @property
    def gene_names(self) -> pd.Index:
        """The genes' names, in the input's order."""
        return self.var.index

    @property
    def feature_names(self) -> pd.Index:
        """The genes, and then the features that are no genes."""
        return self.features.var.index

    def genes_among(self, features: np.ndarray | None) -> np.ndarray | None:
        """Those of these places in `feature_names` that are columns of the counts. None stands for all."""
        return None if features is None else np.compress(np.less(features, self.shape[1]), features)

    def other_rows(self, start: int, stop: int) -> sparse.csr_matrix:
        """As `rows`, for the features that are no genes, where there are some. Their values are not checked."""
        assert self.features.others
        return self.features.others.read(np.array([start]), np.array([min(stop, self.shape[0])]))

    def rows(self, start: int, stop: int) -> sparse.csr_matrix:
        """Cells ``start`` to ``stop``; as in a slice, the range may run past the end."""
        return self.gather([(start, stop)])

    def gather(self, ranges: Iterable[tuple[int, int]] | np.ndarray) -> sparse.csr_matrix:
        """Several ``(start, stop)`` ranges of cells, stacked in the order given."""
        bounds = np.asarray(ranges if isinstance(ranges, np.ndarray) else list(ranges), np.int64)
        starts, stops = np.minimum(bounds.reshape(-1, 2), self.shape[0]).T
        if (starts < 0).any() or (stops < starts).any():
            raise IndexError("a range of cells needs 0 <= start <= stop")
        return self.store.read(starts, stops)

    def read(self, cells: np.ndarray) -> sparse.csr_matrix:
        """The cells with these numbers, of which there is at least one, in the order given."""
        return self.store.read(*runs_of(cells))

    def blocks(self, cells: int | None = None) -> Iterator[sparse.csr_matrix]:
        """The whole matrix in order, ``cells`` at a time (by default about 8 MB when dense)."""
        step = cells or block_cells(self.shape[1])
        for start in range(0, self.shape[0], step):
            yield self.rows(start, start + step)

    def take(self, cell_indices: ArrayLike) -> "Counts":
        """The given cells, in the given order, in a cache of their own. Only genes and annotations follow them."""
        cells = np.arange(self.shape[0])[np.asarray(cell_indices)]
        store = RowStore(len(cells), self.shape[1], self.store.scratch)
        step = block_cells(self.shape[1])
        for start in range(0, len(cells), step):
            store.append(self.read(cells[start : start + step]))
        genes = Features(self.var, np.arange(self.shape[1]))
        return Counts(store, self.cells.take(cells), genes, self.totals[cells], self.has_gene_names)

    def sample(self, cells: np.ndarray | None) -> AbstractContextManager["Counts"]:
        """For a ``with`` block: one value of `split_samples`, where None is the whole."""
        return nullcontext(self) if cells is None else self.take(cells)

    def column(self, name: str) -> np.ndarray:
        """One annotation of the cells: a column of ``obs``, or a column attribute of a loom file."""
        columns = self.cells.annotations
        if name not in columns:
            raise InputError(f"the cells have no column {name!r}; their columns are: {listing(columns, 40)}")
        return np.asarray(columns[name])

    def fingerprint(self) -> str:
        """A hash of the shape, gene names and values, whichever container they came from."""
        digest = hashlib.sha256(repr((self.shape, self.gene_names.tolist())).encode())
        for block in self.blocks():
            for part in (block.indptr, block.indices, block.data):
                digest.update(part)
        return digest.hexdigest()

    def close(self) -> None:
        """Delete the cache, as the end of a ``with`` block does."""
        self.store.close()
        if self.features.others:
            self.features.others.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Counts({self.shape[0]:,} cells x {self.shape[1]:,} genes)"
