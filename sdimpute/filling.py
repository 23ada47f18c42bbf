"""Replacing the suspect entries of one block by the mean of their donors."""

import numpy as np
from scipy.sparse import csr_matrix

from sdimpute.census import Census
from sdimpute.components import Components
from sdimpute.donors import Donors
from sdimpute.dropout import DropoutModel
from sdimpute.entries import entry_positions, merge_entries, select_columns
from sdimpute.kernel import exponential_log_weights, gaussian_log_weights
from sdimpute.settings import Settings


class Filler:
    """Fills the cells of one block, a few at a time.

    `members` are the block's cells. `genes` are the columns to compute (None for all), and `model` and
    `zero_chance` (the chance of a zero by sampling alone) cover only those.
    """

    def __init__(
        self,
        census: Census,
        components: Components,
        members: np.ndarray,
        genes: np.ndarray | None,
        model: DropoutModel,
        zero_chance: np.ndarray,
        settings: Settings,
    ) -> None:
        self._components, self._genes, self.model, self._settings = components, genes, model, settings
        variant = settings.variant

        self._candidates = census.sample(members, variant.donor_cells or len(members))
        rows = census.counts.read(self._candidates)
        is_donor = ~model.suspects(select_columns(rows, self._genes))
        donors = is_donor.sum(axis=0)
        suspects = len(is_donor) - donors
        is_donor &= model.suspects_zeros() | (suspects > 0)  # no sums for genes with nothing to fill

        # How far each gene's suspect entries move from their own value to the donors' mean.
        if variant.donors_from_block:
            # Donors were picked for being high, so their mean overstates a gene that is often low by
            # chance. Each suspect counts against them by the chance that its value is genuine.
            self._pull = donors / np.maximum(donors + zero_chance * suspects, 1)
        else:
            # The R package uses a donor's position in its block as a position in the whole matrix.
            self._candidates = np.arange(len(members))
            rows = census.counts.read(self._candidates)
            self._pull = np.ones(len(donors))

        self.has_no_donor = donors == 0  # (genes,)
        self._donors = Donors(select_columns(rows, self._genes), is_donor)
        self._donor_scores = self._locate(self._candidates, rows)

    def fill(self, cells: np.ndarray, rows: csr_matrix, dtype: np.dtype) -> np.ndarray:
        """From some of the block's cells and their values (cells x all genes) to cells x `genes`."""
        means = self._donors.weighted_means(self._log_weights(cells, rows))
        rows = select_columns(rows, self._genes)
        pull = self._pull[rows.indices] * self.model.suspects_positives(rows)
        at_positives = (1 - pull) * rows.data + pull * means[entry_positions(rows)]
        means *= self._pull * self.model.suspects_zeros()
        return merge_entries(rows, means, at_positives.astype(dtype, copy=False))

    def _log_weights(self, cells: np.ndarray, rows: csr_matrix) -> np.ndarray:
        scores = self._locate(cells, rows)
        if self._settings.variant.gaussian_kernel:
            is_self = cells[:, None] == self._candidates
            return gaussian_log_weights(scores, self._donor_scores, is_self, self._settings.neighbors)
        all_scores = self._components.scores[:, : scores.shape[1]]
        return exponential_log_weights(scores, self._donor_scores, all_scores)

    def _locate(self, cells: np.ndarray, rows: csr_matrix) -> np.ndarray:
        return self._components.locate(cells, rows)[:, : self._settings.variant.kernel_components]
