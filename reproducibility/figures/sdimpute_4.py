"""SDImpute Figures 4 and S10 to S15: the cell types of real data, by PCA and t-SNE.

Which supplement shows which data set, here and in Figure 5, is inferred from the paper's main text.
"""

import pandas as pd
from matplotlib.figure import SubFigure

from reproducibility.analyses.claims import claim_gains
from reproducibility.analyses.group_plots import add_embedding, draw_embeddings, method_lines
from reproducibility.analyses.sdimpute_experiment import (
    COMPONENTS,
    STAND_INS,
    UNLABELLED_CLUSTERS,
    Experiment,
    coordinates,
)
from reproducibility.datasets.dataset import Dataset
from reproducibility.engine import plots
from reproducibility.engine.figure import Figure
from reproducibility.engine.study import Study
from reproducibility.engine.table import Table
from reproducibility.preprocessing.embedding import tsne

_CLAIM = "SDImpute sets the cell types of real data further apart."
_PANELS = {
    "Camp": "4A, S10",
    "Romanov": "4B, S11",
    "Chu Time Course": "S12",
    "Chu Cell Type": "S13",
    "Brain 9k": "S14",
    "Trapnell": "S15",
}


def compute(study: Study, dataset: Dataset) -> Table:
    experiment, table = Experiment.of(dataset), Table()
    panel = _PANELS.get(experiment.paper_dataset, "4")
    shown, silhouettes = "PCA" if experiment.paper_dataset == "Camp" else "t-SNE", {}
    for method, result in experiment.impute(study).items():
        components = coordinates(result.values())
        places = {"PCA": components[:, :2], "t-SNE": tsne(components, 0)}
        scores = {kind: add_embedding(table, panel, method, kind, places[kind], experiment.types) for kind in places}
        silhouettes[method] = {f"silhouette in the {shown}": scores[shown]}
    if experiment.labelled:
        claim_gains(table, panel, "SDImpute", _CLAIM, silhouettes)
    return table


def draw(figure: SubFigure, table: pd.DataFrame) -> None:
    for place, kind in zip(plots.stacked(figure, (1, 1)), ("PCA", "t-SNE"), strict=True):
        draw_embeddings(place, table, kind)


FIGURE = Figure(
    paper="SDImpute",
    numbers=("4", *(f"S{number}" for number in range(10, 16))),
    title="Cell types of real data",
    claim=_CLAIM,
    caption=(
        f"The first two principal components of the log-normalised values, and scikit-learn's t-SNE of {COMPONENTS}. "
        "The paper shows the first for Camp and the second for the other data. The silhouette is that of the types "
        f"in the picture. Unlabelled data is coloured by {UNLABELLED_CLUSTERS} k-means clusters of the input."
    ),
    datasets=tuple(_PANELS),
    stand_ins=STAND_INS,
    quick=("sim-plates",),
    compute=compute,
    draw=draw,
    size=lambda table: (12, 1.2 + 3.8 * method_lines(table)),
)
