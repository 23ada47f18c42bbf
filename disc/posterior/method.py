"""The posterior method as the driver sees it: it plans, fits or takes a saved model, and imputes rows."""

import logging
import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from disc.io import Block, Counts, InputError
from disc.io.errors import listing
from disc.io.limits import block_cells
from disc.posterior.arrays import THREADS
from disc.posterior.fit import fit_model, with_samples
from disc.posterior.forecast import forecast
from disc.posterior.model import Model, SavedModel
from disc.posterior.sample import Survey, require_molecules
from disc.posterior.start import MOST_FEATURES
from disc.run.labels import MAX_GROUPS
from disc.run.matching import find_input_genes
from disc.run.output import MODEL_FILE
from disc.run.samples import Sample
from disc.run.seam import FEATURE_FILE, FEATURES, Forecast, Method, Record, Sizes

KEY = "posterior"

logger = logging.getLogger("disc.posterior")

_DEVIATIONS = "sd"


@dataclass(frozen=True, kw_only=True)
class Output:
    depth: float | None = None
    details: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings(Output):
    seed: int = 0

    def __post_init__(self) -> None:
        depth = self.depth
        if depth is not None and (isinstance(depth, bool) or not isinstance(depth, Real) or not 1 <= depth < math.inf):
            raise InputError(f"--depth (depth= in Python) must be a number of 1 or more, not {depth!r}")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**32:
            raise InputError(f"seed= must be a whole number from 0 to {2**32 - 1}, not {self.seed!r}")


def method_of(settings: Settings, allow_transformed: bool, saved: SavedModel | None = None) -> Method:
    """It applies the `saved` model, or else fits one."""

    def plan(counts: Counts, sample: Sample) -> "_Fitting | _Applying":
        if not allow_transformed:
            require_molecules(counts)
        if saved is None:
            return _Fitting(counts, sample.labels, settings)
        return _Applying(counts, sample.labels, replace(settings, seed=saved.seed), saved)

    return Method(
        KEY,
        logger,
        plan,
        pools_samples=True,
        is_saved=saved is not None,
        by_range=True,
        layers=(_DEVIATIONS,) if settings.details else (),
        fields=(_DEVIATIONS,),
        files=(FEATURE_FILE,) if saved else (FEATURE_FILE, MODEL_FILE),
    )


@dataclass
class Applied:
    saved: SavedModel
    model: Model  # that of `saved`, for the genes and samples of this data
    samples: np.ndarray
    settings: Settings
    is_new: bool
    block_cells: int
    threads: int = THREADS

    def impute_rows(self, rows: sparse.csr_matrix, cells: np.ndarray) -> Block:
        columns, depth = self.model.columns, self.settings.depth
        known = rows if np.array_equal(columns, np.arange(rows.shape[1])) else rows[:, columns]
        means, variances, features = self.model.estimate(known, self.samples[cells], self.settings.details)
        if depth is not None:
            added = 1 - 1 / float(depth)  # the share of the molecules that are yet to be counted
            if variances is not None:
                variances = added * (added * variances + means * (1 / float(depth)))
            means = added * means + (1 - added) * known.toarray()

        def of_all_genes(values: np.ndarray) -> np.ndarray:
            """A gene that the model has no molecule of keeps its count, with a Poisson variance."""
            if known is rows:
                return values.astype(rows.dtype, copy=False)
            full = rows.toarray()
            for row, of_cell in zip(full, values, strict=True):  # three times as fast as one assignment
                row[columns] = of_cell
            return full

        layers = {} if variances is None else {_DEVIATIONS: np.sqrt(of_all_genes(variances))}
        return Block(of_all_genes(means), layers, {FEATURES: features})

    def record(self, counts: Counts, folder: Path | None) -> Record:
        if folder and self.is_new:
            self.saved.save(folder / MODEL_FILE)
        model, gain = self.model, np.zeros(counts.shape[1], np.float32)
        gain[model.columns] = model.gain
        uns = {
            "params": {name: value for name, value in vars(self.settings).items() if value is not None},
            "features": model.loadings.shape[1] - 1,
            "rounds": model.rounds,
            "cells_fitted": model.fitted_cells,
        }
        return Record(uns, var={"gain": gain})


