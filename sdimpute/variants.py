"""Everything in which the two variants differ. All other steps are shared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    name: str
    k_range: tuple[int, int]  # where K is sought unless the user says otherwise
    smallest_block: int  # in cells
    block_components: int | None  # principal components for k-means; None for all
    kernel_components: int  # and for distances
    gaussian_kernel: bool  # else exponential, with the mean distance to all cells as its width
    donors_from_block: bool  # else from the first cells of the matrix, and 0 where there is no donor
    spares_sampling_zeros: bool  # fill only as far as shallow sampling cannot explain a low count
    safeguarded: bool  # leave odd cells and blocks unchanged, and keep the regression from running off
    # A larger block draws its donors from a sample of this size, which bounds the work for each cell. One
    # sample serves the whole block: cutting it up would leave the cuts in the result as false clusters.
    donor_cells: int | None
    double_precision: bool  # of the result, even where the input fits in float32

    @property
    def samples_large_data(self) -> bool:
        """Else every sum is exact, and the size is limited."""
        return self.donor_cells is not None


REPAIRED = Variant(
    name="repaired",
    k_range=(2, 15),
    smallest_block=3,
    block_components=20,
    kernel_components=20,
    gaussian_kernel=True,
    donors_from_block=True,
    spares_sampling_zeros=True,
    safeguarded=True,
    donor_cells=3_000,
    double_precision=False,
)
R_PACKAGE = Variant(
    name="r-package",
    k_range=(5, 15),
    smallest_block=2,
    block_components=None,
    kernel_components=2,
    gaussian_kernel=False,
    donors_from_block=False,
    spares_sampling_zeros=False,
    safeguarded=False,
    donor_cells=None,
    double_precision=True,
)
VARIANTS = {variant.name: variant for variant in (REPAIRED, R_PACKAGE)}
