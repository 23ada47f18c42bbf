"""The random part of a training step."""

import math
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from disc.network.backend import Tensor, materialize
from disc.settings import Settings


class Noise(NamedTuple):
    input_scale: Tensor  # r, (N,)
    target_scale: Tensor  # r', (N,)
    keep_predictor: Tensor  # (T - 1, M, N): which predictions the noisy path's next step sees
    keep_reconstructor: Tensor  # the same for the reconstructor


def draw_noise(settings: Settings, n_genes: int, n_cells: int, seed: keras.random.SeedGenerator) -> Noise:
    scales = 1 + settings.noise_intensity * keras.random.uniform((2, n_cells), -1, 1, "float32", seed=seed)
    shape = (2, settings.repeat - 1, n_genes, n_cells)
    if settings.dropout_rate == 0.5:
        keep = _coin_flips(shape, seed)
    else:
        keep = keras.random.uniform(shape, dtype="float32", seed=seed) < settings.dropout_rate
    return Noise(scales[0], scales[1], keep[0], keep[1])


def _coin_flips(shape: tuple[int, ...], seed: keras.random.SeedGenerator) -> Tensor:
    """Uses every bit of each random word: on a CPU, a word for each entry would take a sixth of the step."""
    size, bits = math.prod(shape), 30
    words = materialize(keras.random.randint((size // bits + 1,), 0, 1 << bits, "int32", seed=seed))
    flips = ops.bitwise_and(words, (1 << np.arange(bits, dtype="int32"))[:, None]) > 0
    return ops.reshape(ops.reshape(flips, (-1,))[:size], shape)
