"""What the r-package variant cannot take, refused before any fitting."""

import math

import numpy as np

from disc.io import InputError
from sdimpute.census import Census
from sdimpute.settings import Settings

# The exact sums take time in proportion to cells x block size.
EXACT_CELLS = 50_000
EXACT_BLOCK_CELLS = 10_000
_WAY_OUT = "or use the default variant."


def check_exact_size(cells: int, given_blocks: np.ndarray | None, settings: Settings) -> None:
    """`given_blocks` holds each cell's block when the user labelled them."""
    if cells > EXACT_CELLS:
        raise InputError(
            f"The r-package variant takes up to {EXACT_CELLS:,} cells, not {cells:,}. "
            f"Split them with --batch-key (batch_key= in Python), {_WAY_OUT}"
        )
    too_large = f"The r-package variant sums exactly, over blocks of up to {EXACT_BLOCK_CELLS:,} cells"
    if given_blocks is not None:
        if (largest := np.bincount(given_blocks + 1).max()) > EXACT_BLOCK_CELLS:
            raise InputError(f"{too_large}, and one label has {largest:,}. Give finer labels, {_WAY_OUT}")
        return
    k = settings.k or settings.k_range[0]
    if k < (fitting_k := math.ceil(cells / EXACT_BLOCK_CELLS)):
        raise InputError(f"{too_large}. For {cells:,} cells set K to {fitting_k} or more, {_WAY_OUT}")
    if cells < 2 * k:
        raise InputError(
            f"The r-package variant needs at least {2 * k} cells for K = {k}, and there are {cells}. "
            f"Lower K, {_WAY_OUT}"
        )


def check_contents(census: Census) -> None:
    if census.counts.shape[1] < 2:
        raise InputError(f"The r-package variant needs at least 2 genes. Give more, {_WAY_OUT}")
    _refuse(census, census.detected_genes == 0, "without any counts", "Remove such cells")


def check_blocks(census: Census, blocks: np.ndarray) -> None:
    _refuse(census, blocks < 0, "without a label", "Label every cell")
    _refuse(census, np.bincount(blocks)[blocks] == 1, "alone in a block", "Ask for fewer blocks")


def _refuse(census: Census, is_odd: np.ndarray, oddity: str, remedy: str) -> None:
    if is_odd.any():
        first = census.counts.cells.names[is_odd.argmax()]
        raise InputError(
            f"The r-package variant, like the R package, cannot take a cell {oddity} "
            f"(found {is_odd.sum():,}, the first is {first!r}). {remedy}, {_WAY_OUT}"
        )
