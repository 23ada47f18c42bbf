"""One label a cell, for samples and for blocks: a column of the cells' annotations, a file, a list or a Series."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io import Counts, InputError, user_path
from disc.io.errors import listing
from disc.io.text import csv_field, read_small_table

MAX_GROUPS = 1_000
# How R, spreadsheets, pandas and loom files spell a missing label.
_MISSING = ["", "NA", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "<NA>", "nan", "NaN", "None"]
_LAYOUT = "give two columns, the cells' names and their labels, or one label a line in the cells' order"


def cell_labels(counts: Counts, labels: Any, keyword: str) -> pd.Categorical:
    """As text, in order of appearance; missing where the user gave none."""
    codes, values = pd.factorize(_one_per_cell(counts, labels, keyword))
    text = pd.Series([str(value).replace("\N{NO-BREAK SPACE}", " ").strip() for value in values], dtype=object)
    merged, names = pd.factorize(text.mask(text.isin(_MISSING)))
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], names)


def resolve_labels(counts: Counts, labels: Any) -> pd.Categorical:
    """The groups of ``--labels``."""
    groups = cell_labels(counts, labels, "labels")
    if not 0 < (number := len(groups.categories)) <= MAX_GROUPS:
        raise InputError(
            f"--labels (labels= in Python) must name from 1 to {MAX_GROUPS:,} groups of cells, not {number:,}"
        )
    return groups


def appearing(codes: np.ndarray, number: int) -> np.ndarray:
    """Which of the codes below `number` occur, in order of appearance. pandas would take 16 bytes a cell."""
    first = np.array([found.argmax() if (found := codes == code).any() else -1 for code in range(number)], int)
    return np.argsort(first)[np.count_nonzero(first < 0) :]


def _one_per_cell(counts: Counts, labels: Any, keyword: str) -> np.ndarray:
    if isinstance(labels, str) and labels in counts.cells.annotations:
        return counts.column(labels)
    if isinstance(labels, str | os.PathLike):
        if os.path.isfile(path := user_path(labels)):  # noqa: PTH113 (Path fails on long text)
            return read_label_file(path, counts.cell_names)
        raise InputError(
            f"--{keyword.replace('_', '-')} ({keyword}= in Python): {str(labels)!r} is neither a file nor a column "
            f"of the cells; their columns are: {listing(counts.cells.annotations, 40)}"
        )
    if isinstance(labels, pd.Series) and _is_indexed_by_cell(labels.index, counts):
        return _labels_by_name(labels.index.astype(str), labels.to_numpy(object), counts.cell_names, f"{keyword}=")
    values = np.asarray(labels, object)
    if values.shape != counts.shape[:1]:
        raise InputError(f"{keyword}= has the shape {values.shape}, but there are {counts.shape[0]:,} cells")
    return values


def _is_indexed_by_cell(index: pd.Index, counts: Counts) -> bool:
    """The cells of a bare matrix have no names, and rising numbers that do not name the cells are row numbers."""
    names, rows = counts.cell_names, pd.RangeIndex(counts.shape[0])
    if not counts.has_gene_names and names.equals(rows.astype(str)):
        return False
    if index.dtype.kind not in "iu" or not index.is_monotonic_increasing:
        return True
    named = names.isin(index.astype(str))
    return named.all() if index.equals(rows) else named.any()


def read_label_file(path: Path, cell_names: pd.Index) -> np.ndarray:
    """One for each of `cell_names`, from a label a line in the cells' order, or beside their names in any order."""
    heading, rows = read_small_table(path, cell_names)
    table = pd.DataFrame(rows).fillna("")
    if table.empty:
        raise InputError(f"{path} holds no labels")
    named = table.apply(lambda column: cell_names.isin(column).sum())
    if table.shape[1] > 1 and named.max() > len(cell_names) / 2:
        table = table[table[named.idxmax()].isin(cell_names)]  # without cells that were filtered out since
        names = pd.Index(table.pop(named.idxmax()))
        table = table.loc[:, (table != "").any()]
        if table.shape[1] > 1 and table.iloc[:, 0].is_unique and table.iloc[:, 0].str.isdecimal().all():
            table = table.iloc[:, 1:]  # row numbers, which may be out of order here
        if table.shape[1] != 1:
            raise InputError(f"{path} has {table.shape[1]} columns that could be the labels; {_LAYOUT}")
        return _labels_by_name(names, table.iloc[:, 0].to_numpy(), cell_names, str(path))
    if not heading and len(table) == len(cell_names) + 1 and not table.duplicated(keep=False)[0]:
        table = table[1:]  # one spare line that is no label is a heading, whatever it says
    table = table.loc[:, (table != "").any()]
    if table.shape[1] != 1 or (len(table) > 3 and table.iloc[:, 0].is_unique):
        raise InputError(f"{path} does not hold the cells' names, such as {cell_names[0]!r}; {_LAYOUT}")
    if len(table) != len(cell_names):
        raise InputError(f"{path} has {len(table):,} labels for {len(cell_names):,} cells; {_LAYOUT}")
    return table.iloc[:, 0].to_numpy()


def write_label_file(path: Path, cell_names: Iterable[str], labels: pd.Categorical) -> None:
    fields = [*map(csv_field, labels.categories), "NA"]  # a missing label has the code -1
    with path.open("w", encoding="utf-8") as file:
        file.write("cell,block\n")
        lines = zip(cell_names, labels.codes, strict=True)
        file.writelines(f"{csv_field(name)},{fields[code]}\n" for name, code in lines)


def _labels_by_name(names: pd.Index, labels: np.ndarray, cell_names: pd.Index, origin: str) -> np.ndarray:
    """Bring `labels`, which belong to `names`, into the order of `cell_names`."""
    if names.equals(cell_names):
        return labels
    pairs = pd.DataFrame({"name": names, "label": labels}).drop_duplicates().set_index("name")["label"]
    if pairs.index.has_duplicates:
        repeated = pairs.index[pairs.index.duplicated()][0]
        raise InputError(f"{origin} gives the cell {repeated!r} more than one label")
    if len(absent := cell_names.difference(pairs.index, sort=False)):
        raise InputError(
            f"{origin} lacks {len(absent):,} of the cells, the first {absent[0]!r}; "
            "list them, with NA as the label if they are to stay unchanged"
        )
    return pairs.loc[cell_names].to_numpy()
