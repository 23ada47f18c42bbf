"""DISC Figures S13 and S14: are zeros that are zero at full depth kept apart from those that down-sampling made?"""

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from scipy.ndimage import gaussian_filter1d

from reproducibility.datasets.dataset import Dataset
from reproducibility.engine import plots
from reproducibility.engine.figure import Figure
from reproducibility.engine.inputs import Input
from reproducibility.engine.study import Study
from reproducibility.engine.table import POINT, SCORE, Table, rows
from reproducibility.errors import NotRun
from reproducibility.methods import OBSERVED
from reproducibility.metrics.true_zeros import EDGES, separation, zero_histograms
from reproducibility.metrics.variable_genes import rank_variable_genes

_VARIABLE_GENES, _BLOCK_ENTRIES, _GRID = 1000, 20_000_000, 300
_KINDS = ("zero at full depth", "positive at full depth")
_PANELS = {"S13": "all selected genes", "S14": "the most variable genes"}


def compute(study: Study, dataset: Dataset) -> Table:
    drawn, full = Input(dataset.name, dataset.cells, dataset.min_cells).downsampled(0.5, 0), dataset.cells.X
    variable = np.isin(drawn.selected, rank_variable_genes(full)[: min(_VARIABLE_GENES, full.shape[1] // 2)])
    table, step = Table("ds0.5"), max(_BLOCK_ENTRIES // len(drawn.selected), 1)
    if not (methods := [method for method in study.methods if method != OBSERVED]):
        raise NotRun("it needs an imputation, since the input is 0 at all its zeros")
    for method, result in study.impute(drawn, methods=methods).items():
        histograms = np.zeros((2, 2, len(EDGES) - 1))
        for start in range(0, full.shape[0], step):
            cells = np.arange(start, min(start + step, full.shape[0]))
            before, observed = (counts[cells][:, drawn.selected].toarray() for counts in (full, drawn.data.X))
            histograms += zero_histograms(before, observed, result.values(cells=cells), variable)
        for panel, pair in zip(_PANELS, histograms, strict=True):
            table.score(panel, method, "true_zero_AUC", separation(*pair))
            if pair.sum(axis=1).all():
                _add_densities(table, panel, method, pair)
    return table


def _add_densities(table: Table, panel: str, method: str, histograms: np.ndarray) -> None:
    """On one even grid that holds 95% of either kind, with one narrow bandwidth."""
    shares = histograms.cumsum(axis=1) / histograms.sum(axis=1, keepdims=True)
    grid = np.linspace(0, max(EDGES[1:][(shares.min(axis=0) >= 0.95).argmax()], 0.1), _GRID + 1)
    for kind, share in zip(_KINDS, shares, strict=True):
        density = np.diff(np.interp(grid, EDGES, np.r_[0, share])) / grid[1]
        table.points(
            panel, method, "density", group=kind, x=grid[1:] - grid[1] / 2, value=gaussian_filter1d(density, 2)
        )


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    methods = plots.methods_of(table)
    for line, (panel, genes) in zip(plots.panels(figure, 2, len(methods)), _PANELS.items(), strict=True):
        for axes, method in zip(line, methods, strict=True):
            for kind, shade in zip(_KINDS, ("black", plots.colour(method)), strict=True):
                curve = rows(table, kind=POINT, panel=panel, method=method, group=kind)
                axes.plot(curve["x"], curve["value"], color=shade, lw=1, label=kind)
                axes.fill_between(curve["x"], curve["value"], color=shade, alpha=0.15, lw=0)
            area = rows(table, kind=SCORE, panel=panel, method=method)["value"].iloc[0]
            axes.set(title=f"{panel}  {method}, AUC {area:.2f}", xlabel="imputed value, of 10,000 in a cell")
            axes.legend()
        line[0].set_ylabel(f"density,\n{genes}")


FIGURE = Figure(
    paper="DISC",
    numbers=("S13", "S14"),
    title="True zeros",
    caption=(
        "Imputed values at the zeros of the first 50% draw, by whether the entry is zero at full depth. S14 takes the "
        "1,000 most variable genes, or half of the genes if that is fewer. The AUC, "
        "which the paper does not give, is the chance that a zero made by down-sampling gets the higher value."
    ),
    datasets=("MELANOMA", "SSCORTEX", "CBMC", "PBMC", "RETINA", "BRAIN_SPLiT"),
    stand_ins={"pbmc3k": "PBMC", "zeisel": "SSCORTEX"},
    quick=("sim-droplets",),
    compute=compute,
    draw=draw,
    size=(12, 4.4),
    needs=("skmisc",),
)
