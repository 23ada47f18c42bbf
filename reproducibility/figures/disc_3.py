"""DISC Figures 3, S2 and S3: the distributions of single genes and of gene pairs, against FISH."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import SubFigure

from reproducibility.analyses.claims import DISC_PEERS, add_rank, claim_gains
from reproducibility.analyses.density import bandwidth_of, density
from reproducibility.analyses.peer_causes import PEER_CAUSES
from reproducibility.datasets.dataset import Dataset
from reproducibility.engine import plots
from reproducibility.engine.figure import Cause, Figure, Tolerance
from reproducibility.engine.inputs import Imputation, Input
from reproducibility.engine.study import Study
from reproducibility.engine.table import POINT, SCORE, Table, rows
from reproducibility.errors import NotRun
from reproducibility.methods import OBSERVED, is_papers_own
from reproducibility.metrics.cell_types import paired_p
from reproducibility.metrics.fish import FishReference, gini

_CLAIM = "DISC brings the distributions and correlations of genes closer to those of FISH."
_FISH = "FISH"
_PAPERS_PAIR = "WNT5A-SOX10"
_ITEMISED = "MELANOMA"  # its published numbers go gene by gene and pair by pair
_GRID, _JOINT_PER_LINE = 200, 6


def compute(study: Study, dataset: Dataset) -> Table:
    given = study.input_of(dataset)
    reference, table = _reference(dataset, given), Table()
    fish, genes = reference.fish, reference.fish.columns

    def values_of(result: Imputation) -> pd.DataFrame:
        return pd.DataFrame(result.values(dataset.cells.var_names.get_indexer(genes)), columns=genes)

    raw = reference.pair_distances(values_of(Imputation(given)))
    example = _PAPERS_PAIR if _PAPERS_PAIR in raw else raw.sort_values().index[len(raw) // 2]
    pair = reference.pairs[example]
    table.score("3d", _FISH, "shared_genes", len(genes))
    table.score("3d", _FISH, "gene_pairs", len(raw))
    table.score("3b", _FISH, f"cells[{example}]", len(fish[pair].dropna()))
    _add_distributions(table, _FISH, fish[pair], fish)
    fish_ginis = fish.apply(gini)
    if dataset.name == _ITEMISED:
        _itemise(table, "3a", _FISH, "gini", fish_ginis)

    if given.deposit:  # the cache need not hold the authors' other genes, which take gigabytes
        given = replace(given, wanted_genes=tuple(genes))
    scores = {}
    for method, result in study.impute(given).items():
        values = values_of(result)
        distances = raw if method == OBSERVED else reference.pair_distances(values)
        ginis = values.apply(gini)
        table.points("3a", method, "gini", item=genes, x=fish_ginis, y=ginis)
        table.score("3b", method, f"FF[{example}]", distances[example])
        gini_error, matrix_distance = reference.gini_error(values), reference.correlation_distance(values)
        scores[method] = {"Gini RMSE": gini_error, "mean FF": distances.mean(), "CMD": matrix_distance}
        table.score("3c", method, "gini_RMSE", gini_error)
        table.score("3d", method, "FF_mean_over_pairs", distances.mean())
        table.score("3d", method, "FF_standard_error", distances.sem())
        table.score("3e", method, "CMD_vs_FISH", matrix_distance)
        table.score("none", method, "pair_correlation_RMSE_vs_FISH", reference.correlation_error(values))
        _add_distributions(table, method, reference.rescaled(values)[pair], fish)
        if method == OBSERVED:
            _itemise(table, "3a", method, "zero_percent", 100 * (values[pair] == 0).mean())
        else:
            _compare_with_raw(table, method, distances, raw)
        if dataset.name == _ITEMISED:
            _itemise(table, "3a", method, "gini", ginis)
            _itemise(table, "S3", method, "FF", distances)
    claim_gains(table, "3", "DISC", _CLAIM, scores, lower=("Gini RMSE", "mean FF", "CMD"))
    _add_gini_summary(table, {method: own["Gini RMSE"] for method, own in scores.items()})
    return table


def _add_gini_summary(table: Table, errors: dict[str, float]) -> None:
    """What the paper's text says of the errors."""
    add_rank(table, "3c", "gini_RMSE", errors, lower=True)
    for method in (method for method in errors if method == OBSERVED or is_papers_own(method, "DISC")):
        table.score("3a", method, "gini_RMSE", errors[method])
    if set(DISC_PEERS) <= set(errors):
        peers = [errors[peer] for peer in DISC_PEERS]
        for extreme in (min, max):
            table.score("3a", "seven peers", f"gini_RMSE_{extreme.__name__}", extreme(peers))


