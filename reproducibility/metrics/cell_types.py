"""Assigned cell types against true labels. Both are (cells,) of text; a missing label leaves its cell out."""

import numpy as np
import pandas as pd


def agreement(assigned: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """ACC and ARI. The ARI is between types, so "unknown" and "mix" are classes and clusters are not.

    Where some cells have no label, `ACC_all_cells` counts those as wrong.
    """
    from sklearn.metrics import adjusted_rand_score

    known = pd.notna(labels)
    right = assigned[known] == labels[known]
    codes = (pd.factorize(names[known])[0] for names in (labels, assigned))
    scores = {"ACC": right.mean(), "ARI": adjusted_rand_score(*codes)}
    return scores if known.all() else scores | {"ACC_all_cells": right.sum() / len(labels)}


def type_overlaps(assigned: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """`jaccard`, `recall` and `F1` of each true type's cells and the cells given that type, largest type first."""
    known = pd.notna(labels)
    true, given = pd.Series(labels[known]), pd.Series(assigned[known])
    sizes = true.value_counts()
    both, claimed = (names.value_counts().reindex(sizes.index, fill_value=0) for names in (true[true == given], given))
    return pd.DataFrame(
        {"jaccard": both / (sizes + claimed - both), "recall": both / sizes, "F1": 2 * both / (sizes + claimed)}
    )


def paired_p(higher: np.ndarray, lower: np.ndarray) -> float:
    """The one-sided paired t test; NaN without two pairs whose differences vary."""
    from scipy.stats import ttest_rel

    if len(higher) < 2 or np.ptp(higher - lower) < 1e-12:
        return np.nan
    return ttest_rel(higher, lower, alternative="greater").pvalue
