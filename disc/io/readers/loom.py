"""Loom of any version, read with h5py: loompy drops non-ASCII text and rejects some real files."""

import html
import logging
import re
from functools import partial

import h5py
import pandas as pd

from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing, option
from disc.io.matrix import dense_matrix
from disc.io.readers.hdf5_text import is_text, read_names, read_vector, readable_columns
from disc.io.source import Reading, Source, choose

logger = logging.getLogger(__name__)

# Where writers put the names, best first; compared without case and punctuation.
_NAME_ATTRIBUTES = {
    "gene": "gene varnames genenames genename genesymbol symbol genes index accession ensemblid geneid",
    "cell": "cellid obsnames cellnames cellname cellids index barcode barcodes cell",
}
_REFERENCE = re.compile(r"&(?:#\d+|#x[0-9a-fA-F]+|amp|lt|gt|quot|apos);")


def read_loom(root: h5py.File, reading: Reading) -> Source:
    reading.allow("a loom file", "layer", "gene_attribute", "cell_attribute")
    layers = {name: partial(dense_matrix, layer, cells_in_rows=False) for name, layer in root.get("layers", {}).items()}
    if reading.layer is None:
        matrix = dense_matrix(root["matrix"], cells_in_rows=False)
    else:
        matrix = choose("layer", reading.layer, layers)()
    genes, named = _read_attributes(root.get("row_attrs", {}), matrix.shape[1], "gene", reading.gene_attribute)
    cells, _ = _read_attributes(root.get("col_attrs", {}), matrix.shape[0], "cell", reading.cell_attribute)
    return Source(matrix, cells, genes.frame(), cells_in_rows=False, layers=layers, has_gene_names=named)


def _read_attributes(group: h5py.Group, size: int, what: str, chosen: str | None) -> tuple[Axis, bool]:
    """The attributes with one plain value for each cell or gene, and whether one of them gives the names."""
    columns = {
        name: values
        for name, values in group.items()
        if isinstance(values, h5py.Dataset)
        and values.shape[:1] == values.shape != ()
        and (is_text(values) or values.dtype.kind in "biuf")
    }
    plain = {re.sub(r"[\W_]", "", name).lower(): name for name in sorted(columns, reverse=True)}
    if chosen is None:
        chosen = next((plain[name] for name in _NAME_ATTRIBUTES[what].split() if name in plain), None)
    if chosen is not None:
        names = read_names(choose(f"{what} attribute", chosen, columns), _decode)
        if len(names) != size:
            raise InputError(f"the attribute {chosen!r} has {len(names):,} values for {size:,} {what}s")
    elif what == "gene" and any(map(is_text, columns.values())):
        raise InputError(
            f"no attribute is known to hold the gene names; choose among {listing(columns)} with "
            f"{option('gene_attribute', 'NAME')}"
        )
    else:
        logger.info("No attribute is known to hold the %s names, so the %ss are numbered", what, what)
        names = Names(range(size))
    readers = {name: partial(read_vector, values, _decode) for name, values in columns.items() if name != chosen}
    others = dict(readable_columns(group, readers, size))
    return Axis(names, pd.DataFrame(others, copy=False)), chosen is not None


def _decode(stored: bytes) -> str:
    text = stored.decode()
    return _REFERENCE.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text
