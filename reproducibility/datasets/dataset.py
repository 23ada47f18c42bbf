"""A data set after its preprocessing."""

from dataclasses import dataclass, field

import pandas as pd
from anndata import AnnData


@dataclass(frozen=True)
class Dataset:
    """A data set after its preprocessing: ``cells`` as an AnnData, and ``bulk`` and ``fish`` where it has them.

    ``note`` says how it differs from the paper's data, and ``checksums`` has the SHA-256 of each file that was read.
    """

    name: str
    # Cells x genes, CSR, on a linear scale, with unique names. `obs["cell_type"]` is categorical, and missing for
    # unlabelled cells; it is ordered where the types follow each other in time.
    cells: AnnData
    min_cells: int = 10  # of DISC's gene selection
    # Samples x genes, dense, with `obs["cell_type"]`. `X` holds counts where there are any, else FPKM;
    # `layers["fpkm"]` and `var["length"]` are there where the source has them.
    bulk: AnnData | None = None
    fish: pd.DataFrame | None = None  # cells x genes; NaN where a gene was not measured
    note: str = ""  # how this differs from the paper's data, for the caption
    differs: str = ""  # the same in a few words, such as "26 genes only"; empty for the whole data
    cannot_impute: str = ""  # the reason, where `cells` holds too few of the genes for any method
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256 of each file read, by its name