def _reference(dataset: Dataset, given: Input) -> FishReference:
    """FISH, cut to the genes that pass gene selection."""
    fish = pd.DataFrame() if dataset.fish is None else dataset.fish.dropna(axis=1, how="all")
    reference = FishReference(fish.loc[:, fish.columns.isin(dataset.cells.var_names[given.selected])])
    if not reference.pairs:
        raise NotRun("it needs two selected genes that FISH measured in the same cells")
    return reference


def _itemise(table: Table, panel: str, method: str, metric: str, values: pd.Series) -> None:
    for name, value in values.items():
        table.score(panel, method, f"{metric}[{name}]", value)


def _add_distributions(table: Table, method: str, pair: pd.DataFrame, fish: pd.DataFrame) -> None:
    """The two genes' joint distribution, and the density of each with the bandwidth that suits FISH."""
    points, cells = np.unique(pair.dropna().round().to_numpy(), axis=0, return_counts=True)
    table.points("3b", method, "share_of_cells", x=points[:, 0], y=points[:, 1], value=cells / cells.sum())
    for gene, values in pair.items():
        measured = fish[gene].dropna().to_numpy()
        width = bandwidth_of(measured)
        grid = np.linspace(0, np.percentile(measured, 98) + 3 * width, _GRID)
        table.points("S2", method, "density", item=gene, x=grid, value=density(values.dropna().to_numpy(), grid, width))


def _compare_with_raw(table: Table, method: str, distances: pd.Series, raw: pd.Series) -> None:
    lower = int((distances < raw).sum())
    p = paired_p(raw.to_numpy(), distances.to_numpy())
    table.points("S3", method, "FF", item=raw.index, x=raw, y=distances)
    table.score("S3", method, "pairs_with_FF_below_raw", lower)
    table.score("S3", method, "paired_t_p", p)
    evidence = f"lower in {lower} of {len(raw)} pairs; one-sided paired t test, p = {p:.2g}"
    if is_papers_own(method, "DISC"):
        table.claim("S3", method, "Gene pairs are closer to FISH than before imputation", p < 0.05, evidence)


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    curves = rows(table, kind=POINT, panel="S2")
    genes = list(curves["item"].unique())
    top, middle, bottom = plots.stacked(figure, _heights(table))
    left, right = top.subfigures(1, 2, squeeze=False, width_ratios=(1, 2.4)).flat
    _against_diagonal(ginis := plots.wrapped(left, 1)[0], rows(table, kind=POINT, metric="gini"), 4)
    ginis.set(title="a  Gini coefficient of each gene", xlabel="FISH", ylabel="sequenced or imputed")
    ginis.set(aspect="equal", anchor="N")
    _draw_joint(right, table, genes)

    errors, distances, correlations = plots.wrapped(middle, 3)
    plots.bars(errors, rows(table, panel="3c"), "gini_RMSE")
    errors.set(title="c  Gini coefficients", ylabel="RMSE from FISH")
    standard_errors = rows(table, kind=SCORE, metric="FF_standard_error").set_index("method")["value"]
    plots.bars(distances, table, "FF_mean_over_pairs", standard_errors)
    distances.set(title="d  Gene pairs", ylabel="mean FF distance from FISH")
    plots.bars(correlations, table, "CMD_vs_FISH")
    correlations.set(title="e  Correlations of genes", ylabel="CMD from FISH")

    pairs = rows(table, kind=POINT, panel="S3")
    line = plots.wrapped(bottom, len(genes) + (len(pairs) > 0))
    for axes, gene in zip(line, genes, strict=False):
        for method, curve in rows(curves, item=gene).groupby("method", sort=False):
            style = {"lw": 2, "ls": "--", "zorder": 3} if method == _FISH else {}
            plots.curve(axes, method, curve["x"], curve["value"], **style)
        axes.set(title=f"S2  {gene}", xlabel="count, rescaled to the mean of FISH", ylabel="density")
    if len(pairs):
        _against_diagonal(line[-1], pairs, 4 if pairs["item"].nunique() < 100 else 2)
        line[-1].set(title="S3  FF distance of each gene pair", xlabel="before imputation", ylabel="after imputation")
    plots.method_legend(figure, curves["method"].unique())


def _heights(table: pd.DataFrame) -> list[float]:
    lines = plots.lines_for(rows(table, kind=POINT, panel="3b")["method"].nunique(), _JOINT_PER_LINE)
    return [max(1.45 * lines + 0.5, 2.8), 2.8, 2.6]


