"""Text tables with one line for each gene or cell. A first pass reads the names, a second the values."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing
from disc.io.limits import PIECE
from disc.io.matrix import Matrix, nonzeros, placed
from disc.io.readers.decimals import SWAP_MARKS, DecimalMarks
from disc.io.readers.layout import MISSING, Layout, find_layout, is_heading, is_number
from disc.io.readers.long_table import as_long, read_long_table
from disc.io.source import Choices, Source, choose

logger = logging.getLogger(__name__)


def read_table(path: Path, choices: Choices, cells_in_rows: bool) -> Source:
    choices.allow("this text table", "cell_attribute" if cells_in_rows else "gene_attribute")
    layout = find_layout(path)
    if long := as_long(layout):
        choices.allow("a table of gene, cell and count")
        return read_long_table(long, cells_in_rows)
    labels, decimal_comma = _scan(layout)
    if _is_column_of_values(layout.headings[0], labels[0]):
        layout, labels = replace(layout, headings=()), []
        rows = Axis(Names(range(sum(1 for _ in layout.data()))))
    else:
        rows = _row_axis(layout.headings, labels, choices.cell_attribute or choices.gene_attribute)
    columns = Axis(Names(layout.header()))
    cells, genes = (rows, columns) if cells_in_rows else (columns, rows)

    def pieces() -> Iterator[sparse.spmatrix]:
        first = 0
        for lines in _batches(layout):
            block = nonzeros(_parse(lines, layout, columns.names, decimal_comma))
            yield block if cells_in_rows else placed(block.T, 0, first, (len(cells), len(genes)))
            first += len(lines)

    matrix, named = Matrix((len(cells), len(genes)), pieces, by_cell=cells_in_rows), cells_in_rows or bool(labels)
    return Source(matrix, cells, genes.frame(), cells_in_rows, has_gene_names=named, is_table=True)


def _scan(layout: Layout) -> tuple[list[list[str]], bool]:
    """The columns of labels, and whether the values have decimal commas."""
    labels: list[list[str]] = [[] for _ in layout.headings]
    marks = DecimalMarks(layout)
    for number, line in layout.data():
        fields, values = layout.split(line, len(labels))
        if not values:
            raise _wrong_width(layout, number, len(fields))
        for column, field in zip(labels, fields, strict=True):
            column.append(field)
        marks.see(values, number)
    return labels, marks.are_commas()


def _is_column_of_values(heading: str, column: list[str]) -> bool:
    """Whether the table was saved without the names of its rows. Names can be numbers too: Entrez ids."""
    if not heading or not all(map(is_number, column)):
        return False
    if column.count("0") > 1 or not is_heading(heading):
        if len(set(column)) < len(column):
            return True
        raise InputError(
            f"the first column, {heading!r}, holds numbers that could be names or counts; if they are "
            "names, head it 'id', and otherwise add a column of names"
        )
    return False


def _row_axis(headings: tuple[str, ...], labels: list[list[str]], chosen: str | None) -> Axis:
    columns = [(heading, column) for heading, column in zip(headings, labels, strict=True) if any(column)]
    if not columns:
        return Axis(Names(range(len(labels[0]))))
    if len(columns) > 1 and (first := columns[0][1])[0] in ("0", "1"):  # row numbers from R or pandas
        columns = columns[all(name == str(at) for at, name in enumerate(first, int(first[0]))) :]
    at = 0 if chosen is None else choose("column", chosen, {name: at for at, (name, _) in enumerate(columns)})
    heading, names = columns.pop(at)
    if columns:
        logger.info("Took the columns %s for annotations, not counts", listing(name for name, _ in columns))
    annotations = pd.DataFrame({heading or "id": column for heading, column in columns}, pd.RangeIndex(len(names)))
    return Axis(Names(names, heading or None), annotations)


def _batches(layout: Layout) -> Iterator[dict[int, str]]:
    """The text of the values by line number, about a piece at a time."""
    lines: dict[int, str] = {}
    for number, line in layout.data():
        lines[number] = layout.split(line, len(layout.headings))[1]
        if len(lines) * max(layout.width, 64) >= PIECE:
            yield lines
            lines = {}
    if lines:
        yield lines


def _parse(lines: dict[int, str], layout: Layout, names: Names, decimal_comma: bool) -> np.ndarray:
    texts = [text.translate(SWAP_MARKS) for text in lines.values()] if decimal_comma else list(lines.values())
    # Whole numbers parse more than twice as fast; older NumPy would cut fractions off instead of failing.
    whole = not any(mark in text for text in texts for mark in ".eEnN")
    delimiter = None if layout.delimiter == " " else layout.delimiter
    with suppress(ValueError):
        values = np.loadtxt(texts, np.int64 if whole else np.float64, None, delimiter, quotechar='"', ndmin=2)
        if values.shape == (len(lines), len(names)):
            return values
    return np.array([_parse_slowly(*line, layout, names, decimal_comma) for line in lines.items()])


def _parse_slowly(number: int, text: str, layout: Layout, names: Names, decimal_comma: bool) -> np.ndarray:
    """Field by field: a missing value becomes NaN, to be counted, and any other fault is named."""
    fields = layout.fields(text)
    if len(fields) != len(names):
        raise _wrong_width(layout, number, len(layout.headings) + len(fields))
    values = np.full(len(fields), np.nan)
    for at, field in enumerate(fields):
        if field not in MISSING:
            try:
                values[at] = float(field.translate(SWAP_MARKS) if decimal_comma else field)
            except ValueError:
                advice = "save numbers without separators" if is_number(field) else "the table may hold only counts"
                raise InputError(
                    f"line {number}, column {names[at]!r}: {field[:40]!r} is not a plain number; {advice}"
                ) from None
    return values


def _wrong_width(layout: Layout, number: int, fields: int) -> InputError:
    return InputError(
        f"line {number} has {fields:,} of the table's {layout.width:,} fields; the file is truncated, "
        "or that line is not a complete row (start a note with #)"
    )
