"""Strings in HDF5 files."""

from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np
import pandas as pd

from disc.io.axis import Names
from disc.io.limits import NAMES_PIECE


def is_text(array: Any) -> bool:
    return array.dtype.kind == "S" or h5py.check_string_dtype(array.dtype) is not None


def read_names(array: Any, decode: Callable[[bytes], str] = bytes.decode, heading: str | None = None) -> Names:
    """From an HDF5 or Zarr vector of text or numbers, of which only a piece is in memory at a time."""

    def items() -> Iterator[Any]:
        for start in range(0, array.shape[0], NAMES_PIECE):
            piece = array[start : start + NAMES_PIECE].tolist()
            yield from map(decode, piece) if isinstance(piece[0], bytes) else piece

    return Names(items(), heading)


def read_text(array: Any, decode: Callable[[bytes], str] = bytes.decode) -> np.ndarray:
    """An object array of ``str``. Read in pieces, so that the names are never in memory twice."""
    text = np.empty(len(array), object)
    for start in range(0, len(array), NAMES_PIECE):
        codes, distinct = pd.factorize(array[start : start + NAMES_PIECE].astype(object))
        text[start : start + NAMES_PIECE] = np.array([decode(item) for item in distinct], object)[codes]
    return text
