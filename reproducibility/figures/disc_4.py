"""DISC Figures 4 and S4: recovery of the full-depth counts after down-sampling to half.

The authors deposited one of their five draws. Under their profile four of ours help to select the genes, and `CMD[r1]`
is the only published number of the deposited draw alone.
"""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure

from reproducibility.analyses.claims import claim_gains
from reproducibility.analyses.peer_causes import PEER_CAUSES
from reproducibility.datasets.dataset import Dataset
from reproducibility.downsampled import Downsampled
from reproducibility.engine import plots
from reproducibility.engine.figure import Cause, Figure, Tolerance
from reproducibility.engine.study import Study
from reproducibility.engine.table import POINT, Table, rows

_CLAIM = "After down-sampling, DISC lowers the error and raises the correlation with full depth."
# Each drawn measure's panel, title and axis. The authors stored the other measures without drawing them.
_DRAWN = {
    "MAE": ("4a", "Error of each cell", "MAE"),
    "gene_correlation": ("4b", "Correlation of each gene", "Pearson's r with full depth"),
    "cell_correlation": ("4c", "Correlation of each cell", "Pearson's r with full depth"),
}


def compute(study: Study, dataset: Dataset) -> Table:
    draws = study.draws(full := study.input_of(dataset), 0.5)
    experiment = Downsampled.draw(full, first=draws)
    genes, recovery, table = experiment.scored_genes, experiment.recovery, Table("ds0.5")
    table.score("4", "all", "genes_compared", len(genes))

    averages: dict[str, dict[str, np.ndarray]] = defaultdict(dict)  # by measure, then method
    for method, results in study.impute_all(draws).items():
        repeats, distances = [], []
        for result in results:
            values, retained = result.values(genes), result.input.data.X[:, genes].toarray() > 0
            repeats.append(recovery.distributions(values) | recovery.parts(values, retained))
            distances.append(recovery.distance(values))
        for measure in repeats[0]:
            averages[measure][method] = np.mean([repeat[measure] for repeat in repeats], axis=0)
        table.score("S4", method, "CMD_mean", float(np.mean(distances)))
        table.points("S4", method, "CMD", x=np.arange(len(distances)) + 1, value=distances)
        if deposit := draws[0].deposit:
            table.score("S4", method, f"CMD[r{deposit.repeat}]", distances[0])

    medians = {measure: _summarise(table, measure, by_method) for measure, by_method in averages.items()}
    headlines = pd.DataFrame({name.replace("_", " "): medians[name] for name in _DRAWN if name in medians})
    claim_gains(table, "4", "DISC", _CLAIM, headlines.to_dict("index"), lower=["MAE"])
    return table


def _summarise(table: Table, measure: str, by_method: dict[str, np.ndarray]) -> pd.Series:
    """Add a measure's rows, and give each method's median."""
    panel = _DRAWN[measure][0] if measure in _DRAWN else "none"
    defined = pd.DataFrame(by_method).dropna()  # what is undefined for one method is dropped for all
    table.score(panel, "all", f"{measure}_n_{'genes' if measure.startswith('gene') else 'cells'}", len(defined))
    for method, values in defined.items():
        summary = {"median": values.median(), "mean": values.mean()}
        if measure in _DRAWN:
            summary |= {"q25": values.quantile(0.25), "q75": values.quantile(0.75)}
            table.points(panel, method, measure, value=values)
        for name, value in summary.items():
            table.score(panel, method, f"{measure}_{name}", value)
    return defined.median()


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    *box_axes, last = plots.wrapped(figure, 4)
    for axes, (measure, (panel, title, unit)) in zip(box_axes, _DRAWN.items(), strict=True):
        plots.boxes(axes, table, measure, f"{measure}_median")
        axes.set(title=f"{panel[1]}  {title}", ylabel=unit)
    plots.bars(last, table, "CMD_mean", rows(table, kind=POINT, metric="CMD").groupby("method")["value"].sem())
    last.set(title="S4  Correlations of genes", ylabel="CMD from full depth")


_SPREAD = "2.5 standard deviations, over five draws of PBMC's input, of the noisiest of these scores"
_COUNT = Tolerance(0.01, "three standard deviations of the number of genes selected in a draw of PBMC", relative=True)

FIGURE = Figure(
    paper="DISC",
    numbers=("4", "S4"),
    title="Recovery after down-sampling to half",
    claim=_CLAIM,
    caption=(
        "Against the full-depth counts at their positive entries, on the genes selected in five draws, averaged over "
        "the draws that were imputed. CMD is the correlation matrix distance, with its standard error over draws. "
        "Lower MAE and CMD are better. Published values average five draws, and in a to c are medians."
    ),
    datasets=("MELANOMA", "SSCORTEX", "CBMC", "PBMC"),
    deposited=("MELANOMA", "SSCORTEX", "CBMC", "PBMC"),
    stand_ins={"zeisel": "SSCORTEX", "cbmc-variable": "CBMC", "pbmc3k": "PBMC"},
    quick=("sim-droplets",),
    compute=compute,
    draw=draw,
    size=(12, 3.6),
    tolerances={
        "*_n_*": _COUNT,
        "genes_compared": _COUNT,
        "MAE_*": Tolerance(0.01, _SPREAD, "lower"),
        "*_correlation_*": Tolerance(0.01, _SPREAD, "higher"),
        "CMD*": Tolerance(0.008, "three standard deviations of the five published repeats of PBMC", "lower"),
    },
    causes=(
        *PEER_CAUSES,
        Cause(
            "The default schedule trains more briefly than the paper's. Its error is then lower at the zeros "
            "that down-sampling made, and higher at the entries that stayed positive.",
            "PBMC *",
            "disc",
        ),
    ),
    repeated=True,
    needs=("skmisc",),
)
