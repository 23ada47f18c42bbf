"""scScope on cells with equal totals, with the DISC paper's 50 latent units and 100 epochs. Only zeros change."""

import numpy as np
import scscope
import tensorflow as tf

EPOCHS, LATENT_UNITS = 100, 50


def impute(counts: np.ndarray, seed: int, by_gene_totals: bool = False, most_epochs: int = EPOCHS) -> np.ndarray:
    """Each cell gets its own total back, where the DISC authors' script scales back `by_gene_totals`."""
    _seed_new_graphs(seed)
    totals = counts.sum(axis=1, keepdims=True)
    equalised = counts / totals * np.median(totals)
    model = scscope.train(equalised, LATENT_UNITS, max_epoch=min(EPOCHS, most_epochs))
    _, values, _ = scscope.predict(equalised, model)
    sizes = (counts.sum(axis=0) if by_gene_totals else totals) / np.median(totals)
    return np.where(counts > 0, counts, values * sizes)


def _seed_new_graphs(seed: int) -> None:
    """scScope takes no seed, and makes a graph of its own."""

    class SeededGraph(tf.Graph):
        def __init__(self) -> None:
            super().__init__()
            self.seed = seed

    tf.Graph = SeededGraph
