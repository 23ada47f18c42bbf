"""The names and annotations along one side of a matrix, in a form that stays small for millions of cells."""

import copy
import json
import zlib
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice
from typing import Self, SupportsIndex

import numpy as np
import pandas as pd

from disc.io.limits import NAMES_PIECE


class Names:
    """Text kept compressed, a piece at a time: a barcode takes under 10 bytes, and as a Python string 90."""

    def __init__(self, names: Iterable[object], heading: Hashable = None) -> None:
        self.heading = heading
        self._packed: list[bytes] = []
        self._size = 0
        self._taken: np.ndarray | None = None  # the places in `_packed` of a subset
        rest = map(str, names)
        while piece := list(islice(rest, NAMES_PIECE)):
            self._packed.append(zlib.compress(json.dumps(piece, separators=(",", ":")).encode(), 1))
            self._size += len(piece)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, place: SupportsIndex) -> str:
        return self.at(np.array([range(self._size)[place]]))[0]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.pieces())

    def pieces(self) -> Iterator[np.ndarray]:
        for start in range(0, self._size, NAMES_PIECE):
            yield self.at(np.arange(start, min(start + NAMES_PIECE, self._size)))

    def at(self, places: np.ndarray) -> np.ndarray:
        """An object array of the names at these places, none of them negative."""
        pieces, within = np.divmod(places if self._taken is None else self._taken[places], NAMES_PIECE)
        names = np.empty(len(places), object)
        for piece in np.flatnonzero(np.bincount(pieces)):
            unpacked = np.array(json.loads(zlib.decompress(self._packed[piece])), object)
            names[pieces == piece] = unpacked[within[pieces == piece]]
        return names

    def take(self, places: np.ndarray) -> Self:
        subset = copy.copy(self)
        subset._taken, subset._size = places if self._taken is None else self._taken[places], len(places)
        return subset


class Axis:
    """Cells or genes. The rows of ``annotations`` go by position; only :meth:`frame` gives them their names."""

    def __init__(self, names: Names, annotations: pd.DataFrame | None = None) -> None:
        self.names = names
        self.annotations = pd.DataFrame() if annotations is None else annotations.copy(deep=False)
        self.annotations.index = pd.RangeIndex(len(names))

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        return cls(Names(frame.index, frame.index.name), frame)

    def __len__(self) -> int:
        return len(self.names)

    def frame(self) -> pd.DataFrame:
        """The annotations, indexed from now on by the unpacked names."""
        if isinstance(self.annotations.index, pd.RangeIndex):
            names = np.fromiter(self.names, object, len(self))
            self.annotations.index = pd.Index(names, dtype=object, name=self.names.heading, copy=False)
        return self.annotations

    def take(self, places: np.ndarray) -> "Axis":
        return Axis(self.names.take(places), self.annotations.iloc[places])
