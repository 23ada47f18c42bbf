"""DeepImpute's defaults: it chooses the genes to impute, trains on all cells, and replaces only zeros."""

import numpy as np
import pandas as pd
from deepimpute.multinet import MultiNet

EPOCHS = 500  # it stops sooner, once the loss on held-out cells no longer falls
GENES_PER_NETWORK = 512  # each network predicts so many genes from the others


def impute(counts: np.ndarray, seed: int, most_epochs: int = EPOCHS) -> np.ndarray:
    if counts.shape[1] <= GENES_PER_NETWORK:
        raise ValueError(f"DeepImpute needs more than {GENES_PER_NETWORK} genes, and was given {counts.shape[1]}")
    table = pd.DataFrame(counts)
    model = MultiNet(max_epochs=min(EPOCHS, most_epochs), seed=seed)
    model.fit(table, NN_lim="auto", cell_subset=1)
    return model.predict(table).loc[table.index, table.columns].to_numpy()
