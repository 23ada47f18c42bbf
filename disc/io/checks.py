"""The checks of the values, made while they are read."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from scipy import sparse

from disc.io.counts import Counts
from disc.io.droplets import unfiltered
from disc.io.errors import InputError, listing, option
from disc.io.limits import MAX_VALUE
from disc.io.names import other_features
from disc.io.source import Reading, Source
from disc.io.transformed import transformation


class ValueCheck:
    """Sees every block once, in any order, and then passes or refuses the whole matrix."""

    def __init__(self) -> None:
        self.faults: Counter[str] = Counter()
        self._places: list[tuple[int, int]] = []  # the cell and gene of each block's first fault
        self._totals: dict[int, np.ndarray] = {}  # of each block's cells, by its first cell
        self._largest = 0.0
        self._fractional = False

    def add(self, block: sparse.csr_matrix, first_cell: int) -> None:
        largest = float(block.data.max(initial=0))
        if block.data.min(initial=0) >= 0 and largest <= MAX_VALUE:  # NaN fails both
            self._totals[first_cell] = _totals(block)
        else:
            self._count_faults(block, first_cell)
        self._largest = max(self._largest, largest)
        self._fractional = self._fractional or not _whole(block.data)

    def merge(self, part: "ValueCheck") -> None:
        """Take in the check of other cells."""
        self.faults += part.faults
        self._places += part._places
        self._totals |= part._totals
        self._largest = max(self._largest, part._largest)
        self._fractional = self._fractional or part._fractional

    def pop_totals(self) -> np.ndarray:
        """(cells,), once all are seen and none has a fault."""
        return np.concatenate([self._totals.pop(start) for start in sorted(self._totals)])

    def refuse_faults(self, source: Source, genes: np.ndarray) -> None:
        """``genes`` are the columns of the source that were checked."""
        if self.faults:
            cell, gene = min(self._places)
            found = " and ".join(f"{number:,} {kind}" for kind, number in sorted(self.faults.items()))
            plural = "s" if sum(self.faults.values()) > 1 else ""
            cause = ", which scaled data never are" if self.faults["negative"] > len(source.cells) else ""
            raise InputError(
                f"the matrix has {found} value{plural}, the first in cell {source.cells.names[cell]!r}, gene "
                f"{source.var.index[genes[gene]]!r}; counts are finite and not negative{cause}; {_advice(source)}"
            )
        if not self._largest:
            raise InputError(f"every value of the matrix is zero; {_advice(source)}")

    def refuse_unfit(self, source: Source, counts: Counts, reading: Reading, moments: np.ndarray | None = None) -> None:
        """The checks of sound values, which the user can switch off."""
        is_doubtful = self._fractional and not reading.allow_transformed
        if is_doubtful and (kind := transformation(counts, self._largest, moments)):
            raise InputError(
                f"the values look {kind} (fractions up to {self._largest:.3g}), not like counts; "
                f"{_advice(source)}, or pass {option('allow_transformed', True)} to use them as they are"
            )
        if not reading.allow_unfiltered and (seen := unfiltered(counts)):
            raise InputError(
                f"this looks like an unfiltered matrix of mostly empty droplets: {seen}; give the filtered matrix "
                "(Cell Ranger's filtered_feature_bc_matrix), or keep only the cells (DropletUtils' emptyDrops, or "
                f"scanpy.pp.filter_cells), or pass {option('allow_unfiltered', True)} if all are cells"
            )

    def _count_faults(self, block: sparse.csr_matrix, first_cell: int) -> None:
        values, finite = block.data, np.isfinite(block.data)
        kinds = {
            "NaN": np.isnan(values),
            "infinite": np.isinf(values),
            "negative": finite & (values < 0),
            f"too large (over {MAX_VALUE:.0e})": finite & (values > np.float64(MAX_VALUE)),
        }
        at = int(np.logical_or.reduce(list(kinds.values())).argmax())
        row = int(np.searchsorted(block.indptr, at, "right")) - 1
        self._places.append((first_cell + row, int(block.indices[at])))
        self.faults += Counter({kind: int(mask.sum()) for kind, mask in kinds.items()})  # which drops the zeros


def _totals(block: sparse.csr_matrix) -> np.ndarray:
    totals, filled = np.zeros(block.shape[0], np.float32), np.diff(block.indptr) > 0
    totals[filled] = np.add.reduceat(block.data, block.indptr[:-1][filled], dtype=np.float64)
    return totals


def _whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _advice(source: Source) -> str:
    found = sorted(_layers_of_counts(source), key=lambda name: "count" not in name.lower())
    if not found:
        return "give the raw counts" + (" (no layer looks like them)" if source.layers else "")
    others = f" (so do {listing(found[1:])})" if found[1:] else ""
    return f"layer {found[0]!r} looks like counts{others}: choose it with {option('layer', found[0])}"


def _layers_of_counts(source: Source) -> Iterable[str]:
    for name, layer in source.layers.items():
        with suppress(InputError):  # a layer that cannot be read is no advice
            matrix = layer()
            others = other_features(source.var).index if matrix.shape[1] == len(source.var) else []
            of_genes = (piece.data[~np.isin(piece.tocoo().col, others)] for piece in matrix.pieces())
            values = next(filter(np.any, of_genes), None)
            if values is not None and values.min() >= 0 and values.max() <= MAX_VALUE and _whole(values):
                yield name
