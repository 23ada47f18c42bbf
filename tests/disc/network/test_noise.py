import keras
import numpy as np
import pytest

from disc.network.noise import draw_noise
from disc.settings import resolve_settings


@pytest.mark.parametrize("keep", [0.5, 0.8, 1.0])
def test_noise_has_the_right_rates_and_is_fresh_at_each_use(keep):
    settings, seed = resolve_settings({"dropout_rate": keep}), keras.random.SeedGenerator(0)
    first, second = ([np.asarray(part) for part in draw_noise(settings, 300, 128, seed)] for _ in range(2))
    scales = np.array([*first[:2], *second[:2]])
    assert (scales.min(), scales.max()) == pytest.approx((0.9, 1.1), abs=0.005)
    assert np.abs(np.corrcoef(scales) - np.eye(4)).max() < 0.3
    masks = np.concatenate([*first[2:], *second[2:]]).reshape(8, -1)
    np.testing.assert_allclose(masks.mean(axis=1), keep, atol=0.01)
    np.testing.assert_allclose((masks[:, None] & masks).mean(axis=2)[np.triu_indices(8, 1)], keep**2, atol=0.01)
