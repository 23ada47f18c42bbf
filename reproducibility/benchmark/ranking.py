"""From one benchmark's scores to a ranked table and a plain statement of what it shows."""

import pandas as pd

from reproducibility.benchmark.measures import DOWN_SAMPLING, MEASURES, NULL
from reproducibility.methods import OBSERVED

GENE_MEANS = "gene-means"
BASELINES = (OBSERVED, GENE_MEANS, "posterior")

_FALSE_SIGNAL = 0.01  # a rate that is this much above the input's is worth a warning


def by_method(scores: pd.DataFrame) -> pd.DataFrame:
    """Methods x metrics, from long rows; the best predictor of the held-out molecules comes first."""
    wide = scores.pivot(index="method", columns="metric", values="value").sort_values("held_out_deviance")
    rates = {metric: 4 for metric, measure in MEASURES.items() if measure.test == NULL}  # to be read as decimals
    return wide[[metric for metric in MEASURES if metric in wide]].round(rates)


def ranked_table(wide: pd.DataFrame) -> pd.DataFrame:
    shown = ["held_out_deviance", "false_positive_rate", "false_correlation_rate", "label_accuracy", "runtime_s"]
    table = wide[[metric for metric in shown if metric in wide]].rename(columns=lambda name: MEASURES[name].title)
    wins = _wins_over_input(wide)
    counted = wins.sum(axis=1).astype(str) + f" of {wins.shape[1]}"
    table.insert(1, "Wins over the input", counted.mask(wide.index == OBSERVED, ""))
    table.insert(0, "Method", wide.index)
    table.insert(0, "Rank", range(1, len(wide) + 1))
    return table


def findings(wide: pd.DataFrame) -> list[str]:
    deviance = wide["held_out_deviance"]
    bar = deviance[deviance.index.isin([OBSERVED, GENE_MEANS])].min()
    predictors = wide.index[deviance < bar]
    recoverers = wide.index[_wins_over_input(wide).all(axis=1)]
    lines = [
        f"Better than both the input and gene means at predicting held-out molecules: {_names(predictors)}.",
        f"Better than the input on every one of the DISC paper's scores: {_names(recoverers)}.",
    ]
    if "false_positive_rate" in wide:
        rates = wide[["false_positive_rate", "false_correlation_rate"]]
        inventors = wide.index[(rates > rates.loc[OBSERVED] + _FALSE_SIGNAL).any(axis=1)]
        lines.append(f"Adding false signal (a rate over {_FALSE_SIGNAL:g} above the input's): {_names(inventors)}.")
    if predictors.empty:
        lines.append("None of these methods helps here: use the counts as they are.")
    return lines


def _wins_over_input(wide: pd.DataFrame) -> pd.DataFrame:
    """Methods x the paper's scores that are defined for the input."""
    paper = [name for name in wide.loc[OBSERVED].dropna().index if MEASURES[name].test == DOWN_SAMPLING]
    signs = [1 if MEASURES[name].better == "higher" else -1 for name in paper]
    return (wide[paper] - wide.loc[OBSERVED, paper]) * signs > 0


def _names(methods: pd.Index) -> str:
    return ", ".join(methods) or "none"
