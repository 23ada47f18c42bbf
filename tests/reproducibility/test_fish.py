import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

from reproducibility.datasets.dataset import Dataset
from reproducibility.engine.study import Study
from reproducibility.engine.table import SCORE, rows
from reproducibility.errors import NotRun
from reproducibility.figures import disc_3
from reproducibility.metrics.fish import FishReference, fasano_franceschini, gini


def literal_distance(first, second):
    def shares(sample, u, v):
        left, low = sample[:, 0] <= u, sample[:, 1] <= v
        return np.array([part.mean() for part in (left & low, left & ~low, ~left & low, ~left & ~low)])

    def one_way(own, other):
        gaps = np.array([shares(own, u, v) - shares(other, u, v) for u, v in own])
        gaps[:, 0] -= 1 / len(own)
        return max(-gaps.min(), gaps.max() + 1 / len(own))

    first, second = np.round(first), np.round(second)
    return (one_way(first, second) + one_way(second, first)) / 2


@pytest.mark.parametrize(("scale", "sizes"), [(0.3, (40, 25)), (3, (7, 60)), (1e6, (30, 30)), (0, (1, 3))])
def test_the_distance_equals_a_literal_loop(scale, sizes):
    random = np.random.default_rng(0)
    for _ in range(5):
        first, second = (random.gamma(2, scale, (size, 2)) * random.uniform(0.5, 2, 2) for size in sizes)
        assert fasano_franceschini(first, second) == pytest.approx(literal_distance(first, second))


def test_gini_is_the_relative_mean_difference_without_missing_values():
    values = np.random.default_rng(0).poisson(0.8, 50).astype(float)
    assert gini(np.r_[np.nan, values]) == pytest.approx(np.abs(values - values[:, None]).mean() / (2 * values.mean()))
    assert gini(np.array([0, 0, 0, 7.0])) == 0.75
    assert gini(np.zeros(3)) == 0


@pytest.fixture
def reference():
    return FishReference(pd.DataFrame({"a": [1, 2, 6, 3], "b": [2, 4, np.nan, np.nan], "c": [np.nan, np.nan, 0, 8]}))


def test_only_genes_measured_together_are_pairs(reference):
    assert reference.pairs == {"b-a": ["b", "a"], "c-a": ["c", "a"]}


def test_scores_of_a_worked_example(reference):
    values = pd.DataFrame({"a": [0.0, 2], "b": [1.0, 0], "c": [0.0, 0]})
    np.testing.assert_allclose(reference.rescaled(values), [[0, 6, 0], [6, 0, 0]])
    assert reference.gini_error(values) == pytest.approx(np.sqrt(((1 / 6) ** 2 + (1 / 3) ** 2 + 0.5**2) / 3))
    # Only a and b are left, with a correlation of 1 in FISH and -1 here.
    assert reference.correlation_distance(values) == pytest.approx(1)
    expected = literal_distance(np.array([[2, 1], [4, 2]]), np.array([[6, 0], [0, 6]]))
    assert reference.pair_distances(values)["b-a"] == pytest.approx(expected)


def test_the_figure_scores_selected_genes_under_their_published_names(tmp_path):
    genes = ["WNT5A", "RARE", "SOX10", "EGFR"]
    counts = np.random.default_rng(0).poisson([1, 0, 3, 6], (80, 4)).astype(np.float32)
    cells = AnnData(sparse.csr_matrix(counts), var=pd.DataFrame(index=genes))
    fish = pd.DataFrame(counts, columns=genes)[["EGFR", "SOX10", "RARE", "WNT5A"]].assign(RARE=range(80))
    study = Study(tmp_path, ["observed"])
    table = rows(disc_3.compute(study, Dataset("MELANOMA", cells, fish=fish)).frame("MELANOMA"), kind=SCORE)
    scores = dict(zip(table["metric"], table["value"], strict=True))
    assert (scores["shared_genes"], scores["gene_pairs"], scores["cells[WNT5A-SOX10]"]) == (3, 3, 80)
    assert [scores["gini_RMSE"], scores["CMD_vs_FISH"]] == pytest.approx([0, 0], abs=1e-6)
    assert scores["FF[SOX10-EGFR]"] == pytest.approx(1 / 80)
    with pytest.raises(NotRun, match="two selected genes"):
        disc_3.compute(study, Dataset("MELANOMA", cells, fish=fish[["EGFR", "RARE"]]))
