"""Steps that simulate a data set: the SDImpute paper's two, and the small ones of the quick profile."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from reproducibility.cidr import PRESETS, simulate_cidr
from reproducibility.datasets.markers import marker_genes
from reproducibility.datasets.readers import annotated

_DROPLET_TYPES = ("CD4 T", "B", "NK", "CD14+ Mono")
_DROPLET_CELLS, _DROPLET_GENES, _PROGRAM_GENES = 300, 300, 25
_FISH_CELLS, _FISH_GENES, _FISH_DEPTH = 400, 8, 20
_BULK_READS = 1e6
_BLOCK_CELLS = 1000


def cidr_cells(preset: str | None = None, ordered: bool = False, **settings: Any) -> AnnData:
    simulation = simulate_cidr(**(PRESETS[preset] if preset else {}), **settings)
    names = [f"type {number + 1}" for number in np.unique(simulation.labels)]
    cells = _cells(pd.Categorical.from_codes(simulation.labels, names, ordered))
    data = annotated(sparse.csr_matrix(simulation.counts), cells, _numbered("gene", simulation.counts.shape[1]))
    data.layers["expected"] = simulation.expected
    return data


def bulk_of_expected(data: AnnData, replicates: int) -> AnnData:
    """Bulk samples of the types of simulated cells."""
    expected = pd.DataFrame(data.layers["expected"], data.obs["cell_type"].astype(str), data.var_names)
    return _bulk(expected.groupby(level=0).mean(), replicates)


def droplet_cells(cells: int = _DROPLET_CELLS, genes: int = _DROPLET_GENES) -> AnnData:
    means, random = _droplet_means(genes), np.random.default_rng(1)
    codes, depths = np.arange(cells) * len(means) // cells, random.lognormal(0, 0.3, (cells, 1))
    blocks = (slice(start, start + _BLOCK_CELLS) for start in range(0, cells, _BLOCK_CELLS))
    counts = [sparse.csr_matrix(_draw(means.to_numpy()[codes[rows]] * depths[rows], 5, random)) for rows in blocks]
    types = pd.Categorical.from_codes(codes, means.index, ordered=True)
    return annotated(sparse.vstack(counts, "csr"), _cells(types), means.columns)


def droplet_bulk(replicates: int, genes: int = _DROPLET_GENES) -> AnnData:
    return _bulk(_droplet_means(genes), replicates)


def droplet_fish() -> AnnData:
    """The first two genes and the last two are measured in different cells, as in MELANOMA's batches."""
    means, random = _droplet_means().iloc[:, :_FISH_GENES], np.random.default_rng(2)
    counts = _draw(_FISH_DEPTH * means.to_numpy()[np.arange(_FISH_CELLS) % len(means)], 5, random).astype(float)
    counts[: _FISH_CELLS // 2, -2:] = counts[_FISH_CELLS // 2 :, :2] = np.nan
    return annotated(counts, _numbered("cell", _FISH_CELLS), means.columns)


def _droplet_means(genes: int = _DROPLET_GENES) -> pd.DataFrame:
    """Types x genes: the markers, then a program for each type, then genes that rise or fall along the types.

    Genes past the first 300 are the long tail of a whole transcriptome, most of them rare.
    """
    random, markers = np.random.default_rng(0), marker_genes("PBMC")
    owners = {gene: code for code, name in enumerate(_DROPLET_TYPES) for gene in markers[name]}
    codes = np.arange(len(_DROPLET_TYPES))[:, None]
    programs = np.where(codes == codes.repeat(_PROGRAM_GENES), 3.0, 0.5)
    trends = np.exp((codes - codes.mean()) * random.normal(0, 0.5, 2 * _PROGRAM_GENES))
    common = np.ones((len(codes), _DROPLET_GENES - len(owners) - programs.shape[1] - trends.shape[1]))
    others = np.hstack([programs, trends, common])
    others *= random.lognormal(-0.3, 0.9, others.shape[1])
    tail = genes - _DROPLET_GENES
    others = np.hstack([others, random.lognormal(-4.5, 2, tail) * random.lognormal(0, 0.3, (len(codes), tail))])
    means = np.hstack([np.where(codes == list(owners.values()), 8.0, 0.05), others])
    return pd.DataFrame(means, list(_DROPLET_TYPES), [*owners, *_numbered("gene", others.shape[1])])


def _bulk(means: pd.DataFrame, replicates: int) -> AnnData:
    """From types x genes. A gene's reads grow with its length, so FPKM follows the means."""
    random = np.random.default_rng(3)
    lengths = random.integers(1000, 4000, means.shape[1]).astype(float)
    weights = means.to_numpy().repeat(replicates, axis=0) * lengths
    counts = _draw(_BULK_READS * weights / weights.sum(axis=1, keepdims=True), 100, random).astype(float)
    names = [f"{name}_rep{number + 1}" for name in means.index for number in range(replicates)]
    samples = pd.DataFrame({"cell_type": pd.Categorical(means.index.repeat(replicates), means.index)}, names)
    data = annotated(counts, samples, pd.DataFrame({"length": lengths}, means.columns))
    data.layers["fpkm"] = 1e9 * counts / lengths / counts.sum(axis=1, keepdims=True)
    return data


def _draw(means: np.ndarray, shape: float, random: np.random.Generator) -> np.ndarray:
    """Negative binomial counts; a larger `shape` brings them closer to Poisson."""
    return random.poisson(random.gamma(shape, means / shape))


def _cells(types: pd.Categorical) -> pd.DataFrame:
    return pd.DataFrame({"cell_type": types}, _numbered("cell", len(types)))


def _numbered(what: str, count: int) -> list[str]:
    return [f"{what}_{number}" for number in range(1, count + 1)]
