"""Where an imputer's blocks go: into a file, or back to the caller."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from disc.io.atomic import atomic_path
from disc.io.axis import Axis
from disc.io.blocks import VALUES, Block, Columns, Part
from disc.io.carried import OwnFields
from disc.io.counts import Counts
from disc.io.errors import InputError
from disc.io.readers.files import path_of
from disc.io.readers.frames import is_table
from disc.io.readers.memory import is_anndata
from disc.io.writers.annotated import AnnDataFile
from disc.io.writers.base import Writer
from disc.io.writers.loom import LoomFile
from disc.io.writers.table import CsvFile

FORMATS = ("loom", "h5ad", "zarr", "csv")

Named = Mapping[str, Any] | None


def format_of(path: Path) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"cannot write {path}: the name must end in one of {', '.join(FORMATS)}")
    return kind


def kept_parts(block: Block, genes: np.ndarray | None) -> dict[Part, np.ndarray]:
    """The arrays of a block, cut to the columns ``genes``."""
    if not np.isfinite(block.values).all():
        raise FloatingPointError("the imputation gave values that are not finite; no result was kept")
    parts = block.parts().items()
    return {part: rows if genes is None or part[0] == "obsm" else rows[:, genes] for part, rows in parts}


@dataclass(eq=False)
class ResultSink(ABC):
    """Takes the result of imputing ``counts``, to be kept under ``key`` in ``target``."""

    target: Any
    counts: Counts
    key: str
    genes: np.ndarray | None = None  # chooses columns among `counts.feature_names`
    fields: Container[str] = ()  # as in `OwnFields`: what an earlier run left under them does not stay

    def __post_init__(self) -> None:
        self._columns, self._own = Columns.of(self.counts, self.genes), OwnFields(self.key, self.fields)
        self._names = self.counts.feature_names[self._columns.features]
        self._cells = 0
        self.annotate()

    def append(self, block: Block, *, selected: bool = False) -> None:
        """Add the next cells, in the input's order: with all genes, unless `kept_parts` has ``selected`` them."""
        (cells, width), genes = self.counts.shape, self._columns.genes
        width = len(genes) if selected and genes is not None else width
        if block.values.shape[1:] != (width,) or self._cells + len(block.values) > cells:
            raise ValueError(f"a block of shape {block.values.shape} does not fit after cell {self._cells}")
        of_genes = block.parts() if selected else kept_parts(block, genes)
        for parts in self._columns.widened(of_genes, self._cells, self.counts.other_rows):
            self._store(parts)
            self._cells += len(parts[VALUES])

    def annotate(self, obs: Named = None, var: Named = None, uns: Named = None) -> None:
        """Set the columns with one value for each cell or gene of the input, and the entries of ``uns[key]``."""
        self._obs, self._var, self._uns = (dict(entries or {}) for entries in (obs, var, uns))
        for columns in (self._obs, self._var):  # a Series goes by position too
            columns |= {name: values.array for name, values in columns.items() if isinstance(values, pd.Series)}

    def _renew(self, obs: pd.DataFrame, var: pd.DataFrame, features: np.ndarray) -> None:
        """Replace an earlier run's columns by the new ones, in place, since `assign` would copy every column.

        ``features`` are the rows of ``var``. Those that are no genes, and -1, get False or a missing value.
        """
        for slot, table in (("obs", obs), ("var", var)):
            for name in list(table.keys()):
                if self._own.holds(slot, name):
                    del table[name]
        for name, values in self._obs.items():
            obs[name] = values
        genes = np.where(features < self.counts.shape[1], features, -1)
        for name, values in self._var.items():
            column = pd.Series(values)
            var[name] = column.reindex(genes, fill_value=False if column.dtype == bool else np.nan).array

    @abstractmethod
    def _store(self, parts: dict[Part, np.ndarray]) -> None: ...


