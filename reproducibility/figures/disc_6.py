"""DISC Figures 6, S9 and S10: differential expression between cell lines, against bulk and against chance.

Bulk DEGs have the paper's log2 fold change of 1.5, where an older script of the authors has 2. The filter on detection
serves the overlap and the null test, but not the intervals, whose published sizes leave no room for it. That 6c shows
MAST and S10 the Wilcoxon test is an inference. The null test's cells are drawn here, and are not the authors'.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure

from reproducibility.analyses.bulk import bulk_degs, types_with_bulk
from reproducibility.analyses.claims import add_rank, claim_gains
from reproducibility.analyses.hurdle import hurdle
from reproducibility.analyses.peer_causes import PEER_CAUSES
from reproducibility.datasets.dataset import Dataset
from reproducibility.engine import plots
from reproducibility.engine.figure import Figure, Tolerance
from reproducibility.engine.inputs import Imputation
from reproducibility.engine.study import Study
from reproducibility.engine.table import POINT, SCORE, Table, rows
from reproducibility.errors import NotRun
from reproducibility.methods import OBSERVED
from reproducibility.metrics import degs
from reproducibility.preprocessing.expression import log_normalise, wilcoxon

_CLAIM = "After DISC, differential genes agree better with bulk, and fewer are false."
_NULL_LINES = ("293T", "A549")  # the paper's; elsewhere, the line with the most cells
_NULL_PAIRS, _OVERLAP = "null_size_pairs", "share of bulk DEGs in the top genes"


@dataclass(frozen=True)
class _Test:
    name: str  # in the published numbers
    title: str
    run: degs.Test
    panel: str
    interval_panel: str


def _tests(dataset: str) -> list[_Test]:
    return [
        _Test("MAST", "hurdle test", hurdle, "6a" if dataset in ("JURKAT_293T", "jurkat-mixture") else "6b", "6c"),
        _Test("wilcoxon", "Wilcoxon test", wilcoxon, "S9", "S10"),
    ]


@dataclass(frozen=True)
class _Contrast:
    """Two lines, with what all methods are scored against."""

    cells: list[np.ndarray]
    is_true: np.ndarray  # of each selected gene: is it a bulk DEG?
    intervals: np.ndarray  # of each selected gene, by its fold change before imputation


def compute(study: Study, dataset: Dataset) -> Table:
    given, lines, table = study.input_of(dataset), types_with_bulk(dataset), Table()
    members = {line: np.flatnonzero(dataset.cells.obs["cell_type"] == line) for line in lines}
    raw, contrasts = log_normalise(Imputation(given).values()), {}
    for pair in combinations(sorted(lines), 2):
        cells, is_true = [members[line] for line in pair], Imputation(given).genes.isin(bulk_degs(dataset.bulk, *pair))
        contrasts["-".join(pair)] = _Contrast(cells, is_true, degs.fold_change_intervals(raw[cells[0]], raw[cells[1]]))

    tests, null_line = _tests(dataset.name), next((line for line in lines if line in _NULL_LINES), lines[0])
    null_groups = degs.null_groups(members[null_line])
    table.score(tests[0].panel, "all", f"{_NULL_PAIRS}[{null_line}]", len(null_groups))
    if missing := len(degs.NULL_SIZES) - len(null_groups):
        reason = NotRun(f"{null_line} has only {len(members[null_line])} cells")
        study.leave_out(f"the null test at {missing} of its {len(degs.NULL_SIZES)} pairs of sizes", reason)

    before = {test.name: _overlaps(raw, contrasts, test) for test in tests}
    interval_size = np.mean([(contrast.intervals > 0).sum() for contrast in contrasts.values()]) / degs.INTERVALS
    scores: dict[str, dict[str, float]] = {}
    for method, result in study.impute(given).items():
        logged, scores[method] = log_normalise(result.values()), {}
        for test in tests:
            overall, by_interval = before[test.name] if method == OBSERVED else _overlaps(logged, contrasts, test)
            table.score(test.panel, method, f"DEG_overlap_{test.name}", overall.mean())
            table.points(test.panel, method, "overlap", item=overall.index, value=overall)
            table.points(test.interval_panel, method, "overlap", x=by_interval.index, value=by_interval)
            scores[method][f"overlap by the {test.title}"] = overall.mean()
            if null_groups:
                scores[method][f"false by the {test.title}"] = _add_false_degs(table, method, logged, null_groups, test)
            if method != OBSERVED:
                improved = (by_interval > before[test.name][1] + 1e-9).sum()
                table.score(test.interval_panel, method, f"intervals_improved_of_{degs.INTERVALS}", improved)
                table.score(test.interval_panel, method, "genes_per_interval", interval_size)
    for test in tests:
        overlaps = {method: own[f"overlap by the {test.title}"] for method, own in scores.items()}
        add_rank(table, test.panel, f"DEG_overlap_{test.name}", overlaps)
    claim_gains(table, "6", "DISC", _CLAIM, scores, lower=[f"false by the {test.title}" for test in tests])
    return table


def _overlaps(logged: np.ndarray, contrasts: dict[str, _Contrast], test: _Test) -> tuple[pd.Series, pd.Series]:
    """The overlap for each pair of lines, and for each interval as the mean over those pairs."""
    overall, by_interval = {}, []
    for name, contrast in contrasts.items():
        genes = degs.ranked_genes(logged[contrast.cells[0]], logged[contrast.cells[1]], test.run)
        overall[name] = degs.overlap(contrast.is_true[genes.index[genes["detected"]]])
        by_interval.append(degs.interval_overlaps(contrast.is_true[genes.index], contrast.intervals[genes.index]))
    return pd.Series(overall), pd.DataFrame(by_interval, columns=range(1, degs.INTERVALS + 1)).mean()


def _add_false_degs(
    table: Table, method: str, logged: np.ndarray, groups: list[list[np.ndarray]], test: _Test
) -> float:
    counts = [degs.count_false_degs(degs.ranked_genes(logged[a], logged[b], test.run)) for a, b in groups]
    table.score(test.panel, method, f"false_DEGs_{test.name}", mean := sum(counts) / len(counts))
    table.points(test.panel, method, "false_DEGs", item=[f"{len(a)}-{len(b)}" for a, b in groups], value=counts)
    return mean


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    null = rows(table, kind=SCORE, method="all").iloc[0]
    null_line = null["metric"].removeprefix(f"{_NULL_PAIRS}[")[:-1]
    has_null = bool(null["value"])
    grid = plots.panels(figure, 2, 2 + has_null)
    for (overlaps, *false, intervals), test in zip(grid, _tests(null["dataset"]), strict=True):
        points = rows(table, kind=POINT, panel=test.panel)
        errors = rows(points, metric="overlap").groupby("method")["value"].sem()
        plots.bars(overlaps, table, f"DEG_overlap_{test.name}", errors)
        overlaps.set(title=f"{test.panel}  Overlap with bulk, {test.title}", ylabel=_OVERLAP)
        for axes in false:
            plots.bars(axes, table, f"false_DEGs_{test.name}", digits=1)
            sizes = f"{null['value']:.0f} of the {len(degs.NULL_SIZES)} pairs of sizes"
            axes.set(title=f"{test.panel}  False DEGs in {null_line}, at {sizes}", ylabel="mean number of genes")
            axes.set_ylim(bottom=0)
        for method, curve in rows(table, kind=POINT, panel=test.interval_panel).groupby("method", sort=False):
            plots.curve(intervals, method, curve["x"], curve["value"])
        intervals.set(title=f"{test.interval_panel}  Overlap by fold change, {test.title}", ylabel=_OVERLAP)
        intervals.set(xlabel="decile of the input's fold change, from the largest", xticks=curve["x"])
    plots.method_legend(figure, rows(table, kind=POINT)["method"].unique())


_CHOSEN = "chosen, as no repeats were published"

FIGURE = Figure(
    paper="DISC",
    numbers=("6", "S9", "S10"),
    title="Differential expression",
    claim=_CLAIM,
    caption=(
        "The overlap is the share of bulk DEGs among the top 10 to 1,000 genes (10 to 100 within a decile), averaged "
        "over pairs of lines, with its standard error. False DEGs are found between two random groups of 10, 50, 100 "
        "or 500 cells of one line; sizes that the line cannot supply are left out. This package's voom and moderated "
        "t test, with statsmodels' lowess, stand in for limma; its hurdle and Wilcoxon tests for MAST and Seurat."
    ),
    datasets=("JURKAT_293T", "10X_5CL"),
    deposited=("JURKAT_293T", "10X_5CL"),
    stand_ins={"jurkat-mixture": "JURKAT_293T", "10x-5cl-half": "10X_5CL", "mixology": "10X_5CL"},
    quick=("sim-droplets",),
    compute=compute,
    draw=draw,
    size=(12, 7),
    tolerances={
        "*_rank": Tolerance(0, "a place among eight methods", "lower"),
        "DEG_overlap_*": Tolerance(0.02, _CHOSEN, "higher"),
        "false_DEGs_*": Tolerance(5, f"{_CHOSEN}; the cells drawn are not the authors'", "lower"),
        "intervals_improved_*": Tolerance(1, _CHOSEN, "higher"),
        "genes_per_interval": Tolerance(0.01, _CHOSEN, relative=True),
    },
    causes=PEER_CAUSES,
    needs=("statsmodels",),
)
