import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from reproducibility.metrics.true_zeros import separation, zero_histograms


def test_the_separation_of_zeros_is_the_area_under_the_roc_curve():
    random = np.random.default_rng(0)
    rates = random.gamma(1, 1, (200, 50))
    full = random.poisson(rates)
    observed = random.binomial(full, 0.5)
    imputed, chosen = np.where(rates < 0.3, 0, rates), np.arange(50) < 20
    scaled = imputed / imputed.sum(axis=1, keepdims=True)
    for histograms, genes in zip(zero_histograms(full, observed, imputed, chosen), (True, chosen), strict=True):
        zeros = (observed == 0) & genes
        assert histograms.sum() == zeros.sum()
        assert separation(*histograms) == pytest.approx(roc_auc_score(full[zeros] > 0, scaled[zeros]), abs=1e-3)
