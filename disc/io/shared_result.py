"""An AnnData Zarr store that many processes fill.

Each chunk belongs to one task, which writes it whole. So tasks need no locks, and one that was cut short can be run
again.
"""

import threading
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from disc.io.axis import Axis
from disc.io.blocks import Block, Columns, Part
from disc.io.counts import Counts
from disc.io.errors import InputError
from disc.io.in_place import CountsInPlace, RangeReader, RunTasks, parts, require_visible
from disc.io.limits import block_cells
from disc.io.matrix import is_every
from disc.io.results import FileResult, kept_parts
from disc.io.writers.annotated import AnnDataFile
from disc.io.writers.base import RowBuffer, Writer
from disc.io.writers.elements import create_sparse

_ZARR_SETTINGS = threading.Lock()  # they belong to the whole process


class SharedResult(FileResult):
    """Entering it has the counts copied to ``X``. Tasks then write the cells, in place of :meth:`append`."""

    counts: CountsInPlace

    def _open(self, draft: Path, stack: ExitStack) -> Writer:
        self.scratch = draft.parent  # a folder that the tasks can see, and that goes with the draft
        self._zarr = _SharedZarr(draft, self.counts, self._columns, self._own, stack)
        return self._zarr

    def part_writer(self, like: Block) -> "PartWriter":
        """Make room for all cells, in arrays of the types and widths of those in ``like``."""
        others = self.counts.other_reader
        arrays = next(self._columns.widened(kept_parts(like, self._columns.genes), 0, others.rows))
        for part, rows in arrays.items():
            self._zarr.create(part, rows)
        places = {part: self._zarr.place_of(part) for part in arrays}
        return PartWriter(self._zarr.path, places, self._columns, others)


@dataclass(frozen=True)
class PartWriter:
    """Holds nothing open, so it can be sent to another machine."""

    draft: Path
    places: dict[Part, str]
    columns: Columns
    others: RangeReader  # of the features that are no genes

    def write(self, start: int, stop: int, blocks: Iterable[Block]) -> None:
        """One of the ranges of `disc.io.in_place.parts`, from blocks of consecutive cells."""
        buffers = {}
        for part, place in self.places.items():
            array = _open_array(self.draft, place)
            write = partial(self._write_rows, array, start)
            buffers[part] = RowBuffer(write, np.empty(array.chunks, array.dtype), stop - start)
        others, done = cache(partial(self.others.rows, start, stop)), 0  # read once, if at all
        for block in blocks:
            of_genes = kept_parts(block, self.columns.genes)
            for piece in self.columns.widened(of_genes, done, lambda first, last: others()[first:last]):
                for part, rows in piece.items():
                    buffers[part].append(rows)
            done += len(block.values)

    def _write_rows(self, array: Any, start: int, offset: int, rows: np.ndarray) -> None:
        require_visible(self.draft)  # Zarr would bring back the draft of a run that has failed
        array[start + offset : start + offset + len(rows)] = rows


class _SharedZarr(AnnDataFile):
    def finish(self, cells: Axis, genes: Axis, uns: dict[str, Any]) -> None:
        for leftover in list(self.path.rglob("*.partial")):  # Zarr's draft of a chunk, from a killed process
            leftover.unlink()
        self.annotate(cells, genes, uns)

    def _chunk_cells(self, width: int) -> int:
        """A power of two, so that no chunk spans two parts."""
        return 1 << (block_cells(width).bit_length() - 1)

    def _write_counts(self, counts: Counts, columns: Columns) -> None:
        assert isinstance(counts, CountsInPlace)
        reader = replace(counts.reader, columns=counts.features.places[columns.features], dtype=columns.dtype(counts))
        offsets = counts.offsets if is_every(columns.features, counts.shape[1]) else _offsets_of(reader, counts.run)
        total = int(offsets[-1])
        data, _, indptr = create_sparse(self._root, "X", (self.cells, len(columns)), total, reader.dtype)
        indptr[:] = offsets
        (chunk,) = data.chunks
        # Here the chunks hold entries, not cells, and so do the tasks: a thousand, unless they would be large.
        step = chunk * int(np.clip(total // (1000 * chunk), 1, 16))
        tasks = []
        for first in range(0, total, step):
            last = min(first + step, total)
            start, stop = int(offsets.searchsorted(first, "right")) - 1, int(offsets.searchsorted(last))
            tasks.append((start, stop, int(offsets[start]), int(offsets[stop]), first, last))
        list(counts.run("Copying the counts", partial(_copy_entries, reader, self.path), tasks))


def _offsets_of(reader: RangeReader, run: RunTasks) -> np.ndarray:
    offsets = np.zeros(reader.shape[0] + 1, np.int64)
    for (start, stop), entries in run("Finding the genes", partial(_count_entries, reader), parts(0, reader.shape[0])):
        offsets[start + 1 : stop + 1] = entries
    return np.cumsum(offsets, out=offsets)


def _count_entries(reader: RangeReader, start: int, stop: int) -> np.ndarray:
    return np.diff(reader.rows(start, stop).indptr)


def _copy_entries(
    reader: RangeReader, draft: Path, start: int, stop: int, start_entry: int, stop_entry: int, first: int, last: int
) -> None:
    """Entries ``first`` to ``last``, of ``start_entry`` to ``stop_entry`` in the cells ``start`` to ``stop``."""
    blocks = [reader.rows(*cells) for cells in parts(start, stop)]
    if sum(block.nnz for block in blocks) != stop_entry - start_entry:
        raise InputError(f"{reader.path}: the matrix changed while it was read")
    for name in ("data", "indices"):
        entries = np.concatenate([getattr(block, name) for block in blocks])
        _open_array(draft, f"X/{name}")[first:last] = entries[first - start_entry : last - start_entry]


def _open_array(draft: Path, place: str) -> Any:
    import zarr

    require_visible(draft)
    # The setting is not stored with the array, and without it a chunk of zeros would look lost.
    with _ZARR_SETTINGS, zarr.config.set({"array.write_empty_chunks": True}):
        return zarr.open_array(draft / place, mode="r+", zarr_format=2)
