"""Loom 2.0.1, whose fixed-length ASCII strings every loom reader takes."""

import html
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from disc.io.atomic import atomic_path
from disc.io.axis import Axis, Names
from disc.io.blocks import VALUES, Part
from disc.io.limits import NAMES_PIECE
from disc.io.writers.base import Writer, WriteRows, safe_key, with_safe_keys
from disc.io.writers.hdf5 import create_dense, create_hdf5


class LoomFile(Writer):
    def __init__(self, path: Path, cells: int, stack: ExitStack) -> None:
        super().__init__(cells, stack)
        self._root = stack.enter_context(create_hdf5(path))
        self._root.attrs["LOOM_SPEC_VERSION"] = np.bytes_("2.0.1")
        for name in ("layers", "row_attrs", "col_attrs", "row_graphs", "col_graphs"):
            self._root.create_group(name)

    def create(self, part: Part, first_rows: np.ndarray) -> WriteRows:
        kind, key = part
        if kind == "obsm":  # SeuratDisk cannot open a loom file with a two-dimensional attribute
            return lambda start, rows: None
        name = "matrix" if part == VALUES else f"layers/{safe_key(key)}"
        return create_dense(self._root, name, self.cells, _numeric(first_rows), cells_in_rows=False)

    def annotate(self, cells: Axis, genes: Axis, uns: dict[str, Any]) -> None:
        for group, names, axis in (
            (self._root["col_attrs"], "CellID", cells),
            (self._root["row_attrs"], "Gene", genes),
        ):
            _write_text(group, names, axis.names)
            for key, column in with_safe_keys(axis.annotations.items(), taken=tuple(group)):
                values = np.asarray(column)
                if values.dtype.kind in "biuf":
                    group[key] = _numeric(values)
                else:
                    _write_text(group, key, values)
        for key, value in uns.items():
            # Of variable length, since a fixed-length attribute ends at 64 kB.
            self._root.attrs[key] = json.dumps(value, default=lambda item: np.asarray(item).tolist())


@contextmanager
def loom_writer(path: Path, row_names: Iterable[str], cell_names: Iterable[str]) -> Iterator[Callable[..., None]]:
    """Yield a function that appends blocks of cells x rows. The file appears on a clean exit, and not otherwise."""
    cells, rows = Axis(Names(cell_names)), Axis(Names(row_names))

    def append(values: np.ndarray) -> None:
        if values.shape[1:] != (len(rows),):
            raise ValueError(f"a block of shape {values.shape} does not have {len(rows)} columns")
        file.append({VALUES: values})

    with atomic_path(path) as draft, ExitStack() as stack:
        file = LoomFile(draft, len(cells), stack)
        yield append
        file.finish(cells, rows, {})


def _numeric(values: np.ndarray) -> np.ndarray:
    return values.view(np.uint8) if values.dtype == bool else values  # loom has no booleans


def _write_text(group: h5py.Group, name: str, values: np.ndarray | Names) -> None:
    width = max(map(len, map(_encode, values)))
    dataset = group.create_dataset(name, (len(values),), f"S{max(width, 1)}")
    encoded = map(_encode, values)
    for start in range(0, len(values), NAMES_PIECE):
        dataset[start : start + NAMES_PIECE] = np.array(list(islice(encoded, NAMES_PIECE)), dataset.dtype)


def _encode(item: Any) -> bytes:
    text = item if isinstance(item, str) else "" if pd.isna(item) is True else str(item)
    if "&" in text and html.unescape(text) != text:
        text = text.replace("&", "&amp;")
    return text.encode("ascii", "xmlcharrefreplace")
