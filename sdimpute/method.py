"""SDImpute on one sample, in the order of the paper's methods."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from disc.io import Block, Counts
from disc.run.labels import appearing
from disc.run.seam import Piece, Record
from disc.run.threads import ordered_map
from sdimpute.census import Census
from sdimpute.clustering import cluster_cells
from sdimpute.components import principal_components
from sdimpute.dropout import fit_dropout_model, mostly_zero
from sdimpute.entries import select_columns
from sdimpute.filling import Filler
from sdimpute.genes import GeneStatistics, sampling_zero_chance
from sdimpute.limits import check_blocks
from sdimpute.settings import Settings

logger = logging.getLogger("sdimpute")

DETAILS = ("dropout_index", "changed")

_CELLS_FOR_WORKERS, MOST_WORKERS = 500, 8

Pieces = Iterator[Piece]


def result_dtype(counts: Counts, settings: Settings) -> np.dtype:
    return np.dtype(np.float64) if settings.variant.double_precision else counts.dtype


class SampleImputation:
    """Finds the `blocks` when made; `pieces` then imputes them. `notes` say what was left unchanged."""

    def __init__(self, census: Census, labels: pd.Categorical | None, settings: Settings, details: bool) -> None:
        self._census, self._settings, self._details = census, settings, details
        self.notes: list[tuple[int, str]] = []
        has_counts = census.detected_genes > 0
        self._note_unchanged(~has_counts, "without any counts")
        if not has_counts.any():
            self.blocks = pd.Categorical([None] * len(has_counts), pd.Index([], dtype=object))
            return

        # 1. Normalise, and place the cells by their principal components.
        variant = settings.variant
        wanted = variant.block_components if labels is None else variant.kernel_components
        self._components = principal_components(census, settings, wanted)

        # 2. Divide the cells into blocks.
        if labels is None:
            codes = cluster_cells(census, self._components, settings)
            names = pd.Index([str(number + 1) for number in range(codes.max() + 1)], dtype=object)
            if len(names) < (lowest := settings.k or settings.k_range[0]):
                self.notes.append((logging.INFO, f"K is {len(names)}: there are too few different cells for {lowest}"))
        else:
            codes, names = np.where(has_counts, labels.codes, -1), labels.categories
            self._note_unchanged(has_counts & (codes < 0), "without a label")
        used = np.sort(appearing(codes, len(names)))
        self.blocks = pd.Categorical.from_codes(codes, names).set_categories(names[used])
        if not variant.safeguarded:
            check_blocks(census, self.blocks.codes)

    def pieces(self, counts: Counts, genes: np.ndarray | None) -> Pieces:
        """Every cell once, block by block."""
        logger.info("K = %d", len(self.blocks.categories))
        self._genes, self._lacks_donors = genes, np.False_
        yield from self._results(np.flatnonzero(self.blocks.codes < 0))
        for code, name in enumerate(self.blocks.categories):
            yield from self._impute_block(name, np.flatnonzero(self.blocks.codes == code))
        if lacking := np.count_nonzero(self._lacks_donors):
            fate = "kept their values" if self._settings.variant.donors_from_block else "were set to 0"
            self.notes.append((logging.INFO, f"Genes without a donor in some block {fate} there: {lacking:,}"))

    def record(self, counts: Counts, folder: Path | None) -> Record:
        uns = {"params": self._settings.record(), "k": len(self.blocks.categories)}
        return Record(uns, obs={"block": self.blocks}, notes=self.notes)

    def _impute_block(self, name: str, members: np.ndarray) -> Pieces:
        census, settings = self._census, self._settings
        if len(members) < (smallest := settings.variant.smallest_block):
            return self._unchanged(name, members, f"it has fewer than {smallest} cells")

        # 3. Give each entry a dropout index, from the statistics of the block's genes.
        statistics = GeneStatistics(census, members)
        threshold, safeguarded = settings.threshold, settings.variant.safeguarded
        outcome = mostly_zero(statistics, threshold)
        # Where the regression says nothing about dropouts, the R package carries on regardless.
        if safeguarded and (outcome.all() or not outcome.any()):
            sign = f"{'every' if outcome.all() else 'no'} gene is 0 in over {threshold:.0%} of its cells"
            return self._unchanged(name, members, f"{sign}, so the regression has one class")
        model = fit_dropout_model(statistics, threshold, settings.variant)
        if safeguarded and model.slope >= 0:  # high values would be the suspects, and be replaced by zeros
            return self._unchanged(name, members, "its zeros do not grow rarer with expression")
        if safeguarded and statistics.mean[outcome].max() < statistics.mean[~outcome].min():
            spared = f"values above {-model.intercept / model.slope:.3g} were left unchanged"
            self.notes.append((logging.INFO, f"The regression of block {name} separates its genes perfectly; {spared}"))

        # 4. Replace each entry whose index is high by a kernel-weighted mean of those whose index is low.
        zero_chance = sampling_zero_chance(statistics, census.is_shallow(settings))
        zero_chance *= settings.variant.spares_sampling_zeros
        if self._genes is not None:
            model, zero_chance = replace(model, scaled_cv=model.scaled_cv[self._genes]), zero_chance[self._genes]
        filler = Filler(census, self._components, members, self._genes, model, zero_chance, settings)
        self._lacks_donors = self._lacks_donors | filler.has_no_donor
        return self._results(members, filler)

    def _unchanged(self, name: str, members: np.ndarray, reason: str) -> Pieces:
        self.notes.append((logging.WARNING, f"Left block {name} unchanged: {reason}"))
        return self._results(members)

    def _results(self, members: np.ndarray, filler: Filler | None = None) -> Pieces:
        """These cells filled, or as they are without a `filler`."""
        dtype = result_dtype(self._census.counts, self._settings)

        def result(tile: tuple[np.ndarray, csr_matrix]) -> Piece:
            cells, rows = tile
            before = select_columns(rows, self._genes)
            block = Block(filler.fill(cells, rows, dtype) if filler else before.astype(dtype).toarray())
            if self._details:
                index = filler.model.index(before) if filler else np.zeros(before.shape)
                layers = index.astype(dtype), block.values != before.toarray()
                block.layers = dict(zip(DETAILS, layers, strict=True))
            return cells, before, block

        # Only part of a tile's work is in BLAS, so a large block gains more from a tile on each core.
        workers = MOST_WORKERS if len(members) >= _CELLS_FOR_WORKERS else 1
        with threadpool_limits(1) if workers > 1 else nullcontext():
            yield from ordered_map(result, self._census.tiles(members), workers)

    def _note_unchanged(self, is_odd: np.ndarray, oddity: str) -> None:
        if is_odd.any():
            first = self._census.counts.cells.names[is_odd.argmax()]
            self.notes.append(
                (logging.WARNING, f"Left cells {oddity} unchanged: {is_odd.sum():,}, the first {first!r}")
            )
