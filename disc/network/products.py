"""The large matrix products, which may round their operands to bfloat16.

`known` is a product's value, where the forward pass has kept it and only its gradients are still needed.
"""

from keras import ops

from disc.network.backend import Tensor, materialize, matmul


def project(kernel: Tensor, latents: Tensor, dtype: str, known: Tensor | None = None) -> Tensor:
    """Kernel (..., R, S) times latents (..., C, S) -> (..., R, C)."""

    @ops.custom_gradient
    def product(kernel: Tensor, latents: Tensor) -> Tensor:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            return _rounded(upstream, latents, dtype), _rounded(_transposed(upstream), kernel, dtype)

        return _rounded(kernel, latents, dtype, flip_right=True) if known is None else known, gradients

    return product(kernel, latents)


def encode(kernel: Tensor, values: Tensor, dtype: str, known: Tensor | None = None) -> Tensor:
    """Kernel (M, S) and values (M, C) -> the latent vectors before their tanh, (C, S)."""

    @ops.custom_gradient
    def product(kernel: Tensor, values: Tensor) -> Tensor:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            return _rounded(values, upstream, dtype), _rounded(kernel, upstream, dtype, flip_right=True)

        return _rounded(_transposed(values), kernel, dtype) if known is None else known, gradients

    return product(kernel, values)


def _rounded(left: Tensor, right: Tensor, dtype: str, flip_right: bool = False) -> Tensor:
    return matmul(ops.cast(left, dtype), ops.cast(right, dtype), flip_right=flip_right)


def _transposed(left: Tensor) -> Tensor:
    # XLA would fold the transposition into the product, for which a CPU has no fast or bfloat16 kernel.
    # Flattening makes it forget the transposed memory layout too.
    swapped = ops.swapaxes(left, -1, -2)
    return ops.reshape(materialize(ops.reshape(swapped, (-1,))), swapped.shape)
