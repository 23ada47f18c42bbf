"""Copy the fields of an AnnData into a stored one. What grows with the cells passes through memory in pieces."""

import logging
import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from disc.io.carried import Field
from disc.io.errors import InputError, cause_of
from disc.io.limits import PIECE, block_cells
from disc.io.matrix import blocks_by_cell, take_columns
from disc.io.readers.annotated import matrix_of
from disc.io.readers.frames import SPARSE, encoding_of, is_stored, is_table, shape_of, table_columns, writable
from disc.io.spool import Folder
from disc.io.writers.base import RowBuffer, row_writer, safe_key
from disc.io.writers.elements import create_array, mark, write_sparse, write_table
from disc.io.writers.hdf5 import system_error

logger = logging.getLogger(__name__)


def copy_fields(root: Any, fields: Iterable[Field], scratch: Folder) -> None:
    """A field that cannot be read or stored is named and left out; the input still has it."""
    for field in fields:
        group, name = root, safe_key(field.place[-1])
        for part in map(safe_key, field.place[:-1]):
            encoding = "raw" if group is root and part == "raw" else "dict"
            group = group[part] if part in group else mark(group.create_group(part), encoding)
        while name in group:
            name += "_"
        try:
            _copy(root, group, name, field, scratch)
        except Exception as error:
            if isinstance(error, MemoryError) or _is_of_system(error) or _is_of_system(error.__cause__):
                raise
            logger.warning("The result lacks %s: %s", "/".join(map(str, field.place)), cause_of(error, field.value))
            if name in group:
                del group[name]


def _is_of_system(error: BaseException | None) -> bool:
    """A full disk, say, which is no fault of the field."""
    return bool(getattr(error, "errno", None) or system_error(error))


def _copy(root: Any, group: Any, name: str, field: Field, scratch: Folder) -> None:
    from anndata.abc import CSCDataset, CSRDataset
    from anndata.io import write_elem

    value: Any = field.value.group if isinstance(field.value, CSRDataset | CSCDataset) else field.value
    if field.names is not None and is_table(value):
        columns = table_columns(value, field.shape[0] if field.shape else len(field.names))
        kept = ((key, values if field.rows is None else values[field.rows]) for key, values in columns)
        write_table(group, name, field.names, kept, keep_text=True)
        return
    encoding = encoding_of(value) if is_stored(value) else None
    if field.shape and encoding != "awkward-array":
        shape = shape_of(value)[:: -1 if field.turned else 1]
        if shape[: len(field.shape)] != field.shape:
            raise InputError(f"its shape {shape} does not fit the cells and genes")
    if isinstance(value, dict) or (encoding in ("", "dict") and not hasattr(value, "dtype")):
        mark(group.create_group(name), "dict")
        copy_fields(root, (Field((*field.place[:-1], name, key), value.get(key)) for key in value), scratch)
    elif encoding is None or field.rows is not None:  # in memory already, or no larger for more cells
        value = writable(value) if field.rows is None else writable(value)[field.rows]
        value = value if field.columns is None else value[:, field.columns]
        write_elem(group, name, value)
    elif field.columns is not None or field.turned:
        _copy_columns(group, name, value, field, scratch)
    elif encoding in SPARSE or encoding == "awkward-array":
        copy = mark(group.create_group(name), encoding)
        about = {"shape": shape_of(value)} if encoding in SPARSE else value.attrs
        copy.attrs.update({key: np.asarray(item).tolist() for key, item in about.items()})
        for part in value:
            _copy_array(copy, part, value[part])
    elif encoding in ("", "array") and value.dtype.kind in "biufc" and value.shape:
        _copy_array(group, name, value)
    else:
        write_elem(group, name, writable(value))


def _copy_array(group: Any, name: str, array: Any) -> None:
    """In tiles of whole chunks, so that each is unpacked once."""
    shape = tuple(array.shape)
    sizes = [max(size, 1) for size in shape]
    tile = np.minimum(getattr(array, "chunks", None) or 1, sizes).tolist()
    for axis in reversed(range(len(tile))):
        tile[axis] = min(tile[axis] * max(PIECE // math.prod(tile), 1), sizes[axis])
    copy = mark(create_array(group, name, shape, array.dtype.name, tuple(tile)), "array", "0.2.0")
    for corner in product(*(range(0, size, step) for size, step in zip(shape, tile, strict=True))):
        where = tuple(slice(start, start + step) for start, step in zip(corner, tile, strict=True))
        copy[where] = array[where]


def _copy_columns(group: Any, name: str, stored: Any, field: Field, scratch: Folder) -> None:
    matrix = matrix_of(stored).transposed() if field.turned else matrix_of(stored)
    columns = np.arange(matrix.shape[1]) if field.columns is None else field.columns
    shape = (matrix.shape[0], len(columns))

    def blocks() -> Iterator[sparse.csr_matrix]:
        return (take_columns(block, columns) for block in blocks_by_cell(matrix, scratch))

    if not hasattr(stored, "dtype"):
        write_sparse(group, name, shape, stored["data"].dtype.name, blocks)
        return
    step = min(block_cells(shape[1]), shape[0])
    copy = mark(create_array(group, name, shape, stored.dtype.name, (step, shape[1])), "array", "0.2.0")
    buffer = RowBuffer(row_writer(copy), np.empty((step, shape[1]), copy.dtype), shape[0])
    for block in blocks():
        for start in range(0, block.shape[0], step):
            buffer.append(block[start : start + step].toarray())
