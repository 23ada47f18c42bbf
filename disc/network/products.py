"""Products with gradients laid out for speed. The large ones may round their operands to bfloat16.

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


def scale_rows(values: Tensor, factor: Tensor, offset: Tensor) -> Tensor:
    """`factor * values + offset`, for values (..., C) and a factor and an offset (..., 1)."""

    def row_sums(terms: Tensor) -> Tensor:
        # As a product, since XLA would merge plain sums into ones over several axes, which are slow on a CPU.
        ones = materialize(ops.ones((terms.shape[-1], 1), "float32"))
        return ops.reshape(matmul(ops.reshape(terms, (-1, terms.shape[-1])), ones), factor.shape)

    @ops.custom_gradient
    def scaled(values: Tensor, factor: Tensor, offset: Tensor) -> Tensor:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            return factor * upstream, row_sums(upstream * values), row_sums(upstream)

        return factor * values + offset, gradients

    return scaled(values, factor, offset)


def _rounded(left: Tensor, right: Tensor, dtype: str, flip_right: bool = False) -> Tensor:
    return matmul(ops.cast(left, dtype), ops.cast(right, dtype), flip_right=flip_right)


def _transposed(left: Tensor) -> Tensor:
    # XLA would fold the transposition into the product, for which a CPU has no fast or bfloat16 kernel.
    # Flattening makes it forget the transposed memory layout too.
    swapped = ops.swapaxes(left, -1, -2)
    return ops.reshape(materialize(ops.reshape(swapped, (-1,))), swapped.shape)
