"""The largest input that is accepted, and how much of it is held in memory at a time."""

from disc.io.errors import InputError

MAX_CELLS = 200_000_000
MAX_GENES = 5_000_000
MAX_ENTRIES = 10**13  # cells x genes
MAX_VALUE = 1e15  # its square still fits float32
MAX_LINE = 2**28  # characters in one line of text

PIECE = 2**20  # stored values read, checked or sorted in one go
NAMES_PIECE = 2**15  # strings converted in one go
CELL_CHUNK = 64  # blocks are multiples of this, so that they fill whole chunks of a result file


def check_shape(cells: int, genes: int) -> None:
    """Refuse a matrix that is empty or past the limits."""
    if min(cells, genes) < 1:
        raise InputError(f"the matrix has {cells} cells and {genes} genes; the minimum is 1 of each")
    if cells > MAX_CELLS or genes > MAX_GENES or cells * genes > MAX_ENTRIES:
        raise InputError(
            f"the matrix claims {cells:,} cells and {genes:,} genes; the limits are {MAX_CELLS:,} cells, "
            f"{MAX_GENES:,} genes and {MAX_ENTRIES:.0e} cells x genes"
        )


def block_cells(genes: int) -> int:
    """Cells in a block that takes about 8 MB when dense."""
    return CELL_CHUNK * min(max(2 * PIECE // (CELL_CHUNK * max(genes, 1)), 1), 64)
