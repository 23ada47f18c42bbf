"""The few operations that `keras.ops` lacks, for TensorFlow and for JAX."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from disc.io import InputError

Tensor = Any
Tensors = dict[str, Tensor]
NAME = keras.backend.backend()

if NAME == "tensorflow":
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.python.xla import optimization_barrier  # it has no public name
    from tensorflow.python.framework.ops import gradient_registry  # nor has this

    from disc.network.programs import kept_between_runs
elif NAME == "jax":
    import jax
else:
    raise InputError(f"DISC runs on Keras's tensorflow or jax back end, not {NAME}: set KERAS_BACKEND=tensorflow")


def has_gpu() -> bool:
    return jax.default_backend() != "cpu" if NAME == "jax" else bool(tf.config.get_visible_devices("GPU"))


def as_tensor(variable: keras.Variable) -> Tensor:
    return variable.value if NAME == "jax" else tf.convert_to_tensor(variable.value)


def as_array(variable: keras.Variable) -> np.ndarray:
    """The present value, read-only. On a CPU this copies nothing, unless the variable changes while it is held."""
    return np.asarray(as_tensor(variable))


def matmul(left: Tensor, right: Tensor, *, flip_right: bool = False) -> Tensor:
    """Product over the last two axes, `right` transposed if flipped; summed in float32 whatever their type."""
    if NAME == "tensorflow":
        return tf.matmul(left, right, transpose_b=flip_right, output_type=tf.float32)
    right = ops.swapaxes(right, -1, -2) if flip_right else right
    # "highest" stops a GPU from rounding float32 operands.
    return jax.numpy.matmul(left, right, precision="highest", preferred_element_type="float32")


def materialize(tensor: Tensor) -> Tensor:
    """The same tensor, which XLA must compute once and store instead of folding it into what follows."""
    if NAME == "jax":
        return jax.lax.optimization_barrier(tensor)
    return tensor if tf.executing_eagerly() else optimization_barrier(tensor)[0]


def vjp(function: Callable[[Any], tuple[Any, Any]], inputs: Any) -> tuple[Any, Callable[[Any], Any], Any]:
    """Call `function`, which returns (outputs, extras).

    Returns the outputs, a function from their gradients to the inputs' gradients, and the extras.
    """
    if NAME == "jax":
        outputs, pull_back, extras = jax.vjp(function, inputs, has_aux=True)
        return outputs, lambda upstream: pull_back(upstream)[0], extras
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        outputs, extras = function(inputs)
    return outputs, lambda upstream: tape.gradient(outputs, inputs, upstream, "zero"), extras


def value_and_gradient(function: Callable[[Any], tuple[Any, Any]], inputs: Any) -> tuple[Any, Any, Any]:
    """For a function that returns (losses, extras): the losses, the gradient of their total, and the extras."""
    losses, pull_back, extras = vjp(function, inputs)
    return losses, pull_back(keras.tree.map_structure(ops.ones_like, losses)), extras


def compile_step(
    function: Callable[..., Any], updated: Sequence[keras.Variable], read: Sequence[keras.Variable] = ()
) -> Callable[..., Any]:
    """Compile with XLA a function that assigns to the variables `updated`, in place, and reads those in `read`."""
    if NAME == "tensorflow":
        if has_gpu():  # it would round float32 operands to 10 bits, and has no switch for one product alone
            tf.config.experimental.enable_tensor_float_32_execution(False)
        return _traced_once(function)

    def stateless(updated_values: list[Tensor], read_values: list[Tensor], *arguments: Any) -> Any:
        state = list(zip([*updated, *read], updated_values + read_values, strict=True))
        with keras.StatelessScope(state) as scope:
            result = function(*arguments)
        return result, [scope.get_current_value(variable) for variable in updated]

    compiled = jax.jit(stateless, donate_argnums=0)

    def stateful(*arguments: Any) -> Any:
        result, values = compiled([v.value for v in updated], [v.value for v in read], *arguments)
        for variable, value in zip(updated, values, strict=True):
            variable.assign(value)
        return result

    return stateful


def _traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """A second shape is an error, not a silent compilation; and TensorFlow does not warn of each new model."""
    traced: list[Callable[..., Any]] = []

    def call(*arguments: Any) -> Any:
        tensors = tf.nest.map_structure(tf.convert_to_tensor, arguments)
        if traced:
            return traced[0](*tensors)
        traced.append(graph := _trace(function, tensors))
        with kept_between_runs(repr((graph.name, [tensor.shape for tensor in graph.inputs]))):
            return graph(*tensors)

    return call


def _trace(function: Callable[..., Any], tensors: Sequence[Any]) -> Any:
    """TensorFlow registers each custom gradient for good, which would keep the graph and all its variables alive."""
    earlier = set(gradient_registry.list())
    try:
        return tf.function(function, jit_compile=True, autograph=False).get_concrete_function(*tensors)
    finally:
        for name in set(gradient_registry.list()) - earlier:
            if name.startswith("CustomGradient"):
                del gradient_registry._registry[name]