class _Planned:
    modelled: np.ndarray
    _cells_to_fit = 0

    def __init__(self, counts: Counts, labels: pd.Categorical | None, settings: Settings) -> None:
        self._settings, self._names = settings, [] if labels is None else list(labels.categories)
        if len(self._names) > MAX_GROUPS:
            raise InputError(
                f"--batch-key (batch_key= in Python) names {len(self._names):,} samples, and the limit is "
                f"{MAX_GROUPS:,}; choose a column with fewer values"
            )
        self._samples = np.zeros(counts.shape[0], np.int16) if labels is None else labels.codes.astype(np.int16)
        # Two copies of the features, and the model.
        numbers = 2 * counts.shape[0] * MOST_FEATURES + counts.shape[1] * (MOST_FEATURES + len(self._names))
        moments = min(counts.shape[1], 4_000) * MOST_FEATURES**2 // 2
        self.sizes = Sizes(counts.dtype.itemsize * (1 + bool(settings.details)), 4 * (numbers + moments))

    def forecast(self, counts: Counts) -> Forecast:
        return forecast(counts, self._cells_to_fit, int(self.modelled.sum()))

    def _applied(self, counts: Counts, saved: SavedModel, model: Model, is_new: bool) -> Applied:
        return Applied(saved, model, self._samples, self._settings, is_new, block_cells(counts.shape[1]))


class _Fitting(_Planned):
    def __init__(self, counts: Counts, labels: pd.Categorical | None, settings: Settings) -> None:
        super().__init__(counts, labels, settings)
        self._survey = Survey(counts, self._samples)
        self.modelled, self._cells_to_fit = self._survey.detected, self._survey.cells_to_fit
        if not self.modelled.any():
            raise InputError("no value comes near one molecule; give the raw counts")

    def fit(self, counts: Counts) -> Applied:
        seed = int(self._settings.seed)
        with threadpool_limits(1):  # the blocks are shared out instead, which rounds the same on any number of cores
            model = fit_model(counts, self._survey, np.random.default_rng(seed))
        features = model.loadings.shape[1] - 1
        logger.info("Fitted %d features to %s cells in %d rounds", features, f"{model.fitted_cells:,}", model.rounds)
        saved = SavedModel(model, counts.gene_names.tolist(), counts.has_gene_names, self._names, seed)
        return self._applied(counts, saved, model, is_new=True)


class _Applying(_Planned):
    def __init__(self, counts: Counts, labels: pd.Categorical | None, settings: Settings, saved: SavedModel) -> None:
        super().__init__(counts, labels, settings)
        if len(saved.samples) > 1 and labels is None:
            raise InputError(
                f"the model has offsets for the samples {listing(saved.samples)}, so it needs each cell's sample; "
                "name their column with --batch-key (batch_key= in Python), where new samples are welcome"
            )
        needed = saved.model.columns[saved.model.informative]  # the genes that give the features
        found = find_input_genes(counts, saved.input_genes, saved.has_gene_names, needed)
        self._saved, self._model = saved, saved.model.for_columns(found)
        self.modelled = np.isin(np.arange(counts.shape[1]), self._model.columns)
        self.common_genes = self._model.columns[np.argsort(-self._model.pooled_levels, kind="stable")]
        self._fitted: Applied | None = None

    def fit(self, counts: Counts) -> Applied:
        if self._fitted is None:
            model = self._model
            if self._names:
                known = pd.Index(self._saved.samples, dtype=object).get_indexer(self._names)
                if new := [name for name, row in zip(self._names, known, strict=True) if row < 0]:
                    logger.info("New samples, whose offsets are estimated from their cells: %s", listing(new))
                with threadpool_limits(1):
                    model = with_samples(model, known, counts, self._samples)
            self._fitted = self._applied(counts, self._saved, model, is_new=False)
        return self._fitted
