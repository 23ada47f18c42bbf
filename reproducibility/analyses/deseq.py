"""DESeq2's Wald test between two groups of cells, by PyDESeq2."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

logger = logging.getLogger(__name__)

_GENES_WORTH_A_PROCESS = 2000  # a test takes 3 ms a gene, and a process takes seconds to start


def deseq2(pairs: Sequence[Sequence[np.ndarray]]) -> list[pd.DataFrame]:
    """For each pair of groups, each gene's `p`, unadjusted, and the `log2_fold_change` of the first over the second.

    Groups are cells x genes, and are rounded; a gene of zeros gets NaN. Size factors come from the positive counts
    ("poscounts"), since the default ones rest on the genes without a zero, of which single cells have few or none.
    """
    from joblib import Parallel, cpu_count, delayed

    # PyDESeq2's own workers would print the warnings that `_test` silences.
    workers = min(len(pairs), cpu_count()) if pairs[0][0].shape[1] >= _GENES_WORTH_A_PROCESS else 1
    tests = Parallel(workers)(delayed(_test)(*pair) for pair in pairs)
    for message in dict.fromkeys(message for _, messages in tests for message in messages):
        logger.warning("PyDESeq2: %s", message)
    return [genes for genes, _ in tests]


def _test(first: np.ndarray, second: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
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
    results = test.results_df.reset_index(drop=True)
    genes = pd.DataFrame({"p": results["pvalue"], "log2_fold_change": results["log2FoldChange"]})
    return genes, [str(warning.message) for warning in caught]
