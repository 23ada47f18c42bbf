"""Blocks of a result: what they hold, which columns they get, and how they are put in order."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from disc.io.counts import Counts
from disc.io.limits import block_cells
from disc.io.matrix import take_columns
from disc.io.spool import Folder, Spool, runs_of

Part = tuple[str, str]  # a field of Block, and the key within it
VALUES: Part = ("values", "")
ReadRows = Callable[[int, int], sparse.csr_matrix]


@dataclass
class Block:
    """The result for some cells: dense arrays with one row a cell."""

    values: np.ndarray  # cells x all genes
    layers: dict[str, np.ndarray] = field(default_factory=dict)  # cells x all genes
    obsm: dict[str, np.ndarray] = field(default_factory=dict)  # cells x anything
    events: dict[str, int] = field(default_factory=dict)  # what the summary adds up, such as outliers kept

    def parts(self) -> dict[Part, np.ndarray]:
        named = {(kind, key): array for kind in ("layers", "obsm") for key, array in vars(self)[kind].items()}
        return {VALUES: self.values, **named}

    @classmethod
    def from_parts(cls, parts: dict[Part, np.ndarray]) -> "Block":
        block = cls(parts.pop(VALUES))
        for (kind, key), array in parts.items():
            vars(block)[kind][key] = array
        return block


def in_input_order(pieces: Iterable[tuple[np.ndarray, Block]], n_cells: int, scratch: Folder = None) -> Iterator[Block]:
    """Blocks of consecutive cells, from ``(cell indices, block)`` in any order, which wait on disk."""
    position, stored, genes = np.full(n_cells, -1, np.int32), 0, 1
    spools: dict[Part, Spool] = {}
    with ExitStack() as stack:
        for cells, block in pieces:
            for part, array in block.parts().items():
                if part not in spools:
                    spools[part] = stack.enter_context(closing(Spool(array.dtype, scratch, array.shape[1:])))
                spools[part].append(array)
            position[cells] = np.arange(stored, stored + len(cells))
            stored, genes = stored + len(cells), block.values.shape[1]
        if (position < 0).any() or any(spool.length != n_cells for spool in spools.values()):
            raise ValueError("the pieces must hold every cell exactly once")
        for start in range(0, n_cells, block_cells(genes)):
            runs = runs_of(position[start : start + block_cells(genes)])
            yield Block.from_parts({part: spool.read(*runs) for part, spool in spools.items()})


@dataclass(frozen=True)
class Columns:
    """The genes that a method gives, and between them the features that are no genes. It can be sent to a worker."""

    features: np.ndarray  # (columns,): places in `Counts.feature_names`
    n_genes: int  # the features from this place on are no genes
    is_gene: np.ndarray  # (columns,)
    genes: np.ndarray | None  # the genes among them, or None for all of the counts' genes

    @classmethod
    def of(cls, counts: Counts, chosen: np.ndarray | None) -> "Columns":
        """The ``chosen`` features, or else all in the input's order."""
        features = np.argsort(counts.features.places) if chosen is None else np.asarray(chosen)
        return cls(features, counts.shape[1], features < counts.shape[1], counts.genes_among(chosen))

    def __len__(self) -> int:
        return len(self.features)

    def widened(self, parts: dict[Part, np.ndarray], start: int, others: ReadRows) -> Iterator[dict[Part, np.ndarray]]:
        """The arrays of ``genes`` from cell ``start`` on, with all these columns, in pieces of consecutive cells.

        The other features keep their values, and are zero in further layers.
        """
        if (is_gene := self.is_gene).all():
            yield parts
            return
        cells, step = len(parts[VALUES]), block_cells(len(self))  # peaks can outnumber the genes many times
        kept = others(start, start + cells)[:, self.features[~is_gene] - self.n_genes]
        for first in range(0, cells, step):
            piece = {part: rows[first : first + step] for part, rows in parts.items()}
            for part, rows in piece.items():
                if part[0] != "obsm":
                    dtype = np.result_type(rows.dtype, kept.dtype) if part == VALUES else rows.dtype
                    piece[part] = np.zeros((len(rows), len(self)), dtype)
                    piece[part][:, is_gene] = rows
            piece[VALUES][:, ~is_gene] = kept[first : first + step].toarray()
            yield piece

    def dtype(self, counts: Counts) -> np.dtype:
        """Of the input's values in these columns."""
        others = counts.features.others
        return np.result_type(counts.dtype, others.dtype) if others and not self.is_gene.all() else counts.dtype

    def counts(self, counts: Counts, start: int, stop: int) -> sparse.csr_matrix:
        """The input's values in these columns."""
        rows = counts.rows(start, stop)
        if not self.is_gene.all():
            rows = sparse.hstack([rows, counts.other_rows(start, stop)], "csr")
        return take_columns(rows, self.features)