class FileResult(ResultSink):
    """A result file in the format of its suffix. It appears on a clean exit, and not otherwise.

    Entering it copies what the result takes over from the input.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.path = Path(self.target)
        self._format = format_of(self.path)

    def __enter__(self) -> Self:
        self._context = self._writing()
        return self._context.__enter__()

    def __exit__(self, *failure: Any) -> None:
        self._context.__exit__(*failure)

    @contextmanager
    def _writing(self) -> Iterator[Self]:
        with atomic_path(self.path) as draft, ExitStack() as stack:
            self._writer = self._open(draft, stack)
            yield self
            features = self._columns.features
            cells = Axis(self.counts.cells.names, self.counts.cells.annotations)
            genes = Axis.of(self.counts.features.var.iloc[features])
            self._renew(cells.annotations, genes.annotations, features)
            self._writer.finish(cells, genes, {self.key: self._uns})

    def _open(self, draft: Path, stack: ExitStack) -> Writer:
        counts = self.counts
        if self._format == "loom":
            return LoomFile(draft, counts.shape[0], stack)
        if self._format == "csv":
            return CsvFile(draft, counts.cells.names, self._names, counts.table_of_cells, stack)
        return AnnDataFile(draft, counts, self._columns, self._own, stack)

    def _store(self, parts: dict[Part, np.ndarray]) -> None:
        self._writer.append(parts)


@dataclass(eq=False)
class MemoryResult(ResultSink):
    """A result for the Python interface. ``target`` is the caller's data, and is untouched until :meth:`deliver`."""

    copy: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._arrays: dict[Part, np.ndarray] = {}
        if is_anndata(data := self.target) and data.isbacked and data.is_view and not self.copy:
            raise InputError("a view of a backed AnnData cannot be annotated in place; pass copy=True")

    def _store(self, parts: dict[Part, np.ndarray]) -> None:
        for part, rows in parts.items():
            if part not in self._arrays:
                self._arrays[part] = np.empty((self.counts.shape[0], *rows.shape[1:]), rows.dtype)
            self._arrays[part][self._cells : self._cells + len(rows)] = rows

    def deliver(self) -> Any:
        """Annotate an AnnData (returning the copy, if one was asked for), or return the imputed values.

        An array or sparse matrix gives an array; a DataFrame, a path or a `Counts` gives a DataFrame.
        """
        if self._cells != self.counts.shape[0]:
            raise ValueError(f"the result does not hold all {self.counts.shape[0]:,} cells")
        data, values = self.target, self._arrays[VALUES]
        if is_anndata(data):
            if self.copy:
                data = data.to_memory(copy=True) if data.isbacked else data.copy()
            elif data.is_view:
                data.uns = data.uns  # setting a whole field ends the view, without the warning of setting an entry
            self._annotate_anndata(data)
            return data if self.copy else None
        if isinstance(data, pd.DataFrame):
            return pd.DataFrame(
                values, data.index, data.columns[self.counts.features.places[self._columns.features]], copy=False
            )
        if isinstance(data, Counts) or path_of(data) is not None:
            return pd.DataFrame(values, self.counts.cell_names, self._names, copy=False)
        return values

    def _annotate_anndata(self, data: Any) -> None:
        for slot in ("layers", "obsm"):
            entries = getattr(data, slot)
            for name in list(entries.keys()):
                if self._own.holds(slot, name, slot == "obsm" and is_table(entries[name]), data.uns):
                    del entries[name]
        order = np.argsort(self.counts.features.places)
        var = self.counts.features.var.iloc[order]
        # `.raw` may have other genes than the AnnData around it; names from a var column do not.
        same_genes = data.var_names.tolist() in (list(var.index), list(var.get("var_names", ())))
        for (kind, key), array in self._arrays.items():
            key = key or self.key
            if kind == "obsm":
                data.obsm[key] = array
            elif same_genes and self.genes is None:
                data.layers[key] = array
            else:  # a layer must have the full shape
                data.obsm[key] = pd.DataFrame(array, data.obs_names, self._names, copy=False)
        if not same_genes:
            order = (
                pd.Series(order, var.index)[~var.index.duplicated()].reindex(data.var_names, fill_value=-1).to_numpy()
            )
        self._renew(data.obs, data.var, order)
        data.uns[self.key] = self._uns
