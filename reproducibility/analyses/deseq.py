"""DESeq2's Wald test between two groups of cells, by PyDESeq2."""

import logging
import warnings

import numpy as np
import pandas as pd

logger = logging.getLogger(__name__)


def deseq2(first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    """For each gene `p`, unadjusted, and `log2_fold_change` of `first` over `second`; NaN for a gene of zeros.

    Both are cells x genes, and are rounded. Size factors come from the positive counts ("poscounts"), since the
    default ones rest on the genes without a zero, of which single cells have few or none.
    """
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    counts = pd.DataFrame(np.vstack([first, second]).round().astype(np.int64))
    counts = counts.rename(index=str, columns=str)
    groups = pd.DataFrame({"group": ["first"] * len(first) + ["second"] * len(second)}, counts.index)
    # Trial steps of its optimisers overflow. Its own warnings, such as a trend that did not converge, are passed on.
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # of its use of pandas, which users cannot change
        model = DeseqDataSet(
            counts=counts, metadata=groups, design="~group", size_factors_fit_type="poscounts", n_cpus=1, quiet=True
        )
        model.deseq2()
        test = DeseqStats(model, ["group", "first", "second"], independent_filter=False, n_cpus=1, quiet=True)
        test.summary()
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        logger.warning("PyDESeq2: %s", message)
    results = test.results_df.reset_index(drop=True)
    return pd.DataFrame({"p": results["pvalue"], "log2_fold_change": results["log2FoldChange"]})
