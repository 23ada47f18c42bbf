"""The genes to write."""

import difflib
import os
import re
from collections.abc import Collection, Container, Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io.counts import Counts
from disc.io.errors import InputError, listing
from disc.io.text import read_small_table


def select_genes(counts: Counts, genes: str | os.PathLike[str] | Iterable[Any] | None) -> np.ndarray | None:
    """The named genes' places in ``counts.feature_names``, in the order named; a repeated name gives all its places.

    ``genes`` is a list of names, names separated by commas, or a text file of names.
    """
    if genes is None:
        return None
    columns = pd.Series(np.arange(len(counts.feature_names))).groupby(counts.feature_names.to_numpy()).indices
    if isinstance(genes, str) and (genes in columns or not os.path.isfile(genes)):  # noqa: PTH113 (Path fails on long lists)
        names = _split(genes, columns)
    elif isinstance(genes, str | os.PathLike):
        names = _read_names(Path(genes), columns)
    else:
        names = [str(name) for name in genes]
    if not names:
        raise InputError("--genes (genes= in Python) names no gene")
    if unknown := [name for name in names if name not in columns]:
        by_upper = {name.upper(): name for name in columns}
        close = difflib.get_close_matches(unknown[0].upper(), by_upper, n=1, cutoff=0.75)
        hint = f"did you mean {by_upper[close[0]]!r}?" if close else f"its genes are {listing(columns, 3)}"
        what = "gene or file" if unknown == [genes] else "gene"
        raise InputError(f"--genes (genes= in Python): there is no {what} {listing(unknown)} for this input; {hint}")
    return np.concatenate([columns[name] for name in dict.fromkeys(names)])


def _read_names(path: Path, known: Collection[str]) -> list[str]:
    """Every field is a name, except in a headed table of which one column has the genes, such as a list of markers."""
    if not path.is_file():
        raise InputError(f"{path}: no such file of gene names")
    heading, rows = read_small_table(path, known)
    table = list(rows)
    with_genes = {column for column in zip_longest(*table, fillvalue="") if any(name in known for name in column)}
    if len(with_genes) == 1 and sum(map(bool, heading)) > 1:
        table = [*with_genes]
    return [name for row in table for field in row for name in _split(field, known)]


def _split(text: str, known: Container[str]) -> list[str]:
    """Commas and spaces separate names, unless they are part of a known one."""
    fields = [text] if text in known else [field.strip(' "') for field in re.split("[,;\t]", text)]
    return [name for field in fields for name in ([field] if field in known else field.split())]
