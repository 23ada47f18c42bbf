"""AnnData: in memory, backed, or stored as h5ad or Zarr."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing, option
from disc.io.matrix import Matrix, compressed_matrix, dense_matrix
from disc.io.readers.frames import SPARSE, encoding_of, is_stored, loaded, shape_of, table_columns, table_names
from disc.io.source import SLOTS, Origin, Reading, Source, choose

RAW = "raw"


def read_anndata(data: Any, reading: Reading) -> Source:
    # Through functions, since even looking at a matrix of a view copies it.
    layers: dict[str, Callable[[], Any]]
    layers = {name: partial(data.layers.__getitem__, name) for name in data.layers if name is not None}
    use_raw = reading.layer == RAW and RAW not in layers
    if data.raw is not None:
        layers.setdefault(RAW, lambda: data.raw.X)
    matrix, others = _choose_matrix(lambda: data.X, layers, reading)
    cells = _axis(data.obs, "obs", reading.cell_attribute)
    genes = _axis((data.raw if use_raw else data).var, "var", reading.gene_attribute)
    origin = Origin(data, matrix.shape[1], reading.layer in layers, use_raw)
    return Source(matrix, cells, genes.frame(), cells_in_rows=True, layers=others, origin=origin)


def read_stored_anndata(root: Any, path: Path, reading: Reading) -> Source:
    layers = {name: partial(root["layers"].__getitem__, name) for name in root.get("layers", ())}
    var = "var"
    for prefix in ("raw/", "raw."):  # the second before anndata 0.7
        if prefix + "X" in root and RAW not in layers:
            layers[RAW] = partial(root.__getitem__, prefix + "X")
            var = prefix + "var" if reading.layer == RAW else var
    matrix, others = _choose_matrix(lambda: root.get("X"), layers, reading)
    slots = [root[slot] for slot in SLOTS if slot in root]
    has_fields = layers or any(hasattr(slot, "dtype") or len(slot) for slot in slots)
    origin = Origin(path.absolute(), matrix.shape[1], reading.layer in layers, var != "var") if has_fields else None
    cells = _axis(root["obs"], "obs", reading.cell_attribute, root.get("uns"))
    genes = _axis(root[var], "var", reading.gene_attribute, root.get("uns"))
    return Source(matrix, cells, genes.frame(), cells_in_rows=True, layers=others, origin=origin)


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
    if (encoding := encoding_of(stored)) not in SPARSE:
        raise InputError(f"{stored.name} has the encoding {encoding!r}, which is not that of a matrix")
    matrix = compressed_matrix(stored, shape_of(stored), by_cell=encoding == "csr_matrix")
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
    main: Callable[[], Any], layers: Mapping[str, Callable[[], Any]], reading: Reading
) -> tuple[Matrix, dict[str, Callable[[], Matrix]]]:
    reading.allow("AnnData", "layer", "gene_attribute", "cell_attribute")
    getters = {"X": main, **layers}
    stored = choose("layer", "X" if reading.layer is None else reading.layer, getters)()
    if stored is None or getattr(stored, "shape", ()) is None:
        advice = f"; choose among {listing(layers)} with {option('layer', 'NAME')}"
        raise InputError("the AnnData has no X" + (advice if layers else ", no layers and no .raw"))
    return matrix_of(stored), {name: partial(lambda get: matrix_of(get()), get) for name, get in layers.items()}


def _axis(table: Any, where: str, column: str | None, uns: Any = None) -> Axis:
    """Named by its ``column``, if one is chosen."""
    if is_stored(table):
        names = table_names(table)
        axis = Axis(names, pd.DataFrame(dict(table_columns(table, len(names), uns)), copy=False))
    else:
        axis = Axis.of(loaded(table).copy())
    if column is None:
        return axis
    frame = axis.frame()
    return Axis(Names(choose(f"{where} column", column, frame)), frame.assign(**{f"{where}_names": frame.index}))
