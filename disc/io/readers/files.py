"""Tell what kind of file or folder a path is, and open it read-only with the right reader."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from disc.io.errors import InputError, listing, missing_filter
from disc.io.readers.annotated import read_stored_anndata
from disc.io.readers.loom import read_loom
from disc.io.readers.market_folder import is_market, read_market_folder
from disc.io.readers.table import read_table
from disc.io.readers.tenx import genomes_in, read_tenx_hdf5
from disc.io.source import Reading, Source
from disc.io.text import plain_name

_NOT_READ = {
    (".tar", ".tgz", ".zip", ".7z", ".zst"): "this is an archive; unpack it first",
    (
        ".rds",
        ".rdata",
        ".rda",
        ".h5seurat",
    ): "this is an R object; export its counts as h5ad, loom or 10x files",
    (".xls", ".xlsx", ".ods"): "this is a spreadsheet; save it as CSV UTF-8",
    (".h5mu",): "this is MuData; save its RNA modality as h5ad",
    (".npy", ".npz", ".parquet", ".pkl"): "this format is not read; load it in Python and pass the matrix",
}
_HDF5_SUFFIXES = (".h5", ".h5ad", ".hdf5", ".loom")


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with ``~`` expanded where it names a home folder. `Path.expanduser` raises for ``~$counts.csv``."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def path_of(data: Any) -> str | os.PathLike[str] | None:
    """The path, if ``data`` is one or is a loompy connection, which writes each change through to its file."""
    if isinstance(data, str | os.PathLike):
        return data
    return data.filename if type(data).__name__ == "LoomConnection" else None


@contextmanager
def open_path(path: Path, reading: Reading) -> Iterator[Source]:
    if not path.exists():
        raise InputError("no such file or folder")
    if path.is_dir():
        is_zarr = any((path / name).exists() for name in ("zarr.json", ".zgroup"))
        yield _read_zarr(path, reading) if is_zarr else read_market_folder(path, reading)
        return
    if not path.is_file():
        raise InputError("this is a pipe or device, which cannot be read twice; save it to a file")
    name = plain_name(path).lower()
    for suffixes, advice in _NOT_READ.items():
        if name.endswith(suffixes):
            raise InputError(advice)
    if h5py.is_hdf5(path):
        with open_container(path) as root:
            yield _read_hdf5(root, path, reading)
    elif name.endswith(_HDF5_SUFFIXES):
        packed = name != path.name.lower()
        raise InputError("unpack it first" if packed else "this is not an HDF5 file; is it empty or misnamed?")
    elif is_market(path):
        yield read_market_folder(path, reading)
    else:
        yield read_table(path, reading)


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    """The root group of an HDF5 file or a Zarr folder, read-only."""
    if path.is_dir():
        import zarr

        yield zarr.open_group(path, mode="r", use_consolidated=False)
        return
    with h5py.File(path, "r") as root:
        try:
            yield root
        except OSError as error:
            if not error.errno and (missing := missing_filter(root)):
                raise InputError(missing) from error
            raise


def _read_hdf5(root: h5py.File, path: Path, reading: Reading) -> Source:
    if isinstance(root.get("matrix"), h5py.Dataset):
        return read_loom(root, reading)
    if "obs" in root and "var" in root:
        return read_stored_anndata(root, path, reading)
    if genomes_in(root):
        return read_tenx_hdf5(root, reading)
    raise InputError(f"this HDF5 file is not loom, h5ad or a 10x matrix; it holds: {listing(root)}")


def _read_zarr(path: Path, reading: Reading) -> Source:
    with open_container(path) as root:
        if "obs" not in root or "var" not in root:
            raise InputError("this Zarr folder is not an AnnData: it has no obs and var")
        return read_stored_anndata(root, path, reading)
