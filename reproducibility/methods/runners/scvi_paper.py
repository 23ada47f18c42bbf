"""scVI's defaults, for the DISC paper's 250 epochs at a rate of 0.001."""

import numpy as np
import torch
from scvi.dataset import GeneExpressionDataset
from scvi.inference import UnsupervisedTrainer
from scvi.models import VAE

EPOCHS, LEARNING_RATE = 250, 1e-3


def impute(counts: np.ndarray, seed: int, corrupted: bool = False, most_epochs: int = EPOCHS) -> np.ndarray:
    """The DISC authors' script trains on counts that are `corrupted`, a step meant for scVI's own benchmark."""
    torch.manual_seed(seed)
    data = GeneExpressionDataset(*GeneExpressionDataset.get_attributes_from_matrix(counts))
    trainer = UnsupervisedTrainer(VAE(data.nb_genes, n_batch=data.n_batches), data)
    if corrupted:
        trainer.corrupt_posteriors()
    trainer.train(n_epochs=min(EPOCHS, most_epochs), lr=LEARNING_RATE)
    if corrupted:
        trainer.uncorrupt_posteriors()
    return trainer.create_posterior(indices=np.arange(len(data))).sequential().imputation()
