"""DCA's defaults. It refuses all but whole numbers, so values such as FPKM are rounded."""

import numpy as np
from anndata import AnnData
from dca.api import dca

EPOCHS = 300  # it stops sooner, once the loss on held-out cells no longer falls


def impute(counts: np.ndarray, seed: int, most_epochs: int = EPOCHS) -> np.ndarray:
    data = AnnData(np.rint(counts))
    dca(data, epochs=min(EPOCHS, most_epochs), random_state=seed, verbose=True)
    return data.X
