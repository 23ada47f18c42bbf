"""DISC Figure S11: does pseudotime put cells in the order of their differentiation?"""

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure

from reproducibility.analyses.bulk import bulk_profiles
from reproducibility.analyses.bulk_labels import label_from_bulk
from reproducibility.analyses.pseudotime import diffusion_pseudotimes
from reproducibility.datasets.dataset import Dataset
from reproducibility.engine import plots
from reproducibility.engine.figure import Figure, Tolerance
from reproducibility.engine.inputs import Input
from reproducibility.engine.study import Study
from reproducibility.engine.table import POINT, Table, rows
from reproducibility.methods import FULL_DEPTH
from reproducibility.metrics.trajectory import HAEMATOPOIESIS, Hierarchy, score_order

_SHARE, _GAP = "correct_pair_fraction", "mean_level_gap_of_misordered_pairs"
_REACHED = "share_of_cells_joined_to_root"
_LABELLED_FROM_BULK = "BONE_MARROW"


def compute(study: Study, dataset: Dataset) -> Table:
    given, table = Input(dataset.name, dataset.cells, dataset.min_cells), Table()
    if dataset.name == _LABELLED_FROM_BULK:
        labels = label_from_bulk(dataset.cells[:, given.selected], bulk_profiles(dataset.bulk))
        hierarchy = HAEMATOPOIESIS
        for name, cells in {**labels.value_counts(), "unlabelled": labels.isna().sum()}.items():
            table.score("data", FULL_DEPTH, f"cells[{name}]", cells)
    else:
        labels = dataset.cells.obs["cell_type"]
        hierarchy = Hierarchy.in_line(list(labels.cat.categories))
    labelled, types = np.flatnonzero(labels.notna()), labels.dropna().to_numpy(str)

    for method, result in study.impute(given).items():
        embedding, pseudotimes = diffusion_pseudotimes(result.values(cells=labelled))
        scores = {root: score_order(times, types, hierarchy) for root, times in pseudotimes.items()}
        root, best = max(scores.items(), key=lambda scored: scored[1].correct_share)
        table.score("S11", method, _SHARE, best.correct_share)
        table.score("S11", method, _GAP, best.mean_gap)
        table.score("S11", method, "pairs_sharing_a_lineage", best.pairs)
        table.score("S11", method, "roots_tried", len(scores))
        table.score("S11", method, _REACHED, np.isfinite(pseudotimes[root]).mean())
        table.points("S11", method, "diffusion_map", group=types, x=embedding[:, 0], y=embedding[:, 1])
        table.points("S11", method, "root", x=embedding[root, 0], y=embedding[root, 1])
        ranks = pd.Series(pseudotimes[root]).rank(pct=True).groupby(types).median()
        ranks = ranks.reindex(list(hierarchy.levels)).dropna()
        table.points("S11", method, "median_rank", group=ranks.index, value=ranks)
    return table


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    ranks = rows(table, kind=POINT, metric="median_rank")
    methods, types = ranks["method"].unique(), ranks["group"].unique()
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[0.8, 1])[:, 0]
    maps = plots.panels(top, 1, len(methods))[0]
    for axes, method in zip(maps, methods, strict=True):
        plots.scatter_groups(axes, rows(table, metric="diffusion_map", method=method), types)
        root = rows(table, metric="root", method=method)
        axes.plot(root["x"], root["y"], "*", color="black", ms=8, mfc="none", label="best root")
        reached = rows(table, metric=_REACHED, method=method)["value"].iloc[0]
        title = method if reached == 1 else f"{method}\n{reached:.0%} of cells joined to the root"
        axes.set(title=title, xlabel="diffusion component 1")
    maps[0].set_ylabel("diffusion component 2")
    legend = maps[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0, labelspacing=0.25)
    for handle in legend.legend_handles[:-1]:
        handle.set_sizes([16])

    shares, gaps, order = plots.panels(bottom, 1, 3)[0]
    plots.bars(shares, table, _SHARE)
    shares.axhline(0.5, color="black", lw=0.6, ls=":")
    shares.set(title="Correctly ordered pairs", ylabel="share; chance is 0.5")
    plots.bars(gaps, table, _GAP)
    gaps.set(title="Misordered pairs", ylabel="mean gap in level")
    for method in methods:
        values = rows(ranks, method=method)["value"]
        order.plot(range(len(types)), values, "o-", color=plots.colour(method), lw=1, ms=3, label=method)
    order.set_xticks(range(len(types)), types, rotation=45, ha="right", rotation_mode="anchor")
    order.set(title="Pseudotime of each type, from the earliest", ylabel="median rank, as a share of cells")
    order.legend()


_OTHER_TOOL = "chosen, as no repeats were published; the published pseudotime is Monocle's, scored within branches"

FIGURE = Figure(
    paper="DISC",
    numbers=("S11",),
    title="Trajectories",
    caption=(
        "The share of cell pairs that pseudotime orders as their types, over all pairs that share a lineage and differ "
        "in level, at the best of up to eight roots. scanpy's diffusion pseudotime stands in for Monocle 2, whose "
        "published scores are taken within branches and so are only a guide. BONE_MARROW is model-labelled from bulk "
        "profiles, with library sizes in place of scran's size factors; a time course is one lineage of time points."
    ),
    datasets=("BONE_MARROW",),
    stand_ins={"hsmm": "BONE_MARROW"},
    quick=("sim-droplets",),
    compute=compute,
    draw=draw,
    size=(12, 5.8),
    tolerances={
        _SHARE: Tolerance(0.02, _OTHER_TOOL),
        _GAP: Tolerance(0.2, _OTHER_TOOL),
        "cells[*": Tolerance(0.1, "chosen: the size factors are not scran's", relative=True),
    },
    needs=("scanpy",),
)
