import numpy as np
import pytest
from scipy.special import expit
from threadpoolctl import threadpool_limits

from disc.io import open_counts
from disc.model.planning import plan_training
from disc.network.hardware import tune
from disc.settings import Request
from disc.train.loop import new_learner
from disc.train.starting_weights import principal_axes, starting_weights


def start(data, pretrained=None, **given):
    with open_counts(data) as counts:
        plan = plan_training(counts, Request(given), pretrained)
        return plan, starting_weights(counts, plan), plan.scaler(counts.rows(0, data.n_obs)).values.toarray()


def test_the_paper_schedule_has_the_originals_start_and_precision(data):
    plan, weights, _ = start(data, schedule="paper")
    for name, values in weights.items():
        limit = 0.025 if name in ("kernel_encoder", "kernel_0", "kernel_compressor") else 0.25
        limit *= name.startswith("kernel")
        assert (values.min(), values.max()) == pytest.approx((-limit, limit), rel=0.05), name
    assert tune(plan.settings, 5000).training_dtype == "float32"


def test_auto_starts_at_the_gene_means_and_the_principal_axes(data):
    _, weights, values = start(data, dimension_number=5)
    for name in ("bias_decoder", "bias_head_1", "bias_head_2"):
        np.testing.assert_allclose(expit(2 * weights[name].ravel()), values.mean(axis=0), rtol=1e-4)
    axes = np.linalg.svd(values - values.mean(axis=0))[2][:5]
    np.testing.assert_allclose(weights["kernel_encoder"] @ weights["kernel_encoder"].T, 4 * axes.T @ axes, atol=1e-3)


@pytest.mark.parametrize(("cells", "genes", "found"), [(50, 20, 10), (20, 50, 10), (6, 50, 5), (50, 3, 3), (1, 5, 0)])
def test_principal_axes_of_any_shape(cells, genes, found):
    values = np.random.default_rng(0).random((cells, genes), np.float32)
    values -= values.mean(axis=0)
    axes, expected = principal_axes(values, 10), np.linalg.svd(values)[2][:found]
    np.testing.assert_allclose(axes @ axes.T, expected.T @ expected, atol=1e-3)


def test_a_pretrained_model_gives_its_weights_by_gene_name(make_data, fitted):
    model, other = fitted._model, make_data(seed=1)[:, ::-1][:, :30].copy()
    other.var_names = ["new", *other.var_names[1:]]
    plan, weights, _ = start(other, model)
    rows = {model.input_genes[column]: row for row, column in enumerate(model.columns)}
    for row, name in enumerate(other.var_names[plan.scaler.columns]):
        same = [np.array_equal(weights["kernel_0"][row], theirs) for theirs in model.weights["kernel_0"]]
        assert np.flatnonzero(same).tolist() == ([rows[name]] if name in rows else [])
    np.testing.assert_equal(weights["kernel_compressor"], model.weights["kernel_compressor"])


def test_the_start_does_not_depend_on_the_number_of_threads(make_data):
    starts = []
    with open_counts(make_data(cells=500, genes=600)) as counts:
        plan = plan_training(counts, Request({"dimension_number": 64, "depth": "1_1"}))
        for threads in (1, 4):
            with threadpool_limits(threads):
                starts.append(new_learner(counts, plan).arrays())
    np.testing.assert_equal(*starts)
