import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats

from reproducibility.analyses.bulk import bulk_degs, bulk_profiles, types_with_bulk
from reproducibility.analyses.hurdle import hurdle
from reproducibility.analyses.variance_prior import variance_prior
from reproducibility.analyses.voom import voom_test
from reproducibility.datasets.dataset import Dataset
from reproducibility.engine.study import Study
from reproducibility.engine.table import SCORE, rows
from reproducibility.errors import NotRun
from reproducibility.figures import disc_6, disc_s8
from reproducibility.metrics import degs


def annotated(values, types, genes=None):
    genes = genes or [f"g{number}" for number in range(values.shape[1])]
    obs = pd.DataFrame({"cell_type": pd.Categorical(types)}, index=[f"c{number}" for number in range(len(types))])
    return AnnData(values, obs, pd.DataFrame(index=genes))


def bulk_counts():
    """Five samples of unequal depth, from the generator whose stream NumPy never changes."""
    random = np.random.RandomState(0)
    means = random.lognormal(4, 1.5, 300) * np.array([[1], [2], [0.5], [1], [3]])
    means[:2, :3] *= 6
    shapes = random.lognormal(3, 1, 300)
    return random.poisson(means * random.gamma(shapes, 1 / shapes, means.shape))


def test_voom_agrees_with_limma():
    # Recorded from limma 3.54.1: eBayes(lmFit(voom(counts, design), design)), the first six genes.
    counts = bulk_counts()
    change, p = voom_test(counts[:2], counts[2:])
    np.testing.assert_allclose(
        change[:6], [2.283321, 2.341205, 1.668248, -0.1571632, -0.4030854, -0.1988779], rtol=1e-5
    )
    np.testing.assert_allclose(p[:6], [0.00120052, 3.70316e-05, 0.000723114, 0.603514, 0.0683542, 0.638316], rtol=1e-4)


def test_the_prior_of_simulated_variances_is_recovered():
    random = np.random.default_rng(0)
    degrees = random.integers(2, 12, 20_000)
    assert variance_prior(0.3 * random.f(degrees, 6), degrees) == pytest.approx((0.3, 6), rel=0.05)
    assert variance_prior(np.full(10, 0.3), 4) == pytest.approx((0.3, 1e6))


def test_bulk_degs_need_a_large_change_and_are_never_mitochondrial():
    random = np.random.default_rng(0)
    means = np.tile(random.lognormal(5, 1, 200), (6, 1))
    means[:, :5] = [2000, 2000, 2000, 2000, 0]
    means[:2, :4] *= [4, 0.25, 2, 8]
    genes = ["up", "down", "slight", "MT-CO1", "absent", *(f"g{number}" for number in range(195))]
    bulk = annotated(random.poisson(means).astype(float), list("aabbcc"), genes)
    assert list(bulk_degs(bulk, "a", "b")) == ["up", "down"]
    assert bulk_degs(bulk, "b", "c").empty


def test_bulk_profiles_take_fpkm_then_lengths_then_counts_per_million():
    bulk = annotated(np.array([[1.0, 3], [6, 2], [5, 5]]), list("aab"))
    np.testing.assert_allclose(bulk_profiles(bulk).loc["a"], np.log1p([250_000, 750_000]).mean())
    bulk.var["length"] = [500, 2000]
    np.testing.assert_allclose(bulk_profiles(bulk).loc["b"], np.log1p([1e6, 250_000]))
    bulk.layers["fpkm"] = bulk.X
    np.testing.assert_allclose(bulk_profiles(bulk).loc["b"], np.log(6))


def test_the_hurdle_test_adds_the_likelihood_ratios_of_statsmodels():
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.regression.linear_model import OLS

    random, group = np.random.default_rng(0), np.repeat([0, 1], [40, 55])
    levels = random.normal(3 + np.outer(group, np.linspace(0, 0.7, 6)), 0.5)
    logged = levels * (random.random(levels.shape) < 0.4 + 0.2 * group[:, None])
    design, expected = np.c_[np.ones(len(group)), group], []
    for values in logged.T:
        seen = values > 0
        full, null = (OLS(values[seen], design[seen, :columns]).fit() for columns in (2, 1))
        expected.append(stats.chi2.sf(Logit(seen, design).fit(disp=0).llr + full.compare_lr_test(null)[0], 2))
    np.testing.assert_allclose(hurdle(logged[:40], logged[40:], shrink=False), expected, rtol=1e-5)


def test_the_hurdle_test_drops_a_part_that_cannot_differ():
    # Never seen; constant; seen in one group only; always seen.
    first, second = np.array([[0, 2, 1, 1], [0, 2, 2, 2.0]]), np.array([[0, 2, 0, 3], [0, 2, 0, 4.0]])
    expected = [1, 1, stats.chi2.sf(8 * np.log(2), 1), stats.chi2.sf(4 * np.log(5), 1)]
    np.testing.assert_allclose(hurdle(first, second, shrink=False), expected)


