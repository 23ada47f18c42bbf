"""The compiled training step and the compiled inference step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from disc.network.backend import Tensor, Tensors, as_array, compile_step
from disc.network.gradients import evaluate
from disc.network.noise import Noise, draw_noise

CLIP_NORM = 5.0

Batch = Mapping[str, Tensor]


class Learner:
    """A network with its optimiser."""

    def __init__(self, network: keras.Model) -> None:
        self.network = network
        self.settings = network.get_layer("predictor").settings
        self.optimizer = keras.optimizers.Adam(self.settings.learning_rate, epsilon=1e-8)
        self.optimizer.build(network.trainable_weights)
        self.seeds = keras.random.SeedGenerator(self.settings.seed)
        self.weights = {weight.name: weight for weight in network.trainable_weights}
        # Named here, so that checkpoints do not depend on Keras's names. Its own files rely on this order.
        steps, self._rate, *moments = self.optimizer.variables
        names = (f"{moment}/{name}" for name in self.weights for moment in ("momentum", "velocity"))
        self.state = self.weights | {"steps": steps, "noise": self.seeds.state} | dict(zip(names, moments, strict=True))
        self._workspace: list[keras.Variable] = []
        self._step: Callable[..., Tensors] | None = None

    def compile(self, function: Callable[..., Tensors]) -> Callable[..., Tensors]:
        updated = [*self.state.values(), *self._workspace]
        return compile_step(function, updated, [*self.network.non_trainable_weights, self._rate])

    def step(self, batch: Batch) -> dict[str, float]:
        """Train on a batch, and return its losses."""
        if self._step is None:
            kernel = self.weights["kernel_0"].shape
            shapes = [kernel, *[(*kernel[:2], len(batch["share"]))] * self.settings.repeat]
            self._workspace = [keras.Variable("zeros", shape, "float32", trainable=False) for shape in shapes]
            self._step = self.compile(self._noisy_update)
        return {name: float(loss) for name, loss in self._step(batch).items()}

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: as_array(weight) for name, weight in self.weights.items()}

    def update(self, batch: Batch, noise: Noise) -> Tensors:
        """One step of clipping and Adam; the compressor's gradient is neither clipped nor counted in the norm."""
        result = evaluate(self.network, batch, noise)
        # Nothing reads these. Left in variables, the largest tensors keep their memory between steps, where XLA would
        # have the system clear new pages for them each time.
        for variable, tensor in zip(self._workspace, [result.gradients["kernel_0"], *result.projections], strict=False):
            variable.assign(tensor)
        clip = CLIP_NORM / ops.maximum(result.gradient_norm, CLIP_NORM)
        gradients = {name: clip * gradient for name, gradient in result.gradients.items()}
        losses = result.losses | {"gradient_norm": result.gradient_norm}
        if self.settings.schedule == "paper":
            gradients |= result.compressor_gradients
        else:  # `disc.train.features` fits the compressor afterwards, so the compiler can drop all its work
            gradients |= {name: ops.zeros_like(gradient) for name, gradient in result.compressor_gradients.items()}
            del losses["compressor"]
        weights = self.network.trainable_weights
        self.optimizer.apply([gradients[weight.name] for weight in weights], weights)
        return losses

    def _noisy_update(self, batch: Batch) -> Tensors:
        n_cells, n_genes = batch["values"].shape
        return self.update(batch, draw_noise(self.settings, n_genes, n_cells, self.seeds))


def compile_inference(
    network: keras.Model, outputs: Sequence[str] = ("imputed", "embedding")
) -> Callable[[Batch], Any]:
    """A function from a batch to a tuple of these outputs of the network, as arrays."""

    def infer(inputs: Tensors) -> list[Tensor]:
        results = network(inputs, training=False)
        return [results[name] for name in outputs]

    compiled = compile_step(infer, [], network.weights)
    return lambda batch: tuple(map(np.asarray, compiled({name: batch[name] for name in ("values", "depth")})))
