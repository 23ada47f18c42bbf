"""DISC as the driver sees it: it plans, trains or takes a saved model, and imputes rows."""

import gc
import logging
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from disc.io import Block, Counts, InputError
from disc.io.in_place import CountsInPlace
from disc.model.history import cell_budget
from disc.model.inference import BATCH_CELLS, impute_batch
from disc.model.planning import Plan, plan_application, plan_training
from disc.model.trained import TrainedModel
from disc.run.output import MODEL_FILE, RUN_FILE
from disc.run.samples import Sample
from disc.run.seam import FEATURE_FILE, Forecast, Method, Record, Sizes
from disc.settings import Request
from disc.train.checkpoints import Checkpoints
from disc.train.forecast import expected_seconds, memory_bytes, require_memory, weight_bytes
from disc.train.loop import train
from disc.train.reports import write_running_info, write_summary
from disc.train.run_folder import RunFolder

KEY = "disc"

logger = logging.getLogger("disc")

_SCAN_FILE = "result/running_info.hdf5"
_TRAINING_FILES = ("models/*.checkpoint", MODEL_FILE, RUN_FILE, "summary.tsv", "summary.pdf")


def training(request: Request, pretrained: TrainedModel | None, folder: RunFolder | None, model_genes: bool) -> Method:
    def plan(counts: Counts, sample: Sample) -> _Planned:
        if model_genes and sample.genes is None:
            raise InputError("--model-genes needs --genes to name them (model_genes= and genes= in Python)")
        named = sample.genes if model_genes else None
        return _Planned(counts, plan_training(counts, request, pretrained, named), sample, folder)

    begin = partial(_begin, folder) if folder else None
    return Method(KEY, logger, plan, files=(FEATURE_FILE, _SCAN_FILE, *_TRAINING_FILES), begin=begin)


def applying(request: Request, model: TrainedModel) -> Method:
    def plan(counts: Counts, sample: Sample) -> _Planned:
        if model.statistics is None and isinstance(counts, CountsInPlace):
            raise InputError(
                "a model of the original DISC takes its statistics from all the cells at once, so it cannot be "
                "applied on a cluster; leave out --scheduler (client= in Python)"
            )
        return _Planned(counts, plan_application(counts, request, model), sample, None)

    return Method(KEY, logger, plan, is_saved=True, by_range=True, files=(FEATURE_FILE, _SCAN_FILE))


@dataclass
class Applied:
    model: TrainedModel
    plan: Plan
    block_cells: int = BATCH_CELLS
    threads: int = 1

    def impute_rows(self, rows: sparse.csr_matrix, cells: np.ndarray) -> Block:
        return impute_batch(rows, self.plan.scaler, self.model)

    def record(self, counts: Counts, folder: Path | None) -> Record:
        if folder and not isinstance(counts, CountsInPlace):  # there a scan would take longer than the cluster did
            write_running_info(folder / _SCAN_FILE, self.plan, counts)
        if folder and self.plan.trains:
            write_summary(folder, self.model.history)
        uns = {
            "params": {name: value for name, value in asdict(self.plan.settings).items() if value is not None},
            "size_factor": self.plan.scaler.statistics.size_factor,
            "cells_shown": self.model.history.cells,
        }
        return Record(uns, var={"modelled": self.plan.modelled})


class _Planned:
    def __init__(self, counts: Counts, plan: Plan, sample: Sample, folder: RunFolder | None) -> None:
        require_memory(plan)
        self.plan, self._sample, self._folder, self.modelled = plan, sample, folder, plan.modelled
        weights = weight_bytes(plan) * plan.trains * bool(folder)
        # Two copies of the features, the model, and for a while two drafts of a checkpoint.
        features = 8 * counts.shape[0] * plan.settings.compress_dimension
        self.sizes = Sizes(counts.dtype.itemsize, features + weights, passing_bytes=7 * weights)

    @property
    def common_genes(self) -> np.ndarray:
        """Our models keep their genes in this order; the original's do not tell."""
        columns, model = self.plan.scaler.columns, self.plan.pretrained
        return columns[columns >= 0] if model and model.statistics else columns[:0]

    def forecast(self, counts: Counts) -> Forecast:
        plan = self.plan
        budget = cell_budget(plan.settings, len(plan.training_cells)) if plan.trains else (0, 0)
        return Forecast(expected_seconds(counts, plan), memory_bytes(plan), is_least=budget[0] < budget[1])

    def fit(self, counts: Counts) -> Applied:
        plan = self.plan
        if plan.pretrained and not plan.trains:
            # A model of the original takes its statistics from each data set, and so compiles for each.
            return Applied(plan.pretrained if plan.pretrained.statistics else replace(plan.pretrained), plan)
        if self._folder:
            model = self._folder.train(counts, plan, self._sample)
        else:
            with tempfile.TemporaryDirectory() as folder:
                model = train(counts, plan, Checkpoints(Path(folder), resumable=False))
        gc.collect()  # Keras objects form cycles, and the optimiser's state is twice the weights
        return Applied(model, plan)


def _begin(folder: RunFolder, counts: Counts, planned: Mapping[Sample, _Planned], genes: np.ndarray | None) -> None:
    folder.begin(counts, {sample: one.plan for sample, one in planned.items()}, genes)
