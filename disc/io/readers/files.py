"""Tell what kind of file or folder a path is, and open it read-only with the right reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from disc.io.errors import InputError, listing
from disc.io.readers.annotated import read_stored_anndata
from disc.io.readers.loom import read_loom
from disc.io.source import Choices, Source


@contextmanager
def open_path(path: Path, choices: Choices, cells_in_rows: bool | None) -> Iterator[Source]:
    if not path.exists():
        raise InputError("no such file or folder")
    with h5py.File(path, "r") as root:
        if isinstance(root.get("matrix"), h5py.Dataset):
            yield read_loom(root, choices)
        elif "obs" in root and "var" in root:
            yield read_stored_anndata(root, choices)
        else:
            raise InputError(f"this HDF5 file is not loom, h5ad or a 10x matrix; it holds {listing(root)}")