def test_shrinking_keeps_small_groups_from_giving_false_degs():
    random = np.random.default_rng(0)
    logged = random.normal(3, random.uniform(0.2, 0.6, 5000), (20, 5000)) * (random.random((20, 5000)) < 0.25)
    plain, shrunk = ((hurdle(logged[:10], logged[10:], shrink) <= 0.01).mean() for shrink in (False, True))
    assert shrunk < 0.02 < plain


def test_genes_are_ranked_by_p_then_by_falling_change():
    first, second = np.zeros((20, 4)), np.zeros((20, 4))
    first[:, 1], second[:, 0], first[:2, 2], first[0, 3] = 2, 2, 9, 9
    genes = degs.ranked_genes(first, second, lambda a, b: np.array([0, 0, 0.02, 0.001]))
    assert list(genes.index) == [1, 0, 3, 2]
    assert list(genes["detected"]) == [True, True, False, True]
    assert degs.count_false_degs(genes) == 2


def test_the_overlap_averages_the_shares_of_growing_tops():
    is_true = np.arange(2000) < 10
    assert degs.overlap(is_true) == pytest.approx(np.mean(1 / np.arange(1, 101)))
    assert degs.overlap(is_true[:25], steps=4) == pytest.approx((1 + 0.5 + 0.4 + 0.4) / 4)
    assert np.isnan(degs.overlap(is_true[:0]))


def test_intervals_are_deciles_of_the_absolute_change_among_genes_seen():
    first, second = np.zeros((1, 21)), np.zeros((1, 21))
    first[0, ::2], second[0, 1::2] = np.arange(0, 21, 2), np.arange(1, 21, 2)
    intervals = degs.fold_change_intervals(first, second)
    assert list(intervals) == [0, *np.repeat(range(10, 0, -1), 2)]
    assert degs.interval_overlaps(np.arange(21) >= 18, intervals) == [1, 0.5, *[0] * 8]


def test_null_groups_are_disjoint_repeatable_and_as_many_as_the_line_allows():
    cells = np.arange(1000, 1110)
    groups = degs.null_groups(cells)
    assert [(len(a), len(b)) for a, b in groups] == [(10, 10), (10, 50), (10, 100), (50, 50)]
    for (a, b), (again, _) in zip(groups, degs.null_groups(cells), strict=True):
        assert len(np.intersect1d(np.r_[a, b], cells)) == len(a) + len(b)
        np.testing.assert_array_equal(a, again)
    assert len(degs.null_groups(np.arange(1000))) == 10


@pytest.fixture
def two_lines():
    """Twenty of 400 genes differ. Bulk lists the genes backwards, and lacks the last."""
    random, types = np.random.default_rng(0), np.repeat(["Jurkat", "293T"], [70, 60])
    means = np.tile(random.lognormal(1, 0.5, 400), (2, 1))
    means[0, :10] *= 8
    means[1, 10:20] *= 8
    cells = annotated(sparse.csr_matrix(random.poisson(np.repeat(means, [70, 60], axis=0)).astype(np.float32)), types)
    bulk = annotated(random.poisson(300 * means[[0, 0, 1, 1]]).astype(float), ["Jurkat"] * 2 + ["293T"] * 2)
    return Dataset("JURKAT_293T", cells, bulk=bulk[:, 398::-1].copy())


def scores_of(figure, study, dataset):
    table = rows(figure.compute(study, dataset).frame(dataset.name), kind=SCORE)
    return table.set_index(["panel", "metric"])["value"]


def test_figure_6_puts_the_planted_genes_first_and_names_what_it_left_out(two_lines, tmp_path):
    scores = scores_of(disc_6, study := Study(tmp_path, ["observed"]), two_lines)
    best = np.mean(20 / np.clip(10 * np.arange(1, 101), 20, 400))
    assert [scores["6a", "DEG_overlap_MAST"], scores["S9", "DEG_overlap_wilcoxon"]] == pytest.approx([best, best])
    assert scores["6a", "null_size_pairs[293T]"] == 2
    assert list(study.left_out) == ["the null test at 8 of its 10 pairs of sizes"]


def test_figure_s8_matches_genes_and_lines_by_name(two_lines, tmp_path):
    scores = scores_of(disc_s8, Study(tmp_path, ["observed"]), two_lines)
    counts, bulk = two_lines.cells.X.toarray(), two_lines.bulk.X[:, ::-1]
    logged = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))[:, :399]
    bulk = np.log1p(1e6 * bulk / bulk.sum(axis=1, keepdims=True))
    alone = stats.spearmanr(logged[70:].mean(axis=0), bulk[2:].mean(axis=0))
    joint = stats.spearmanr(logged[70:].mean(0) - logged[:70].mean(0), bulk[2:].mean(0) - bulk[:2].mean(0))
    assert scores["S8A", "spearman_vs_bulk[293T]"] == pytest.approx(alone.statistic, abs=1e-4)
    assert scores["S8B", "spearman_of_difference_vs_bulk"] == pytest.approx(joint.statistic, abs=1e-4)


def test_one_line_with_bulk_is_not_enough(two_lines):
    assert types_with_bulk(two_lines) == ["Jurkat", "293T"]
    with pytest.raises(NotRun, match="two cell types"):
        types_with_bulk(Dataset("one", two_lines.cells, bulk=two_lines.bulk[:2]))
