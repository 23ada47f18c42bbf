"""scVI as the DISC paper set it up: 250 epochs at a rate of 0.001."""

import logging
import math
import warnings

import numpy as np
import scvi
from anndata import AnnData
from scipy import sparse

EPOCHS, LEARNING_RATE = 250, 1e-3


def impute(counts: sparse.csr_matrix, seed: int, training_cells: int | None = None) -> np.ndarray:
    logging.disable(logging.INFO)  # Lightning's banners and tips; this process runs nothing else
    warnings.filterwarnings("ignore", module="lightning")
    scvi.settings.seed = seed
    filled = counts.getnnz(axis=1) > 0  # the model takes the logarithm of each cell's total
    data = AnnData(counts[filled].astype(np.float32))
    scvi.model.SCVI.setup_anndata(data)
    model = scvi.model.SCVI(data)
    epochs = min(EPOCHS, math.ceil(training_cells / data.n_obs)) if training_cells else EPOCHS
    model.train(epochs, train_size=1.0, plan_kwargs={"lr": LEARNING_RATE}, enable_progress_bar=False)
    values = np.zeros(counts.shape, np.float32)
    values[filled] = model.get_normalized_expression(library_size="latent", return_numpy=True)
    return values