def _against_diagonal(axes: Axes, points: pd.DataFrame, size: float) -> None:
    axes.plot([0, 1], [0, 1], color="black", lw=0.6, ls=":")
    for method, part in points.groupby("method", sort=False):
        axes.plot(part["x"], part["y"], ls="", ms=size, mew=0.7, alpha=0.75, **plots.look(method))


def _draw_joint(figure: SubFigure, table: pd.DataFrame, genes: list[str]) -> None:
    points = rows(table, kind=POINT, panel="3b")
    methods, limits = points["method"].unique(), np.log1p(points[["x", "y"]].max().clip(lower=1).to_numpy())
    distances = rows(table, kind=SCORE, panel="3b").set_index("method")["value"]
    line, shades = plots.wrapped(figure, len(methods), _JOINT_PER_LINE, sharex=True, sharey=True), LogNorm(1e-4, 1)
    ticks = np.array([0, 10, 100, 1000] if limits.max() > np.log(300) else [0, 3, 10, 30, 100])
    for axes, method in zip(line, methods, strict=True):
        part = rows(points, method=method)
        axes.set_xticks(np.log1p(ticks), ticks)
        axes.set_yticks(np.log1p(ticks), ticks)
        x, y = np.log1p(part[["x", "y"]].clip(lower=0).to_numpy().T)
        *_, mesh = axes.hist2d(
            x,
            y,
            bins=[_count_edges(limit) for limit in limits],
            weights=part["value"],
            norm=shades,
            cmap="magma_r",
            rasterized=True,
        )
        axes.set_title("b  FISH" if method == _FISH else f"{method}\nFF {distances[method]:.2f}")
    figure.supxlabel(f"{genes[0]}, count rescaled to the mean of FISH")
    figure.supylabel(genes[1])
    figure.colorbar(mesh, ax=line, label="share of cells", format="%g", pad=0.01, fraction=0.02).minorticks_off()


def _count_edges(limit: float) -> np.ndarray:
    """Bins of ln(1 + count) up to `limit`, none of which falls between two integers."""
    return np.log1p(np.r_[-0.3, np.unique(np.round(np.expm1(np.linspace(0, limit, 30)))) + 0.5])


_GINI = "the paper, its draft and its stored results give DISC's RMSE as 0.14, 0.146 and 0.148"
_FF = "twice the published standard error of DISC's mean over pairs"
_CHOSEN = "chosen, as no repeats were published"

FIGURE = Figure(
    paper="DISC",
    numbers=("3", "S2", "S3"),
    title="Gene distributions against FISH",
    claim=_CLAIM,
    caption=(
        "On the genes that FISH measured and gene selection keeps, without library-size normalisation. FF is the "
        "Fasano-Franceschini distance of a gene pair's joint distribution from FISH's, once each gene has FISH's mean "
        "and is rounded; d shows its mean and standard error. CMD is the correlation matrix distance. Lower is better "
        "in c to e. b and S2 show WNT5A and SOX10, or else the pair with the median FF before imputation."
    ),
    datasets=("MELANOMA", "SSCORTEX"),
    deposited=("MELANOMA", "SSCORTEX"),
    stand_ins={"grun": "MELANOMA", "osmfish": "SSCORTEX"},
    quick=("sim-droplets",),
    few_genes_suffice=True,
    compute=compute,
    draw=draw,
    size=lambda table: (12, sum(_heights(table)) + 0.6),
    tolerances={
        "gini_RMSE": Tolerance(0.01, _GINI, "lower"),
        "gini_RMSE_m*": Tolerance(0.005, "the rounding of the published value"),
        "pair_correlation_*": Tolerance(0.01, _CHOSEN, "lower"),
        "gini[*": Tolerance(0.03, _CHOSEN),
        "zero_percent[*": Tolerance(0.005, "the rounding of the published value"),
        "FF_standard_error": Tolerance(0.1, _CHOSEN, relative=True),
        "FF*": Tolerance(0.03, _FF, "lower"),
        "CMD_vs_FISH": Tolerance(0.01, _CHOSEN, "lower"),
        "pairs_with_FF_below_raw": Tolerance(1, "the paper says 75 and its stored results 76", "higher"),
    },
    causes=(
        *PEER_CAUSES,
        Cause(
            "The paper's text is one off in its last digit: 7,238 of 8,498 cells are 85.17%, and the same counts give "
            "every stored Gini coefficient and FF distance of SOX10 to seven digits.",
            metric="zero_percent[SOX10]",
        ),
    ),
)
