"""From the user's counts to what is benchmarked: a sample of whole molecules, within the size limits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from disc.io import Counts, InputError
from disc.io.limits import block_cells
from reproducibility.engine.inputs import Input

MIN_CELLS = 10  # in which a gene must be seen to be imputed: DISC's default
MAX_ENTRIES = 600_000_000  # cells x expressed genes; a method's result is dense
MAX_POSITIVES = 100_000_000  # the counts are held in memory, with five draws from them

_MAX_MOLECULES = 10**9  # in a cell: NumPy's limit for a draw without replacement
_FEWEST_CELLS, _FEWEST_GENES = 20, 10


@dataclass(frozen=True)
class Sample:
    full: Input
    labels: pd.Categorical | None
    notes: list[str]  # how it differs from the file


def draw_sample(
    name: str,
    counts: Counts,
    labels: pd.Categorical | None = None,
    n_cells: int | None = None,
    n_genes: int | None = None,
    *,
    round_anything: bool = False,
    imputes_rare_genes: bool = False,
) -> Sample:
    """All of `counts`, or at most `n_cells` random cells and `n_genes` random expressed genes."""
    random, notes = np.random.default_rng(0), []
    cells, genes = np.sort(random.permutation(counts.shape[0])[:n_cells]), np.arange(counts.shape[1])
    seen = _cells_seen(counts, cells)
    if n_genes:
        genes = np.sort(random.permutation(np.flatnonzero(seen >= MIN_CELLS))[:n_genes])
    if (len(cells), len(genes)) != counts.shape:
        notes.append(f"This is a random sample of the file's {counts.shape[0]:,} cells x {counts.shape[1]:,} genes.")
    advice = "take a part with --sample-cells N or --sample-genes N"
    _check_size(len(cells), seen[genes], 1 if imputes_rare_genes else MIN_CELLS, advice)

    matrix = sparse.vstack([block[:, genes] for block in _blocks(counts, cells)], "csr")
    notes += _round_in_place(matrix, round_anything)
    totals = matrix @ np.ones(len(genes))
    if totals.max() >= _MAX_MOLECULES:
        raise InputError(f"a cell has {totals.max():.3g} counts; the benchmark can split up to {_MAX_MOLECULES:.0e}")
    if not (splittable := totals >= 2).all():
        notes.append(f"Left out {np.sum(~splittable):,} cells with fewer than 2 counts, which cannot be split.")
        matrix, cells = matrix[splittable], cells[splittable]
    if (usable := _usable_genes(matrix)) < _FEWEST_GENES:
        raise InputError(
            f"too little data to benchmark: it takes {_FEWEST_GENES} genes that vary and have 2 or more counts in "
            f"{_FEWEST_CELLS} cells, and these {len(cells):,} cells have {usable} such genes"
        )
    if labels is not None:
        labels = labels[cells].remove_unused_categories()
        if np.sum(labels.value_counts() >= 2) < 2:
            raise InputError("--labels must name at least two groups with several cells each, or be left out")
    return Sample(_as_input(name, matrix, counts.cell_names[cells], counts.gene_names[genes]), labels, notes)


def whole_input(name: str, counts: Counts) -> Input:
    """Every cell and gene, with the values as they are."""
    advice = "--save imputes the whole file, so leave it out (python -m disc and python -m sdimpute take any size)"
    _check_size(counts.shape[0], _cells_seen(counts, np.arange(counts.shape[0])), MIN_CELLS, advice)
    return _as_input(f"{name} whole", counts.rows(0, counts.shape[0]), counts.cell_names, counts.gene_names)


def _as_input(label: str, matrix: sparse.csr_matrix, cells: pd.Index, genes: pd.Index) -> Input:
    """External results are matched by name, so repeated names get a number."""
    obs, var = (pd.DataFrame(index=make_index_unique(names.rename(None))) for names in (cells, genes))
    return Input(label, AnnData(matrix, obs, var), MIN_CELLS)


def _blocks(counts: Counts, cells: np.ndarray) -> Iterator[sparse.csr_matrix]:
    step = block_cells(counts.shape[1])
    return (counts.read(cells[start : start + step]) for start in range(0, len(cells), step))


def _cells_seen(counts: Counts, cells: np.ndarray) -> np.ndarray:
    """For each gene, in how many of `cells` it is positive."""
    return sum((block.getnnz(axis=0) for block in _blocks(counts, cells)), np.zeros(counts.shape[1], np.int64))


def _check_size(cells: int, seen: np.ndarray, min_cells: int, advice: str) -> None:
    genes, positives = int(np.sum(seen >= min_cells)), int(seen.sum())
    if cells * genes > MAX_ENTRIES or positives > MAX_POSITIVES:
        raise InputError(
            f"{cells:,} cells x {genes:,} expressed genes with {positives:,} positive values is past the benchmark's "
            f"limits of {MAX_ENTRIES:,} entries and {MAX_POSITIVES:,} positive values; {advice}"
        )


def _usable_genes(matrix: sparse.csr_matrix) -> int:
    """How many are all but sure to be selected in every draw, and can be ranked by their variance."""
    common = matrix[:, (matrix >= 2).getnnz(axis=0) >= _FEWEST_CELLS]
    return (common.max(axis=0) > common.min(axis=0)).nnz if common.nnz else 0


def _round_in_place(matrix: sparse.csr_matrix, round_anything: bool) -> list[str]:
    """Expected and ambient-corrected counts lie near whole numbers. Of FPKM or TPM, a fifth do, by chance."""
    whole = np.rint(matrix.data)
    if (whole == matrix.data).all():
        return []
    notes = [f"Rounded the {np.mean(whole != matrix.data):.1%} of positive values that were fractions."]
    if np.mean((whole > 0) & (np.abs(whole - matrix.data) < 0.1)) < 0.5:
        if not round_anything:
            raise InputError(
                "most values are far from whole numbers, like FPKM, TPM or normalised counts, and cannot be split as "
                "molecules; give the raw counts (see --layer), or pass --allow-transformed to round them anyway"
            )
        notes.append("They do not look like counts of molecules, so the scores may mean little.")
    matrix.data[:] = whole
    matrix.eliminate_zeros()
    return notes
