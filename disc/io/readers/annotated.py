"""AnnData: in memory, backed, or stored as h5ad or Zarr."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing, option
from disc.io.matrix import Matrix, compressed_matrix, dense_matrix
from disc.io.readers.hdf5_text import is_text, read_names, read_text
from disc.io.source import Choices, Source, choose

RAW = "raw"


def read_anndata(data: Any, choices: Choices) -> Source:
    # Through functions, since even looking at a matrix of a view copies it.
    layers: dict[str, Callable[[], Any]]
    layers = {name: partial(data.layers.__getitem__, name) for name in data.layers if name is not None}
    use_raw = choices.layer == RAW and RAW not in layers
    if data.raw is not None:
        layers.setdefault(RAW, lambda: data.raw.X)
    matrix, others = _choose_matrix(lambda: data.X, layers, choices)
    var = (data.raw if use_raw else data).var
    return _source(matrix, Axis.of(data.obs.copy()), Axis.of(var.copy()), others, choices)


def read_stored_anndata(root: Any, choices: Choices) -> Source:
    layers = {name: partial(root["layers"].__getitem__, name) for name in root.get("layers", ())}
    var = "var"
    for prefix in ("raw/", "raw."):  # the second before anndata 0.7
        if prefix + "X" in root and RAW not in layers:
            layers[RAW] = partial(root.__getitem__, prefix + "X")
            var = prefix + "var" if choices.layer == RAW else var
    matrix, others = _choose_matrix(lambda: root.get("X"), layers, choices)
    return _source(matrix, _read_axis(root, "obs"), _read_axis(root, var), others, choices)


def matrix_of(stored: Any) -> Matrix:
    """Any matrix that an AnnData can hold, in memory or on disk."""
    if sparse.issparse(stored):
        if stored.ndim != 2:
            return dense_matrix(stored)  # which refuses it
        stored = stored if stored.format in ("csr", "csc") else stored.tocsr()
        parts = {"data": stored.data, "indices": stored.indices, "indptr": stored.indptr}
        return compressed_matrix(parts, stored.shape, by_cell=stored.format == "csr")
    stored = getattr(stored, "group", stored)  # the sparse matrix of a backed AnnData
    if hasattr(stored, "dtype"):
        return dense_matrix(stored)
    about = dict(stored.attrs)
    layout = about.get("h5sparse_format", about.get("encoding-type"))
    shape = about.get("h5sparse_shape", about.get("shape"))
    matrix = compressed_matrix(stored, shape, by_cell="csr" in str(layout))
    # Zarr reads a lost chunk as zeros. It also leaves out chunks of zeros, which only a few indices can fill.
    for part, harmless in (("data", 0), ("indices", max(matrix.shape))):
        if stored[part].size > harmless and _lacks_files(stored[part]):
            raise InputError(f"the folder is incomplete: files are missing from {stored[part].path}")
    return matrix


def _lacks_files(vector: Any) -> bool:
    if (root := getattr(getattr(vector, "store", None), "root", None)) is None:
        return False
    files = sum(file.name.removeprefix("c.").isdecimal() for file in Path(root, vector.path).rglob("*"))
    return files * (vector.shards or vector.chunks)[0] < vector.size


def _choose_matrix(
    main: Callable[[], Any], layers: Mapping[str, Callable[[], Any]], choices: Choices
) -> tuple[Matrix, dict[str, Callable[[], Matrix]]]:
    choices.allow("AnnData", "layer", "gene_attribute", "cell_attribute")
    getters = {"X": main, **layers}
    stored = choose("layer", choices.layer or "X", getters)()
    if stored is None or getattr(stored, "shape", ()) is None:
        advice = f"; choose among {listing(layers)} with {option('layer', 'NAME')}"
        raise InputError("the AnnData has no X" + (advice if layers else ", no layers and no .raw"))
    return matrix_of(stored), {name: partial(lambda get: matrix_of(get()), get) for name, get in layers.items()}


def _source(
    matrix: Matrix,
    cells: Axis,
    genes: Axis,
    layers: Mapping[str, Callable[[], Matrix]],
    choices: Choices,
) -> Source:
    cells, genes = _renamed(cells, choices.cell_attribute, "obs"), _renamed(genes, choices.gene_attribute, "var")
    return Source(matrix, cells, genes.frame(), cells_in_rows=True, layers=layers)


def _renamed(axis: Axis, column: str | None, where: str) -> Axis:
    if column is None:
        return axis
    frame = axis.frame()
    names = choose(f"{where} column", column, frame)
    return Axis(Names(names), frame.assign(**{f"{where}_names": frame.index}))


def _read_axis(root: Any, name: str) -> Axis:
    table = root[name]
    if hasattr(table, "dtype"):
        return Axis.of(_read_records(root, name))
    from anndata import OldFormatWarning
    from anndata.experimental import read_dispatched

    def read(read_default: Any, _name: str, element: Any, iospec: Any) -> Any:
        if isinstance(element, h5py.Dataset) and element.ndim == 1 and is_text(element):
            return read_text(element)
        return read_default(element)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OldFormatWarning)
        if (index := _plain_index(table)) is None:
            return Axis.of(read_dispatched(table, read))
        columns = {column: read_dispatched(table[column], read) for column in table.attrs["column-order"]}
    key = table.attrs["_index"]
    return Axis(read_names(index, heading=None if key == "_index" else key), pd.DataFrame(columns, copy=False))


def _plain_index(table: Any) -> Any:
    """The vector of names in a table of the present layout, whose parts can be read one by one; else None."""
    version, key = table.attrs.get("encoding-version"), table.attrs["_index"]
    if not all(isinstance(text, str) for text in (version, key, *table.attrs["column-order"])) or version != "0.2.0":
        return None
    index = table[key]
    return index if hasattr(index, "dtype") else index.get("values")  # the second beside pandas 3


def _read_records(root: Any, name: str) -> pd.DataFrame:
    """A table from before anndata 0.7: records that start with the name, and categories in ``uns``."""
    records, columns = root[name][...], {}
    for column in records.dtype.names:
        values = records[column]
        if (categories := root.get(f"uns/{column}_categories")) is not None and values.dtype.kind == "i":
            labels = categories[...].reshape(-1)
            columns[column] = pd.Categorical.from_codes(values, read_text(labels) if is_text(labels) else labels)
        elif values.ndim == 1:
            columns[column] = read_text(values) if is_text(values) else values
    return pd.DataFrame(columns).set_index(records.dtype.names[0]).rename_axis(None)
