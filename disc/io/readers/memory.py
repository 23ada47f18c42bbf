"""Arrays, sparse matrices and DataFrames, with cells in rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing
from disc.io.limits import PIECE
from disc.io.matrix import Matrix, nonzeros
from disc.io.not_counts import genes_of_frame
from disc.io.readers.annotated import matrix_of, read_anndata
from disc.io.source import Reading, Source


def is_anndata(data: Any) -> bool:
    """Told by its attributes, which spares importing anndata."""
    return not isinstance(data, pd.DataFrame) and hasattr(data, "obs") and hasattr(data, "layers")


def read_memory(data: Any, reading: Reading) -> Source:
    if is_anndata(data):
        return read_anndata(data, reading)
    if isinstance(data, pd.DataFrame):
        reading.allow("a DataFrame", "annotations")
        matrix, is_gene = _frame_matrix(data), genes_of_frame(data, reading.annotations)
        obs, var = Axis(Names(data.index, data.index.name)), pd.DataFrame(index=data.columns)
        named = not data.columns.equals(pd.RangeIndex(data.shape[1]))
        return Source(matrix, obs, var, cells_in_rows=True, others=~is_gene, has_gene_names=named)
    reading.allow(f"a {type(data).__name__}")
    if isinstance(data, list | tuple | np.matrix):
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise InputError("the rows of the matrix do not all have the same length") from error
    if not (hasattr(data, "shape") and hasattr(data, "dtype")):
        raise InputError(
            f"cannot read counts from a {type(data).__name__}; give a path, an AnnData, a DataFrame, "
            "an array or a sparse matrix"
        )
    matrix = matrix_of(data)
    cells, genes = matrix.shape
    obs, var = Axis(Names(range(cells))), pd.DataFrame(index=range(genes))
    return Source(matrix, obs, var, cells_in_rows=True, has_gene_names=False)


def _frame_matrix(frame: pd.DataFrame) -> Matrix:
    if text := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(
            f"the DataFrame has columns that are not numbers: {listing(text)}; drop them, or move the "
            "names of the cells to the index"
        )
    types = set(frame.dtypes)
    if types and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in types):
        return matrix_of(frame.sparse.to_coo())
    if len(types) == 1 and isinstance(types.pop(), np.dtype):
        return matrix_of(frame.to_numpy())

    def pieces() -> Iterator[sparse.csr_matrix]:
        step = max(4 * PIECE // frame.shape[1], 1)
        for start in range(0, len(frame), step):
            yield nonzeros(frame.iloc[start : start + step].to_numpy(np.float64, na_value=np.nan))

    return Matrix(frame.shape, pieces, by_cell=True)
