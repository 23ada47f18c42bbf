"""10x Genomics .h5 files, versions 2 and 3, and which of the features in 10x's layout are the genes."""

import logging

import h5py
import numpy as np
import pandas as pd

from disc.io.axis import Axis
from disc.io.errors import InputError, listing, option
from disc.io.matrix import Matrix, compressed_matrix
from disc.io.names import other_features
from disc.io.readers.hdf5_text import read_names, read_text
from disc.io.source import Reading, Source, choose

logger = logging.getLogger(__name__)


def genomes_in(root: h5py.File) -> dict[str, h5py.Group]:
    """The groups that hold a matrix: ``matrix`` in version 3, one for each genome in version 2."""
    return {
        name: group
        for name, group in root.items()
        if isinstance(group, h5py.Group) and "barcodes" in group and "indptr" in group
    }


def read_tenx_hdf5(root: h5py.File, reading: Reading) -> Source:
    reading.allow("10x data", "genome", "gene_attribute")
    groups = genomes_in(root)
    if version_3 := "matrix" in groups and "features" in groups["matrix"]:
        group = groups["matrix"]
        features = group["features"]
        stored = {"name": "name", "gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
    else:
        group = features = groups[_one_genome(list(groups), reading.genome)]
        stored = {"name": "gene_names", "gene_ids": "genes"}
    matrix = compressed_matrix(group, group["shape"][:][::-1], by_cell=True)
    found = {column: features[name] for column, name in stored.items() if name in features}
    var = pd.DataFrame({column: _per_feature(array, matrix.shape[1]) for column, array in found.items()})
    genome = reading.genome if version_3 else None
    return source_of_features(matrix, Axis(read_names(group["barcodes"])), var, genome, reading.gene_attribute)


def _per_feature(stored: h5py.Dataset, features: int) -> np.ndarray:
    """Some writers store a genome or type that all features share only once."""
    return np.repeat(read_text(np.ravel(stored[()])), features) if stored.size == 1 else read_text(stored)


def _one_genome(genomes: list[str], chosen: str | None) -> str:
    if chosen is None and len(genomes) > 1:
        raise InputError(f"there are several genomes, {listing(genomes)}; choose with {option('genome', genomes[0])}")
    return choose("genome", genomes[0] if chosen is None else chosen, {name: name for name in genomes})


def source_of_features(
    matrix: Matrix,
    cells: Axis,
    var: pd.DataFrame,
    genome: str | None,
    name_column: str | None,
    *,
    cells_in_rows: bool = False,
) -> Source:
    keep = np.ones(len(var), bool)
    if len(others := other_features(var)):
        keep[others.index] = False
        logger.info("Left out %d features that are not genes: %s", len(others), listing(others.unique()))
    if genome is not None:
        genomes = var.get("genome", pd.Series("", var.index))
        keep = keep & (genomes == _one_genome([name for name in genomes.unique() if name], genome)).to_numpy()
    if len(var):
        names = choose("feature column", name_column or ("name" if "name" in var else "gene_ids"), var)
        if name_column is None and "gene_ids" in var:
            names = names.where(names != "", var["gene_ids"])
        var = var.drop(columns=[] if name_column or "name" not in var else "name").set_axis(names.to_numpy())
    return Source(matrix, cells, var, cells_in_rows, keep_genes=keep)
