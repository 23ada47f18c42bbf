"""The Python interface."""

from dataclasses import dataclass, field, replace
from typing import Any

from disc.run import driver
from disc.run.options import Imputing, takes
from sdimpute.planning import KEY, method_of
from sdimpute.settings import Request, checked_settings


@dataclass(frozen=True)
class _Call(Request, Imputing):
    key_added: str | None = field(default=KEY, kw_only=True)


@takes(_Call)
def impute(*arguments: Any, **keywords: Any) -> Any:
    """Impute dropouts with SDImpute (Qi, Zhou, Zhao and Jin 2021). With `batch_key`, each sample on its own.

    Parameters
    ----------
    data
        Cells x genes: an AnnData, array, sparse matrix, DataFrame or path. Counts, expected counts or FPKM.
    k
        The number of blocks. By default, types that differ by a marker get blocks of their own.
    labels
        Blocks of your own in place of k-means: an ``obs`` column, a file, or one label a cell. A Series is
        matched by the cells' names. Cells with a missing label stay unchanged.
    neighbors
        M: the kernel's width is the mean distance to this many nearest cells.
    threshold
        T: entries whose dropout index exceeds it are replaced.
    variant
        ``"repaired"``, or ``"r-package"`` for the R package's exact results, defects included.
    normalize, log
        Scale cells to a million, and take log2, before finding blocks and distances. The result is in the
        input's unit either way. ``log=False`` also admits data that is log-transformed already.
    seed
        The seed of the starts of k-means.
    criterion
        Choose K by ``"asw"`` (mean silhouette) or ``"ch"`` (Calinski-Harabasz), in place of the automatic blocks.
        `k_range` alone and ``"r-package"`` imply ``"asw"``.
    k_range
        The lowest and highest K to try; by default 2 to 15, or 5 to 15 for ``"r-package"``.
    details
        Also store the dropout index and the mask of changed entries.
    {options}

    Returns
    -------
    Any
        An array for an array or sparse matrix, and a DataFrame for a DataFrame or path. Values are float32, unless the
        input needs float64 or the variant is ``"r-package"``. An AnnData keeps its ``X`` and gets these fields, and
        the call returns None or the copy:

        - ``layers["sdimpute"]``: the result. With `genes`, it is a DataFrame in ``obsm["sdimpute"]``.
        - ``obs["sdimpute_block"]``: each cell's block within its sample, missing if the cell is empty or unlabelled.
        - ``uns["sdimpute"]``: the settings (``params``), the run's summary, ``notes`` on what was left unchanged, and
          ``k``, which with `batch_key` has a value for each of the ``samples``.
        - ``layers["sdimpute_dropout_index"]`` and ``layers["sdimpute_changed"]``, with `details`. The index is 0 in
          blocks that were left unchanged.

    Raises
    ------
    disc.io.InputError
        If the input or a setting cannot be used.
    """
    call = _Call(*arguments, **keywords)
    method = method_of(checked_settings(call), call.labels, call.details)
    return driver.impute(method, call.data, replace(call, allow_transformed=call.allow_transformed or not call.log))
