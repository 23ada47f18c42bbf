"""Names and annotations in HDF5 files and Zarr folders."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import h5py
import numpy as np
import pandas as pd

from disc.io.axis import Names
from disc.io.errors import InputError, or_warn
from disc.io.limits import NAMES_PIECE


def is_text(array: Any) -> bool:
    return array.dtype.kind == "S" or h5py.check_string_dtype(array.dtype) is not None


def read_names(array: Any, decode: Callable[[bytes], str] = bytes.decode, heading: str | None = None) -> Names:
    """From an HDF5 or Zarr vector of text or numbers, of which only a piece is in memory at a time."""

    def items() -> Iterator[Any]:
        for start in range(0, array.shape[0], NAMES_PIECE):
            piece = array[start : start + NAMES_PIECE].tolist()
            yield from map(decode, piece) if isinstance(piece[0], bytes) else piece

    try:
        return Names(items(), heading)
    except UnicodeDecodeError as error:
        raise InputError(f"the names in {array.name} are not UTF-8 text; save them as such") from error


def read_text(array: Any, decode: Callable[[bytes], str] = bytes.decode) -> np.ndarray:
    """An object array of ``str``. Read in pieces, so that the names are never in memory twice."""
    text = np.empty(len(array), object)
    for start in range(0, len(array), NAMES_PIECE):
        codes, distinct = pd.factorize(array[start : start + NAMES_PIECE].astype(object))
        decoded = [decode(item) if isinstance(item, bytes) else item for item in distinct]
        text[start : start + NAMES_PIECE] = np.array(decoded, object)[codes]
    return text


def read_vector(array: Any, decode: Callable[[bytes], str] = bytes.decode) -> np.ndarray:
    return read_text(array, decode) if array.ndim == 1 and is_text(array) else array[:]


def readable_columns(table: Any, readers: Mapping[str, Callable[[], Any]], size: int) -> Iterator[tuple[str, Any]]:
    """The annotations of ``size`` cells or genes. One that cannot be read is named, and spares the counts."""
    for name, read in readers.items():
        element = table.get(name) if isinstance(table, h5py.Group) else None
        with or_warn(f"Left out the annotation {name!r} of {table.name.lstrip('/')}", element):
            if np.shape(values := read()) != (size,):
                raise InputError(f"it has shape {np.shape(values)}, not one value for each of {size:,} names")
            yield name, values
