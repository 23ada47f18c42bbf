"""Under the default variant, odd input gives a finite result and a line saying what was left unchanged."""

import anndata
import numpy as np
import pytest

import sdimpute
from sdimpute.logistic import fit_logistic


@pytest.fixture
def run(caplog):
    """Impute, check what must always hold, and return the result with what the user was told."""

    def impute(counts, **settings):
        data = anndata.AnnData(np.asarray(counts, float))
        with caplog.at_level("INFO", "sdimpute"):
            sdimpute.impute(data, **settings)
        result = data.layers["sdimpute"]
        assert np.isfinite(result).all() and (result >= counts).all()
        assert all(note in caplog.text for note in data.uns["sdimpute"]["notes"])
        return result, caplog.text

    return impute


@pytest.mark.parametrize("size", [1, 2])
def test_tiny_block(run, deep, size):
    result, log = run(deep.counts, labels=["tiny"] * size + list(deep.labels[size:]))
    np.testing.assert_array_equal(result[:size], deep.counts[:size])
    assert (result[size:] != deep.counts[size:]).any(axis=1).all()
    assert "Left block tiny unchanged: it has fewer than 3 cells" in log


def test_fewer_cells_than_k(run, deep):
    _, log = run(deep.counts[:4], k=9)
    assert "K is 4: there are too few different cells for 9" in log
    assert "Nothing was imputed" in log


def test_fewer_cells_than_neighbours(run, deep):
    result, _ = run(deep.counts[:8], k=1)
    assert (result != deep.counts[:8]).any()
    np.testing.assert_array_equal(result, run(deep.counts[:8], k=1, neighbors=7)[0])


def test_duplicate_cells_get_the_same_values(run, deep):
    counts = np.vstack([deep.counts, deep.counts[[0] * 16]])
    result, _ = run(counts, labels=[*deep.labels, *[0] * 16])
    assert (result[0] != counts[0]).any()
    np.testing.assert_allclose(result[60:], result[[0] * 16], rtol=1e-6)


@pytest.mark.parametrize("cells", [20, 1001])
def test_all_cells_alike(run, deep, cells):
    result, log = run(deep.counts[[0] * cells])
    np.testing.assert_array_equal(result, deep.counts[[0] * cells])
    assert "K is 1" in log


def test_empty_cells_stay_empty_and_affect_no_other(run, deep):
    result, log = run(np.insert(deep.counts, [5, 5], 0, axis=0), k=3)
    assert not result[5:7].any()
    np.testing.assert_array_equal(np.delete(result, [5, 6], axis=0), sdimpute.impute(deep.counts, k=3))
    assert "Left cells without any counts unchanged: 2, the first '5'" in log


def test_a_sample_of_empty_cells(run, deep):
    result, log = run(np.vstack([deep.counts, 0 * deep.counts[:3]]), k=3, batch_key=["a"] * 60 + ["b"] * 3)
    assert not result[60:].any()
    assert "Sample b: Left cells without any counts unchanged: 3" in log


def test_unlabelled_cells(run, deep):
    result, log = run(deep.counts, labels=[None, np.nan, *deep.labels[2:]])
    np.testing.assert_array_equal(result[:2], deep.counts[:2])
    assert "Left cells without a label unchanged: 2" in log


def test_constant_and_silent_genes_stay(run, deep):
    counts = np.column_stack([deep.counts, np.zeros(60), np.full(60, 3)])
    np.testing.assert_array_equal(run(counts, k=3)[0][:, -2:], counts[:, -2:])


@pytest.mark.parametrize(("counts", "which"), [(np.eye(12) * 5, "every"), (np.eye(12) + 1, "no")])
def test_regression_with_one_class(run, counts, which):
    result, log = run(counts, k=1)
    np.testing.assert_array_equal(result, counts)
    assert f"Left block 1 unchanged: {which} gene is 0 in over 50% of its cells" in log


def test_perfect_separation(run):
    rng = np.random.default_rng(0)
    # A gap so narrow that the intercept passes 709, where the R package's index would drop to 0.
    rare = np.eye(20)[:, :10] * np.linspace(1900, 1999, 10)
    counts = np.column_stack([rare, np.full((20, 10), 100) + np.eye(20)[:, 10:] * rng.integers(1, 50, 10)])
    result, log = run(counts, k=1)
    assert "separates its genes perfectly; values above 100 were left unchanged" in log
    assert result[:, :10].all()


def test_zeros_that_rise_with_expression(run):
    counts = np.column_stack([np.eye(12) * 500, np.eye(12) + 1])
    result, log = run(counts, k=1)
    np.testing.assert_array_equal(result, counts)
    assert "its zeros do not grow rarer with expression" in log


def test_tiny_values_are_not_zeros(run, deep):
    fpkm = np.where(deep.counts == 0, 1e-60, deep.counts * 1.1)
    result, log = run(fpkm, k=3)
    np.testing.assert_array_equal(result, fpkm)
    assert "no gene is 0" in log


def test_one_huge_gene_derails_only_the_undamped_regression():
    means = np.array([0.01, 0.01, 0.02, 0.12, 0.15, 0.19, 0.34, 0.49, 0.5, 8.92, 12.17, 135930])
    mostly_zero = means < 10
    for damped in (False, True):
        intercept, slope = fit_logistic(means, mostly_zero, damped=damped)
        assert np.array_equal(intercept + slope * means > 0, mostly_zero) == damped


def test_a_notes_level_does_not_depend_on_the_name_of_its_sample(caplog):
    counts = np.tile(np.arange(10.0), (8, 1))
    with caplog.at_level("INFO", "sdimpute"):
        sdimpute.impute(counts, k=2, batch_key=["Left lung"] * 6 + ["heart"] * 2)
    levels = {record.message: record.levelname for record in caplog.records}
    assert levels["Sample Left lung: K is 1: there are too few different cells for 2"] == "INFO"
    assert levels["Sample heart: Left block 1 unchanged: it has fewer than 3 cells"] == "WARNING"
