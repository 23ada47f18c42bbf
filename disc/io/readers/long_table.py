"""Text tables with one line for each gene, cell and count, as UMI-tools writes. Absent pairs are zero."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis, Names
from disc.io.errors import InputError
from disc.io.limits import PIECE
from disc.io.matrix import Matrix
from disc.io.readers.decimals import SWAP_MARKS, DecimalMarks
from disc.io.readers.layout import MISSING, Layout
from disc.io.source import Source
from disc.io.text import as_written, open_text, text_lines

_HEADINGS = {
    "cell": re.compile(r"(cell|barcode|cell.?barcode|sample|spot)s?[ _.-]?(id|name)?", re.IGNORECASE),
    "gene": re.compile(r"(gene|feature|symbol)s?[ _.-]?(id|name|symbol)?", re.IGNORECASE),
}


def as_long(layout: Layout) -> Layout | None:
    """The layout to read a list of entries with, or None for any other table."""
    if layout.width not in (3, 4):  # the fourth is for row numbers
        return None
    # A first entry whose count is no number looks like a further line of the header.
    for number, line in islice(enumerate(text_lines(layout.path), 1), layout.last_header_line):
        if _columns(layout, line):
            return replace(layout, header_line=number, last_header_line=number)
    if layout.width - len(layout.headings) == 1:
        pairs = [layout.first_fields(line, layout.width)[-3:-1] for _, line in islice(layout.data(), 10_000)]
        if any(len(set(column)) <= len(column) / 2 for column in zip(*pairs, strict=False)):
            raise InputError("the table seems to list one count a line; head its columns gene, cell and count")
    return None


def read_long_table(layout: Layout, cells_in_rows: bool) -> Source:
    columns = _columns(layout, next(islice(text_lines(layout.path), layout.header_line - 1, None)))
    count, marks = layout.width - 1, DecimalMarks(layout)
    places: dict[str, dict[str, int]] = {side: {} for side in columns}
    for chunk in _chunks(layout):
        for side, at in columns.items():
            for name in map(as_written, chunk[at].unique()):
                places[side].setdefault(name, len(places[side]))
            if "" in places[side]:
                raise InputError(f"a line has a count but no {side}; remove totals and notes")
        for text in chunk[count].unique():
            marks.see(text)
    decimal_comma, shape = marks.are_commas(), (len(places["cell"]), len(places["gene"]))

    def pieces() -> Iterator[sparse.coo_matrix]:
        for chunk in _chunks(layout):
            cell, gene = (_converted(chunk[at], places[side].__getitem__) for side, at in columns.items())
            values = _converted(chunk[count], lambda text: _number(text, decimal_comma))
            yield sparse.coo_matrix((values, (cell, gene)), shape=shape)

    cells, genes = Axis(Names(places["cell"])), pd.DataFrame(index=list(places["gene"]))
    return Source(Matrix(shape, pieces, by_cell=False), cells, genes, cells_in_rows)


def _converted(fields: pd.Series, convert: Callable[[str], float]) -> np.ndarray:
    """Fields repeat, so each distinct one is converted once."""
    codes, distinct = pd.factorize(fields)
    return np.array([convert(as_written(field)) for field in distinct])[codes]


def _number(text: str, decimal_comma: bool) -> float:
    try:
        return np.nan if text in MISSING else float(text.translate(SWAP_MARKS) if decimal_comma else text)
    except ValueError:
        raise InputError(f"a line is not a gene, a cell and a count: {text[:40]!r} is not a plain number") from None


def _columns(layout: Layout, line: str) -> dict[str, int]:
    """Which of the two columns before the last this line heads as cells and which as genes; empty if none."""
    fields = layout.fields(layout.trim(line))
    headings = dict(list(enumerate(fields, layout.width - len(fields)))[-3:-1])
    found = {side: at for side, pattern in _HEADINGS.items() for at in headings if pattern.fullmatch(headings[at])}
    return found if len(found) == 2 and len(fields) <= layout.width else {}


def _chunks(layout: Layout) -> Iterator[pd.DataFrame]:
    count = layout.width - 1
    with open_text(layout.path) as file:
        for _ in range(layout.last_header_line):
            file.readline()
        try:
            for chunk in pd.read_csv(
                file,
                sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
                header=None,
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                chunksize=PIECE // 8,
            ):
                yield chunk[(chunk[count - 1] != "") | (chunk[count] != "")]
        except UnicodeError:
            raise
        except ValueError as error:
            raise InputError(f"a line is not a gene, a cell and a count: {str(error).strip()}") from error
