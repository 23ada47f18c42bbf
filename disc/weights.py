"""Names and shapes of the network's weights, as plain arrays."""

from itertools import pairwise

import numpy as np

from disc.settings import Settings

Shapes = dict[str, tuple[int, ...]]
Arrays = dict[str, np.ndarray]


def gene_shapes(settings: Settings, n_genes: int) -> Shapes:
    """Each gene's own weights. A kernel is (genes, outputs, inputs) and a bias (genes, outputs, 1)."""
    first, last = settings.units[0], settings.units[-1]
    hidden = pairwise((settings.dimension_number, *settings.units))
    layers = {str(layer): sizes for layer, sizes in enumerate(hidden)} | {
        "head_1": (last, 1),
        "head_2": (last, 1),
    }
    shapes: Shapes = {
        "phi": (1, 1),
        "bias_decoder": (1, 1),
        "kernel_gate": (1, last),
        "kernel_attention": (1, first),
    }
    for layer, (inputs, outputs) in layers.items():
        shapes |= {f"kernel_{layer}": (outputs, inputs), f"bias_{layer}": (outputs, 1)}
    return {name: (n_genes, *shape) for name, shape in shapes.items()}


def encoder_shapes(settings: Settings, n_genes: int) -> Shapes:
    return {"kernel_encoder": (n_genes, settings.dimension_number)}


def compressor_shapes(settings: Settings) -> Shapes:
    inputs, outputs = (settings.repeat + 1) * settings.dimension_number, settings.compress_dimension
    return {"kernel_compressor": (inputs, outputs), "bias_compressor": (outputs,), "bias_expander": (inputs,)}


def weight_shapes(settings: Settings, n_genes: int) -> Shapes:
    return encoder_shapes(settings, n_genes) | gene_shapes(settings, n_genes) | compressor_shapes(settings)
