"""Text tables with one line for each gene, cell and count, as UMI-tools writes. Absent pairs are zero."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis
from disc.io.errors import InputError
from disc.io.limits import PIECE
from disc.io.matrix import Matrix
from disc.io.readers.layout import MISSING, Layout
from disc.io.source import Source
from disc.io.text import open_text

_HEADINGS = {
    "cell": re.compile(r"(cell|barcode|cell.?barcode|sample|spot)s?[ _.-]?(id|name)?", re.IGNORECASE),
    "gene": re.compile(r"(gene|feature|symbol)s?[ _.-]?(id|name|symbol)?", re.IGNORECASE),
}


def is_long(layout: Layout) -> bool:
    if layout.width not in (3, 4):  # the fourth is for row numbers
        return False
    if _columns(layout):
        return True
    if layout.width - len(layout.headings) == 1:
        pairs = [layout.first_fields(line, layout.width)[-3:-1] for _, line in islice(layout.data(), 10_000)]
        if any(len(set(column)) <= len(column) / 2 for column in zip(*pairs, strict=False)):
            raise InputError("the table seems to list one count a line; head its columns gene, cell and count")
    return False


def read_long_table(layout: Layout, cells_in_rows: bool) -> Source:
    columns = _columns(layout)
    seen: dict[str, dict[str, None]] = {side: {} for side in columns}
    for chunk in _chunks(layout):
        for side, at in columns.items():
            seen[side].update(dict.fromkeys(chunk[at].unique()))
    cells, genes = (pd.DataFrame(index=pd.Index(list(seen.pop(side)), dtype=object)) for side in ("cell", "gene"))

    def pieces() -> Iterator[sparse.coo_matrix]:
        for chunk in _chunks(layout):
            cell, gene = (frame.index.get_indexer(chunk[columns[side]]) for side, frame in sides.items())
            yield sparse.coo_matrix((chunk[layout.width - 1].to_numpy(), (cell, gene)), shape=shape)

    sides, shape = {"cell": cells, "gene": genes}, (len(cells), len(genes))
    return Source(Matrix(shape, pieces, by_cell=False), Axis.of(cells), genes, cells_in_rows)


def _columns(layout: Layout) -> dict[str, int]:
    """Which of the two columns before the last is headed as cells and which as genes; empty if none."""
    headings = dict(list(enumerate([*layout.headings, *layout.header()]))[-3:-1])
    found = {side: at for side, pattern in _HEADINGS.items() for at in headings if pattern.fullmatch(headings[at])}
    return found if len(found) == 2 else {}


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
                keep_default_na=False,
                na_values={count: list(MISSING)},
                skipinitialspace=True,
                chunksize=PIECE // 8,
            ):
                filled = chunk[(chunk[count - 1] != "") | chunk[count].notna()]
                yield filled.astype({count: np.float64})  # exact, which the parser of pandas 2 is not
        except UnicodeError:
            raise
        except ValueError as error:
            raise InputError(f"a line is not a gene, a cell and a count: {str(error).strip()}") from error
