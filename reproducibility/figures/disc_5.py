"""DISC Figures 5, S5 and S7: cell types found after down-sampling to 30%.

As in the authors' scripts, all genes are clustered, the unselected ones as observed. Those scripts also score variants
that keep each cluster's top 10, 20 or 50 markers, and do not record which was published; all markers are kept here.
`ACC` leaves out BRAIN_SPLiT's unresolved neurons, which fits the published value; `ACC_all_cells` counts them as wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from reproducibility.analyses.cell_typing import Matrix, clustering_seeds, labels_of, type_cells, with_derived_rules
from reproducibility.analyses.claims import claim_gains
from reproducibility.analyses.markers import Recipe, paper_recipe
from reproducibility.analyses.peer_causes import PEER_CAUSES
from reproducibility.datasets.dataset import Dataset
from reproducibility.engine import plots
from reproducibility.engine.figure import Cause, Figure, Tolerance
from reproducibility.engine.inputs import Imputation, Input
from reproducibility.engine.study import Study
from reproducibility.engine.table import POINT, PUBLISHED, SCORE, Table, rows
from reproducibility.errors import NotRun
from reproducibility.methods import FULL_DEPTH, OBSERVED, published_name
from reproducibility.metrics.cell_types import agreement, paired_p, type_overlaps

_CLAIM = "DISC identifies cell types more accurately than the down-sampled counts do."
_AUTHORS_DRAW, _NOTEBOOK_CASE = "PBMC-30", "ds0.3 repeat 2"
_AXES = {
    "ACC": ("Cells given the right type", "ACC"),
    "ACC_gain": ("Gain over the input", "ACC less the input's"),
    "ARI": ("Agreement with the labels", "ARI"),
}
_GAIN = 0.01  # the input's ACC on the authors' draw of PBMC spans this much over clustering seeds


@dataclass(frozen=True)
class _Part:
    """Cells that are clustered together."""

    name: str  # empty if they are the whole data set
    letter: str  # of the panel
    recipe: Recipe
    cells: np.ndarray
    labels: np.ndarray
    genes: np.ndarray | None = None  # by default all

    def matrix(self, result: Imputation) -> Matrix:
        if self.genes is None:
            return Matrix.of(result, self.recipe.min_cells, self.cells)
        return Matrix(result, self.cells, self.genes)


def compute(study: Study, dataset: Dataset, share: float = 0.3) -> Table:
    given, table = study.input_of(dataset), Table()
    drawn_already = dataset.name == _AUTHORS_DRAW
    draws = [given] if drawn_already else study.draws(given, share)
    # The authors' notebook on their 30% draw of PBMC keeps only the selected genes, at full depth too.
    as_notebook = drawn_already or ((dataset.name, share) == ("PBMC", 0.3) and draws[0].deposit is not None)
    depth = _NOTEBOOK_CASE if as_notebook else f"ds{share:g}"
    seeds = clustering_seeds(study.profile, dataset.cells.n_obs)
    parts, imputations = list(_parts(given)), study.impute_all(draws)

    for part in parts:
        panels, case = _panels(part.letter, share), f"{part.name} {depth}".strip()
        if as_notebook:
            part = replace(part, genes=draws[0].selected)
        if not drawn_already:
            full = part.matrix(Imputation(given))
            coordinates, table.case = full.components(part.recipe.components), case if as_notebook else part.name
            if pd.isna(part.labels).all():
                part = replace(part, labels=_own_labels(full, coordinates, part.recipe))
                study.leave_out(FULL_DEPTH, NotRun("there are no labels, so the full-depth types serve as the truth"))
            else:
                _add(table, panels, FULL_DEPTH, pd.concat({0: _score(full, coordinates, part, seeds)}))

        table.case, scores = case, _score_all(imputations, part, seeds)
        if "DISC" not in imputations and (features := study.deposited_features(draws[0])) is not None:
            counts = part.matrix(Imputation(draws[0]))  # their markers name the clusters, for want of DISC's
            scores["DISC features"] = pd.concat({0: _score(counts, features[part.cells], part, seeds)})
        for name, frame in scores.items():
            own_panels = panels if name in imputations else dict.fromkeys(panels, "none")
            _add(table, own_panels, name, frame)
            if name != OBSERVED and OBSERVED in scores:
                _add_gain(table, own_panels["ACC"], name, frame, scores[OBSERVED])
        accuracies = {name: {f"mean ACC {part.name}".strip(): frame["ACC"].mean()} for name, frame in scores.items()}
        claim_gains(table, panels["ACC"], "DISC", _CLAIM, accuracies, margin=_GAIN)
        sizes = pd.Series(part.labels).value_counts()
        table.points(panels["ACC"], "all", "cells", group=sizes.index, value=sizes)
        if as_notebook:
            table.score(panels["ACC"], "all", "genes_selected", len(draws[0].selected))
    return table


def _score_all(imputations: dict[str, list[Imputation]], part: _Part, seeds: range) -> dict[str, pd.DataFrame]:
    """(repeat, seed) x metrics, for each method and for the features of each that has them."""
    runs: dict[str, dict[int, pd.DataFrame]] = {}
    for method, results in imputations.items():
        for repeat, result in enumerate(results):
            matrix = part.matrix(result)
            spaces = {method: matrix.components(part.recipe.components)}
            if (features := result.features()) is not None:
                spaces[f"{method} features"] = features[part.cells]
            for name, coordinates in spaces.items():
                runs.setdefault(name, {})[repeat] = _score(matrix, coordinates, part, seeds)
    return {name: pd.concat(repeats) for name, repeats in runs.items()}


def _parts(given: Input) -> Iterator[_Part]:
    labels, everything = labels_of(given.data), np.arange(given.data.n_obs)
    if given.label == "BRAIN_SPLiT":
        for name, letter in (("neurons", "c"), ("non-neurons", "d")):
            cells = np.flatnonzero(given.data.obs["class"] == name)
            yield _Part(name, letter, paper_recipe(f"BRAIN_SPLiT {name}"), cells, labels[cells])
    elif given.label == "RETINA":
        yield _Part("", "b", paper_recipe("RETINA"), everything, labels)
    elif given.label == "mca":
        yield _Part("", "b", with_derived_rules(paper_recipe("RETINA"), given), everything, labels)
    else:
        yield _Part("", "a", paper_recipe("PBMC"), everything, labels)


def _panels(letter: str, share: float) -> dict[str, str]:
    panels = {"ACC": f"5{letter}", "ARI": "S7", "types": f"S5{letter.upper()}"}
    return panels if share == 0.3 else dict.fromkeys(panels, "S6")


def _own_labels(full: Matrix, coordinates: np.ndarray, recipe: Recipe) -> np.ndarray:
    types = type_cells(full, coordinates, recipe)[0].types
    if not (named := np.isin(types, list(recipe.rules))).any():
        raise NotRun("there are no labels, and no cluster at full depth fits a marker rule")
    return np.where(named, types, np.nan)


def _score(matrix: Matrix, coordinates: np.ndarray, part: _Part, seeds: range) -> pd.DataFrame:
    """Seeds x metrics."""
    scores = []
    for typing in type_cells(matrix, coordinates, part.recipe, seeds):
        overlaps = type_overlaps(typing.types, part.labels).unstack()
        by_type = {f"{metric}[{name}]": value for (metric, name), value in overlaps.items()}
        scores.append(agreement(typing.types, part.labels) | {"clusters": len(typing.names)} | by_type)
    return pd.DataFrame(scores)


def _add(table: Table, panels: dict[str, str], method: str, scores: pd.DataFrame) -> None:
    """`scores` is (repeat, seed) x metrics."""
    for metric, by_seed in scores.groupby(level=1).mean().items():
        panel = panels["types"] if "[" in metric else panels.get(metric, panels["ACC"])
        table.score(panel, method, metric, by_seed.mean(), spread=(by_seed.min(), by_seed.max()))
    for metric in ("ACC", "ARI"):
        repeats, seeds = (scores.index.get_level_values(level) for level in (0, 1))
        table.points(panels[metric], method, metric, x=repeats + 1, y=seeds, value=scores[metric])
    if len(scores) > 1:
        table.score(panels["ACC"], method, "ACC_lowest", scores["ACC"].min())
        table.score(panels["ACC"], method, "ACC_highest", scores["ACC"].max())


def _add_gain(table: Table, panel: str, method: str, scores: pd.DataFrame, observed: pd.DataFrame) -> None:
    # Seeds of one draw are not independent, so the test pairs the draws' means.
    after, before = (frame["ACC"].groupby(level=0).mean().to_numpy() for frame in (scores, observed))
    table.score(panel, method, "ACC_gain", np.mean(after - before))
    table.points(panel, method, "ACC_gain", x=np.arange(len(after)) + 1, value=after - before)
    if not np.isnan(p := paired_p(after, before)):
        table.score(panel, method, "ACC_gain_p", p)
    found, found_before = (frame.filter(like="jaccard[").any() for frame in (scores, observed))
    table.score(panel, method, "cell_types_recovered", (found & ~found_before).sum())


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    for place, case in zip(plots.stacked(figure, [1] * len(_cases(table))), _cases(table), strict=True):
        name = case.partition("ds0.")[0].strip()
        at_full_depth = (table["case"] == name) & table["method"].isin([FULL_DEPTH, published_name(FULL_DEPTH)])
        part = table[at_full_depth | (table["case"] == case)].assign(case=case)
        top, bottom = plots.stacked(place, (1, 1.1))
        with_gain = "ACC_gain" in set(part["metric"])
        *line, overlaps, last = *plots.wrapped(top, 1 + with_gain), *plots.wrapped(bottom, 2, width_ratios=(3, 2))
        for axes, metric in zip([*line, last], ["ACC", *["ACC_gain"] * with_gain, "ARI"], strict=True):
            plots.bars(axes, part, metric)
            _add_dots(axes, part, metric)
            title, unit = _AXES[metric]
            axes.set(title=f"{_panel_of(part, metric)}  {title} {name and f'({name})'}".strip(), ylabel=unit)
            if metric == "ACC_gain":
                axes.axhline(0, color="black", lw=0.6)
                axes.margins(y=0.2)
            else:
                axes.set_ylim(min(axes.get_ylim()[0], 0), 1.02)
        _draw_overlaps(overlaps, part)


def _cases(table: pd.DataFrame) -> list[str]:
    return list(rows(table, kind=POINT, metric="cells")["case"].unique())


def _panel_of(table: pd.DataFrame, metric: str) -> str:
    return next((panel for panel in rows(table, kind=SCORE, metric=metric)["panel"] if panel != "none"), "")


def _add_dots(axes: Axes, part: pd.DataFrame, metric: str) -> None:
    for position, method in enumerate(rows(part, kind=SCORE, metric=metric)["method"]):
        values = rows(part, kind=POINT, metric=metric, method=method)["value"]
        if len(values) > 1:
            places = position + np.linspace(-0.25, 0.25, len(values))
            axes.scatter(places, values, 7, "black", edgecolors="white", lw=0.3, zorder=4)
        for p in rows(part, kind=SCORE, metric=f"{metric}_p", method=method)["value"]:
            top = (position, max(values.max(), 0))
            axes.annotate(f"p {p:.1g}", top, (0, 3), textcoords="offset points", ha="center", fontsize=6, rotation=90)


def _draw_overlaps(axes: Axes, part: pd.DataFrame) -> None:
    """Our methods, then the published values of the input and of DISC."""
    types = rows(part, kind=POINT, metric="cells")["group"]
    metrics = "jaccard[" + types + "]"
    published = rows(part, kind=PUBLISHED).query("method in ('Observed', 'DISC')")
    shown = pd.concat([rows(part, kind=SCORE), published.assign(method=published["method"] + " (published)")])
    shown = shown[shown["metric"].isin(metrics)]
    grid = shown.pivot_table("value", "metric", "method", sort=False).reindex(metrics)
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(grid.to_numpy()):
        text, shade = f"{value:.2f}".removeprefix("0").replace("nan", ""), "white" if value > 0.6 else "black"
        axes.text(column, row, text, color=shade, ha="center", va="center", fontsize=6.5)
    plots.name_ticks(axes, grid.columns)
    axes.set_yticks(range(len(types)), types, fontsize=7)
    axes.set_title(f"{_panel_of(part, metrics.iloc[0])}  Jaccard index of each type".strip())


CAPTION = (
    "Clusters are named by the paper's marker rules; scikit-learn and igraph stand in for Seurat 3. A method's "
    '"features" are clustered in place of principal components; the input\'s markers name them if its matrix is not '
    "at hand. Bars are means, and dots the clustering seeds of each draw; the gain has one dot a draw, and a one-sided "
    "paired t test over draws."
)

FIGURE = Figure(
    paper="DISC",
    numbers=("5", "S5", "S7"),
    title="Cell types after down-sampling to 30%",
    claim=_CLAIM,
    caption=(
        f"{CAPTION} The authors' own draw of PBMC is clustered on its selected genes alone, and its published ACC is "
        "worked out from their recalls. Where the paper's rules do not apply, others are derived from the labels."
    ),
    datasets=("PBMC", _AUTHORS_DRAW, "RETINA", "BRAIN_SPLiT"),
    deposited=("PBMC", "RETINA", "BRAIN_SPLiT"),
    stand_ins={"pbmc3k": "PBMC", "mca": "RETINA"},
    quick=("sim-droplets",),
    compute=compute,
    draw=draw,
    size=lambda table: (12, 6.4 * len(_cases(table))),
    tolerances={
        "ACC": Tolerance(0.05, "PBMC's published draw lies 0.03 (DISC) and 0.08 (input) from the mean", "higher"),
        "*]": Tolerance(0.1, "a judgement: the authors' rerun gives their own labels 0.80 to 0.99", "higher"),
        "clusters": Tolerance(1, "a judgement: one cluster more or fewer"),
        "cell_types_recovered": Tolerance(1, "a judgement: one type more or fewer", "higher"),
    },
    causes=(
        *PEER_CAUSES,
        Cause(
            "The authors' five draws are not ours. The 32 dendritic cells either form a cluster (0.74 to 0.85) or "
            "join the monocytes (0), as in half of our runs. On the one deposited draw we get the published value.",
            "PBMC ds0.3",
            OBSERVED,
            "jaccard[DC]",
        ),
        Cause(
            "Where the authors' DISC matrix is not on disk, the input's markers name the clusters of its features. The "
            "six clusters have the published recalls, but the cytotoxic one becomes NK and not CD8 T, and the "
            "monocytes get a name that they lost in the authors' run.",
            method="DISC features",
        ),
        Cause(
            "One cell: at our best seed 31 of the 32 dendritic cells lie in a cluster of 42, and the published values "
            "are those of a cluster of 41.",
            f"* {_NOTEBOOK_CASE}",
            "scImpute",
            "*[DC]",
        ),
    ),
    repeated=True,
    needs=("skmisc", "igraph"),
)
