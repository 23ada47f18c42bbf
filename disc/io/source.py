"""What every reader hands over: a matrix that is not yet read, with its names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io.axis import Axis
from disc.io.errors import InputError, listing, option
from disc.io.matrix import Matrix

SLOTS = ("layers", "obsm", "varm", "obsp", "varp", "uns")


@dataclass
class Origin:
    """The AnnData that a matrix lies in, from which a result takes the other fields."""

    data: Any  # an AnnData, or the absolute path of one
    features: int  # the width of the matrix, with all that is no gene
    from_layer: bool  # or from `raw`; X is then one of the other fields
    from_raw: bool
    turned: bool = False  # what it calls genes are the cells

    def __post_init__(self) -> None:
        self._stamp = self._stamp_now()

    def has_changed(self) -> bool:
        return self._stamp != self._stamp_now()

    def _stamp_now(self) -> object:
        if not isinstance(self.data, Path):
            return self.data.shape
        file = self.data / "obs" if self.data.is_dir() else self.data
        return file.exists() and file.stat().st_mtime_ns


@dataclass
class Source:
    matrix: Matrix
    cells: Axis
    var: pd.DataFrame
    cells_in_rows: bool  # how the container lays out what it calls cells
    keep_genes: np.ndarray | None = None  # a mask, where some features are left out
    others: np.ndarray | None = None  # a mask of features that are no genes, but stay in a result
    layers: Mapping[str, Callable[[], Matrix]] = field(default_factory=dict)  # what `layer` can choose
    has_gene_names: bool = True
    is_table: bool = False
    origin: Origin | None = None

    def __post_init__(self) -> None:
        if (len(self.cells), len(self.var)) != self.matrix.shape:
            cells, genes = self.matrix.shape
            raise InputError(
                f"the matrix has {cells:,} cells and {genes:,} genes, but there are "
                f"{len(self.cells):,} cell names and {len(self.var):,} gene names"
            )
        self.var = Axis.of(self.var).frame()  # named by text, whatever the index was


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of reading, which every function and command that takes counts shares; see `open_counts`."""

    layer: str | None = None
    genome: str | None = None
    cells_in_rows: bool | None = None
    gene_attribute: str | None = None
    cell_attribute: str | None = None
    annotations: str | Sequence[str] | None = None
    allow_transformed: bool = False
    allow_unfiltered: bool = False

    def allow(self, container: str, *names: str) -> None:
        """Refuse the choices of a part that would do nothing for this container."""
        for name in ("layer", "genome", "gene_attribute", "cell_attribute", "annotations"):
            if (value := getattr(self, name)) is not None and name not in names:
                raise InputError(f"{option(name, value)} does not apply to {container}")


def choose(what: str, name: str, available: Mapping[str, Any]) -> Any:
    """The entry that the user named, or a refusal that lists the entries."""
    if name not in available:
        raise InputError(f"there is no {what} {name!r}; the choices are: {listing(available, 40)}")
    return available[name]
