"""From any container to checked counts."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from disc.io.axis import Axis
from disc.io.checks import ValueCheck
from disc.io.counts import Counts, Features
from disc.io.errors import InputError, listing, naming_failures
from disc.io.matrix import blocks_by_cell, take_columns
from disc.io.names import check_last_cell, check_orientation, other_features, summary_rows
from disc.io.readers.files import open_path, path_of, user_path
from disc.io.readers.memory import read_memory
from disc.io.source import Reading, Source
from disc.io.spool import Folder, RowStore, Store

logger = logging.getLogger(__name__)


def open_counts(
    source: Any,
    *,
    layer: str | None = None,
    genome: str | None = None,
    cells_in_rows: bool | None = None,
    gene_attribute: str | None = None,
    cell_attribute: str | None = None,
    annotations: str | Sequence[str] | None = None,
    allow_transformed: bool = False,
    allow_unfiltered: bool = False,
    scratch: Folder = None,
) -> Counts:
    """Read and check a count matrix, and cache it on disk for quick access by cell.

    Parameters
    ----------
    source
        The path of a loom, h5ad, Zarr, 10x or text matrix; an open loompy connection; or an AnnData,
        DataFrame, array or sparse matrix with cells in rows. A `Counts` is returned as it is.
    layer
        The layer of a loom file or AnnData to read; ``"raw"`` is an AnnData's ``.raw``.
    genome
        The genome to read from 10x data that has several.
    cells_in_rows
        Whether the rows of the stored matrix are cells. By default the format decides (text tables have
        genes in rows), and names that contradict it are refused.
    gene_attribute, cell_attribute
        The loom attribute, or column of ``var`` and ``obs``, that holds the names.
    annotations
        The columns of a table that hold numbers but no counts: a list, or names separated by commas.
    allow_transformed
        Accept values that look scaled or log-normalised. Negative values are never accepted.
    allow_unfiltered
        Accept a matrix that looks like mostly empty droplets.
    scratch
        The folder for the cache; by default the system's temporary folder.

    Raises
    ------
    InputError
        If the input cannot be read or is not fit to impute.
    """
    reading = Reading(
        layer=layer,
        genome=genome,
        cells_in_rows=cells_in_rows,
        gene_attribute=gene_attribute,
        cell_attribute=cell_attribute,
        annotations=annotations,
        allow_transformed=allow_transformed,
        allow_unfiltered=allow_unfiltered,
    )
    if isinstance(source, Counts):
        reading.allow("counts that are open already")
        if cells_in_rows is not None:
            raise InputError("cells_in_rows= does not apply to counts that are open already")
        return source
    if (path := path_of(source)) is None:
        return _cache(_as_given(read_memory(source, reading), cells_in_rows), reading, scratch)
    with naming_failures(path), open_path(user_path(path), reading) as stored:
        return _cache(oriented(stored, cells_in_rows), reading, scratch)


def using_counts(source: Any, **options: Any) -> AbstractContextManager[Counts]:
    """`open_counts` for a ``with`` block, which leaves a caller's own `Counts` open."""
    counts = open_counts(source, **options)
    return nullcontext(counts) if counts is source else counts


def _as_given(source: Source, cells_in_rows: bool | None) -> Source:
    """Data in memory is never turned or trimmed, since the result has to fit it."""
    if cells_in_rows is False:
        raise InputError("in Python the cells are rows; pass the transpose (data.T)")
    if cells_in_rows is None:
        advice = "in Python the cells are rows: pass data.T, or cells_in_rows=True if they are"
        check_orientation(source.cells.names, _gene_names(source), advice)
    summaries = summary_rows(source.var.index)
    if (summaries := summaries if source.others is None else summaries & ~source.others).any():
        raise InputError(f"{listing(source.var.index[summaries])} are totals, not genes; drop them")
    return source


def oriented(source: Source, cells_in_rows: bool | None) -> Source:
    if cells_in_rows is None:
        check_orientation(source.cells.names, _gene_names(source))
    elif cells_in_rows != source.cells_in_rows:
        origin = source.origin and replace(source.origin, features=len(source.cells), turned=True)
        cells, var = Axis.of(source.var), source.cells.frame()
        return replace(source, matrix=source.matrix.transposed(), cells=cells, var=var, keep_genes=None, origin=origin)
    return source


def split_features(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The columns of the genes, and of the other features that a result keeps. A total among the cells is refused."""
    if not source.is_table:  # whose reader has looked at every cell
        check_last_cell(source.cells.names)
    is_other = np.zeros(len(source.var), bool) if source.others is None else source.others.copy()
    keep = is_other | ~summary_rows(source.var.index)
    if not keep.all():
        logger.info("Left out %s, which are totals and not genes", listing(source.var.index[~keep]))
    if source.keep_genes is not None:
        keep &= source.keep_genes
    types = other_features(source.var)
    if len(types := types[keep[types.index]]):
        logger.info("%d features are not genes, and keep their values: %s", len(types), listing(types.unique()))
    is_other[types.index] = True
    return np.flatnonzero(keep & ~is_other), np.flatnonzero(is_other)


def counts_parts(source: Source, places: np.ndarray, check: ValueCheck, others: Store | None) -> tuple[Any, ...]:
    """The arguments of `Counts` after the store. ``places`` are the columns of the genes, then of the ``others``."""
    features = Features(source.var.iloc[places], places, others)
    table_of_cells = source.is_table and source.cells_in_rows
    return source.cells, features, check.pop_totals(), source.has_gene_names, table_of_cells, source.origin


def _gene_names(source: Source) -> pd.Index:
    """Without guides, which can be named like barcodes."""
    return source.var.index.delete(other_features(source.var).index)


def _cache(source: Source, reading: Reading, scratch: Folder) -> Counts:
    (genes, others), check, cells = split_features(source), ValueCheck(), 0
    with ExitStack() as on_failure:
        store = on_failure.enter_context(closing(RowStore(len(source.cells), len(genes), scratch)))
        other_store = None
        if len(others):
            other_store = on_failure.enter_context(closing(RowStore(len(source.cells), len(others), scratch)))
        for block in blocks_by_cell(source.matrix, scratch):
            check.add(of_genes := take_columns(block, genes), cells)
            cells += block.shape[0]
            if not check.faults:
                store.append(of_genes)
            if other_store:
                other_store.append(take_columns(block, others))
        check.refuse_faults(source, genes)
        if cells != len(source.cells):
            raise InputError("the matrix changed while it was read")
        counts = Counts(store, *counts_parts(source, np.r_[genes, others], check, other_store))
        check.refuse_unfit(source, counts, reading)
        on_failure.pop_all()
    return counts
