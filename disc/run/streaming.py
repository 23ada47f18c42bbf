"""One sample from its plan to blocks of the result, on this machine or on a worker."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from disc.io import Block, Counts
from disc.io.results import kept_parts
from disc.run.progress_bar import progress
from disc.run.samples import Sample
from disc.run.seam import Piece, Plan, Portable, Record
from disc.run.summary import Tally
from disc.run.threads import ordered_map


class Outcome(NamedTuple):
    record: Record
    tally: Tally


# Cells by their number in the input, with their result. After those of a sample comes its outcome.
Stream = Iterator[tuple[np.ndarray, Block] | Outcome]


def impute_sample(plan: Plan, sample: Sample, counts: Counts, genes: np.ndarray | None, folder: Path | None) -> Stream:
    """`counts` are the sample's own, and `folder` takes the side files of the whole run."""
    fitted, tally = plan.fit(counts), Tally()
    if isinstance(fitted, Portable):
        pieces, modelled, cut = portable_pieces(fitted, counts, 0, counts.shape[0]), plan.modelled, genes
    else:
        pieces, modelled, cut = fitted.pieces(counts, genes), plan.modelled[... if genes is None else genes], None
    with progress("Imputing", counts.shape[0]) as advance:
        for cells, before, block in pieces:
            tally.add(before, block, modelled)
            yield cells if sample.cells is None else sample.cells[cells], Block.from_parts(kept_parts(block, cut))
            advance(len(cells))
    yield Outcome(fitted.record(counts, folder and folder / sample.folder), tally)


def blocks_of(stream: Stream, outcomes: list[Outcome]) -> Iterator[tuple[np.ndarray, Block]]:
    """The `outcomes` are set aside."""
    for item in stream:
        if isinstance(item, Outcome):
            outcomes.append(item)
        else:
            yield item


def portable_pieces(fitted: Portable, counts: Counts | sparse.csr_matrix, start: int, stop: int) -> Iterator[Piece]:
    """Consecutive cells, from all the counts or from a matrix of these cells alone."""

    def piece(first: int) -> Piece:
        last = min(first + fitted.block_cells, stop)
        rows = counts.rows(first, last) if isinstance(counts, Counts) else counts[first - start : last - start]
        return (cells := np.arange(first, last)), rows, fitted.impute_rows(rows, cells)

    with threadpool_limits(1) if fitted.threads > 1 else nullcontext():  # or each thread would use every core
        yield from ordered_map(piece, range(start, stop, fitted.block_cells), fitted.threads)


def under_key(block: Block, key: str) -> Block:
    layers = {f"{key}_{name}": layer for name, layer in block.layers.items()}
    return Block(block.values, layers, {f"{name}_{key}": array for name, array in block.obsm.items()})
