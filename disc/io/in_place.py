"""Counts that stay in their file, from which many processes read a range of cells each."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from disc.io.checks import ValueCheck
from disc.io.counts import Counts
from disc.io.errors import InputError, naming_failures
from disc.io.matrix import MAX_CHUNK_CELLS, blocks_by_cell, compressed_matrix, dense_matrix, take_columns
from disc.io.opening import counts_parts, oriented, split_features
from disc.io.readers.files import open_container, open_path, user_path
from disc.io.source import Reading, Source
from disc.io.spool import Store, narrowed
from disc.io.transformed import gene_moments

PART_CELLS = 4096  # a multiple of every batch and of every chunk of the result

# `run(description, function, tasks)` calls `function(*task)` for each task, anywhere and perhaps more than once.
# It yields each task with its result, in any order.
RunTasks = Callable[[str, Callable[..., Any], Sequence[tuple[int, ...]]], Iterator[tuple[tuple[int, ...], Any]]]


@dataclass(frozen=True)
class RangeReader:
    """Where a matrix lies in a file. It holds nothing open, so it can be sent to another machine."""

    path: Path
    element: str
    cells_in_rows: bool  # of a dense array
    shape: tuple[int, int]  # as stored, with the features that are not genes
    columns: np.ndarray  # those that it gives
    dtype: np.dtype | None = None  # of the whole; None while it is being found

    def rows(self, start: int, stop: int) -> sparse.csr_matrix:
        """As `Counts.rows` would give them."""
        require_visible(self.path)
        with naming_failures(self.path), open_container(self.path) as root:
            if hasattr(stored := root[self.element], "dtype"):
                matrix = dense_matrix(stored, cells_in_rows=self.cells_in_rows, only=range(start, stop))
            else:
                matrix = compressed_matrix(stored, self.shape, by_cell=True, only=range(start, stop))
            rows = sparse.vstack([take_columns(block, self.columns) for block in blocks_by_cell(matrix, None)], "csr")
        return rows if self.dtype is None else rows.astype(self.dtype, copy=False)


class CountsInPlace(Counts):
    """Made by :func:`open_in_place`. Reading goes to the input, and is slower than from a cache."""

    def __init__(self, source: Source, check: ValueCheck, stores: list["_InputStore"], run: RunTasks) -> None:
        genes, others = stores
        self.reader, self.other_reader, self.run = genes.reader, others.reader, run
        places = np.r_[self.reader.columns, self.other_reader.columns]
        super().__init__(genes, *counts_parts(source, places, check, others if others.shape[1] else None))


def open_in_place(dataset: str | os.PathLike[str], run: RunTasks, **options: Any) -> CountsInPlace:
    """As `open_counts`, with the same checks, but the values are read by the tasks of `run` and are not cached."""
    path, reading = user_path(dataset).absolute(), Reading(**options)
    with ExitStack() as stack:
        with naming_failures(dataset):
            source = oriented(stack.enter_context(open_path(path, reading)), reading.cells_in_rows)
            genes, others = split_features(source)
            reader = _reader_of(path, source, np.r_[genes, others])
        check, moments = ValueCheck(), np.zeros((2, len(genes)))
        stores = [_InputStore(replace(reader, columns=columns)) for columns in (genes, others)]
        survey = partial(_survey, reader, len(genes))
        for (start, _), (own_check, own_moments, sizes) in run("Checking", survey, parts(0, reader.shape[0])):
            check.merge(own_check)
            moments += own_moments
            for store, (dtype, entries) in zip(stores, sizes, strict=True):
                store.note(start, dtype, entries)
        for store in stores:
            np.cumsum(store.offsets, out=store.offsets)
        with naming_failures(dataset):
            check.refuse_faults(source, genes)
            counts = CountsInPlace(source, check, stores, run)
            check.refuse_unfit(source, counts, reading, moments)
    return counts


def parts(start: int, stop: int) -> list[tuple[int, int]]:
    """These cells in ranges that a task can hold in memory."""
    return [(first, min(first + PART_CELLS, stop)) for first in range(start, stop, PART_CELLS)]


def require_visible(path: Path) -> None:
    if not path.exists():
        raise InputError(f"a worker cannot see {path}; every worker needs the input and the output under these paths")


def _reader_of(path: Path, source: Source, columns: np.ndarray) -> RangeReader:
    if (stored := source.matrix.by_range) is None:
        raise InputError(
            "workers cannot read a range of cells from text, from a matrix that is sparse by gene or the other way "
            f"round, or from chunks of over {MAX_CHUNK_CELLS:,} cells; save it as h5ad or Zarr with a CSR matrix"
        )
    return RangeReader(path, stored.name, source.cells_in_rows, source.matrix.shape, columns)


def _survey(reader: RangeReader, n_genes: int, start: int, stop: int) -> tuple[ValueCheck, np.ndarray, list[tuple]]:
    """Last come, for the genes and for the other features, the type and each cell's values that are not zero."""
    rows, check = reader.rows(start, stop), ValueCheck()
    genes, others = take_columns(rows, np.arange(n_genes)), rows[:, n_genes:]
    check.add(genes, start)
    sizes = [(narrowed(part.data).dtype, np.diff(part.indptr)) for part in (genes, others)]
    return check, gene_moments(genes[:0] if check.faults else genes), sizes


class _InputStore(Store):
    def __init__(self, reader: RangeReader) -> None:
        super().__init__(reader.shape[0], len(reader.columns))
        self.reader = reader

    def note(self, start: int, dtype: np.dtype, entries: np.ndarray) -> None:
        """Take in the survey of a range. ``offsets`` holds each cell's entries until all are summed."""
        self.dtype = np.result_type(self.dtype, dtype)
        self.reader = replace(self.reader, dtype=self.dtype)
        self.offsets[start + 1 : start + 1 + len(entries)] = entries

    def read(self, starts: np.ndarray, stops: np.ndarray) -> sparse.csr_matrix:
        cells = np.concatenate([np.arange(start, stop) for start, stop in zip(starts, stops, strict=True)])
        # Cells that lie near each other are read in one go, since they share chunks.
        groups = np.split(cells, np.flatnonzero(np.diff(cells // PART_CELLS)) + 1)
        return sparse.vstack([self.reader.rows(at.min(), at.max() + 1)[at - at.min()] for at in groups], "csr")
