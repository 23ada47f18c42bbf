"""Text tables with one line for each gene or cell. A first pass reads the names, a second the values."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress, count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io import not_counts
from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing
from disc.io.limits import PIECE
from disc.io.matrix import Matrix, nonzeros, placed
from disc.io.names import check_numbered_genes, check_orientation
from disc.io.readers.decimals import SWAP_MARKS, DecimalMarks
from disc.io.readers.label_columns import Column, described_columns, hold_values, row_axis
from disc.io.readers.layout import MISSING, Layout, find_layout, is_number
from disc.io.readers.long_table import find_entries, read_long_table
from disc.io.source import Reading, Source, choose
from disc.io.text import as_column

logger = logging.getLogger(__name__)

Line = tuple[int, str]  # its number in the file, and its text


class _Table:
    """What the first pass finds."""

    def __init__(self, layout: Layout, listed: list[str] | None, chosen: str | None, row_side: str) -> None:
        header = layout.header()
        if chosen is not None and chosen not in header:
            choose("column", chosen, dict.fromkeys(header[at] for at in layout.labels))
        described = {at: header[at] for at in described_columns(header, layout.labels) if listed is None}
        wanted = {chosen, *(listed or ())}
        settled = {*described, *compress(count(), map(wanted.__contains__, header))}
        layout = replace(layout, labels=tuple(sorted({*layout.labels, *settled})))
        labels, self.sample, marks = _scan(layout, header)
        self.size = len(labels[layout.labels[0]].fields)  # rows
        for at in hold_values(labels, header, settled, row_side, all_listed=listed is not None):
            marks.see(layout.delimiter.join(labels.pop(at).fields))
        for at in reversed(labels):
            del header[at]  # in place, since a header can hold millions of names
        self.layout, self.decimal_comma = replace(layout, labels=tuple(labels)), marks.are_commas()
        self.header, self.labels = header, list(labels.values())  # of the columns of values, and the other columns
        self.described = list(described.values())  # the numeric labels that were told by their headings


def read_table(path: Path, reading: Reading) -> Source:
    by_cell = bool(reading.cells_in_rows)
    row_side, column_side = ("cell", "gene") if by_cell else ("gene", "cell")
    reading.allow("this text table", f"{row_side}_attribute", "annotations")
    layout, listed = find_layout(path), not_counts.listed_names(reading.annotations)
    if entries := find_entries(layout, listed):
        reading.allow("a table of gene, cell and count", "annotations")
        return read_long_table(entries, by_cell)
    chosen = reading.cell_attribute or reading.gene_attribute
    table = _Table(layout, listed, chosen, row_side)
    columns, (rows, row_names) = Axis(Names(table.header)), row_axis(table.labels, table.size, chosen)
    parse = partial(_parse, table.layout, columns.names, table.decimal_comma)
    aside = {at: name for at, name in enumerate(row_names) if name in listed} if listed else {}
    not_counts.check_listed(listed, [*aside.values(), *(column.heading for column in table.labels)])
    if aside:
        _annotate(columns, table.layout, aside)
        rows = rows.take(np.setdiff1d(np.arange(table.size), list(aside)))
        row_names = list(rows.names)
    cells, genes = (rows, columns) if by_cell else (columns, rows)

    sample = {at: line for at, line in table.sample.items() if at not in aside}
    values = (parse([line])[0] for line in sample.values())
    suspects = not_counts.suspect_columns(table.header, column_side, list(sample), values)
    suspects |= not_counts.suspect_names(row_names, row_side)
    if reading.cells_in_rows is None and suspects:  # a high gene looks odd among cells, but that is not the cause
        check_orientation(cells.names, genes.frame().index)
    not_counts.refuse_suspects(suspects, listed, table.described)
    if reading.cells_in_rows is None:
        check_numbered_genes(cells.names, row_names)

    layout, shape = table.layout, (len(cells), len(genes))

    def pieces() -> Iterator[sparse.spmatrix]:
        lines, first = (line for at, line in enumerate(layout.data()) if at not in aside), 0
        while batch := list(islice(lines, -(-PIECE // max(layout.width, 64)))):
            block = nonzeros(parse(batch))
            yield block if by_cell else placed(block.T, 0, first, shape)
            first += len(batch)

    matrix, var, named = Matrix(shape, pieces, by_cell), genes.frame(), by_cell or bool(row_names)
    return Source(matrix, cells, var, by_cell, _not_antibodies(var.index), has_gene_names=named, is_table=True)


def _scan(layout: Layout, header: list[str]) -> tuple[dict[int, Column], dict[int, Line], DecimalMarks]:
    """The columns of labels by their places, a sample of lines from all over by their places, and the decimal marks."""
    if len(layout.labels) == layout.width:
        raise InputError("no column is left that holds counts")
    labels = {at: Column(header[at], []) for at in layout.labels}
    columns, marks = [column.fields for column in labels.values()], DecimalMarks(layout)
    sample: dict[int, Line] = {}
    step, most = 1, not_counts.sample_size(layout.width)
    for at, (number, line) in enumerate(layout.data()):
        fields, values = layout.split(line)
        if not values and (found := layout.count_fields(line)) != layout.width:
            raise _wrong_width(layout, number, found)
        for column, field in zip(columns, fields, strict=True):
            column.append(field)
        marks.see(values, number)
        if most and not at % step:
            sample[at] = number, line
            if len(sample) > most:
                step, sample = 2 * step, dict(islice(sample.items(), 0, None, 2))
    return labels, sample, marks


def _annotate(columns: Axis, layout: Layout, rows: dict[int, str]) -> None:
    """Make the rows at these places annotations of the columns, under these names."""
    for at, (number, line) in enumerate(islice(layout.data(), max(rows) + 1)):
        if at in rows:
            if len(fields := layout.fields(layout.split(line)[1])) != len(columns):
                raise _wrong_width(layout, number, layout.count_fields(line))
            columns.annotations[rows[at]] = as_column(fields)


def _not_antibodies(features: pd.Index) -> np.ndarray:
    antibodies = features.str.endswith("|pAbO")  # as BD Rhapsody names them
    if antibodies.any():
        logger.info("Left out %d features that are antibodies: %s", antibodies.sum(), listing(features[antibodies], 3))
    return ~antibodies


def _parse(layout: Layout, names: Names, decimal_comma: bool, batch: Iterable[Line]) -> np.ndarray:
    """The values of these lines, (lines, columns)."""
    lines = {number: layout.split(line)[1] for number, line in batch}
    texts = [text.translate(SWAP_MARKS) for text in lines.values()] if decimal_comma else list(lines.values())
    # Whole numbers parse more than twice as fast; older NumPy would cut fractions off instead of failing.
    whole = not any(mark in text for text in texts for mark in ".eEnN")
    delimiter = None if layout.delimiter == " " else layout.delimiter
    with suppress(ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about lines whose only value is missing
        values = np.loadtxt(texts, np.int64 if whole else np.float64, None, delimiter, quotechar='"', ndmin=2)
        if values.shape == (len(lines), len(names)):
            return values
    return np.array([_parse_slowly(*line, layout, names, decimal_comma) for line in lines.items()])


def _parse_slowly(number: int, text: str, layout: Layout, names: Names, decimal_comma: bool) -> np.ndarray:
    """Field by field: a missing value becomes NaN, to be counted, and any other fault is named."""
    fields = layout.fields(text) or [""]
    if len(fields) != len(names):
        raise _wrong_width(layout, number, len(layout.labels) + len(fields))
    values = np.full(len(fields), np.nan)
    for at, field in enumerate(fields):
        if field not in MISSING:
            try:
                values[at] = float(field.translate(SWAP_MARKS) if decimal_comma else field)
            except ValueError:
                aside = "list any column or row that holds no counts with --annotations (annotations= in Python)"
                advice = "save numbers without separators" if is_number("".join(field.split())) else aside
                raise InputError(
                    f"line {number}, column {names[at]!r}: {field[:40]!r} is not a plain number; {advice}"
                ) from None
    return values


def _wrong_width(layout: Layout, number: int, fields: int) -> InputError:
    is_last = 1 < fields < layout.width and all(later <= number for later, _ in layout.data())
    cause = "the file is truncated, or that line is a note" if is_last else "complete it, or if it is a note"
    return InputError(
        f"line {number} has {fields:,} of the table's {layout.width:,} fields; {cause}"
        + (" (start a note with #)" if is_last else ", start it with #")
    )
