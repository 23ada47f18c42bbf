"""Everything that is decided, and may be refused, before the network is loaded."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from disc.data.scaling import Scaler
from disc.data.scan import Scan, scan
from disc.io import Counts, InputError
from disc.model.original import read_original_model
from disc.model.trained import TrainedModel
from disc.run.matching import find_input_genes
from disc.settings import SCALING, STRUCTURE, Request, Settings


@dataclass(frozen=True)
class Plan:
    """How one data set goes through the network."""

    settings: Settings
    scaler: Scaler
    scan: Scan | None  # applying one of our models needs none
    pretrained: TrainedModel | None
    trains: bool
    pretrained_rows: np.ndarray | None = None  # (M,): each gene's row in the starting weights, or -1
    named: np.ndarray | None = None  # the columns that the gene filter had to let pass

    @property
    def n_genes(self) -> int:
        return len(self.scaler.columns)

    @property
    def modelled(self) -> np.ndarray:
        """A mask over the genes of the data."""
        return np.isin(np.arange(len(self.scaler.in_library)), self.scaler.columns)

    @property
    def training_cells(self) -> np.ndarray:
        """Empty cells teach nothing."""
        assert self.scan
        return np.flatnonzero(self.scan.library_size > 0)


def load_model(path: Path, request: Request) -> TrainedModel:
    """One of our models, or one of the original's."""
    if path.suffix.lower() != ".pb" or not path.is_file():
        return TrainedModel.load(path)
    if "library_size_factor" not in request.given:
        raise InputError(
            f"{path} does not hold its size factor: pass the one it was trained with, such as -sf median or "
            "-sf 1500, the original's default (library_size_factor= in Python)"
        )
    return read_original_model(path, request)


def plan_training(
    counts: Counts, request: Request, pretrained: TrainedModel | None = None, named: np.ndarray | None = None
) -> Plan:
    """Training scans the data anew; a pretrained model gives the layer sizes and the weights of shared genes.

    The columns `named` are modelled whatever the gene filter says.
    """
    found = None if pretrained is None else _find_genes(pretrained, counts)[pretrained.columns]
    scanned = scan(counts, request.for_scan)
    columns = scanned.modelled_columns(request.for_scan, named)
    settings = request.for_genes(len(columns), *((pretrained.settings, STRUCTURE) if pretrained else ()))
    scaler = Scaler(scanned.statistics(columns), settings, columns, np.ones(counts.shape[1], bool))
    plan = Plan(settings, scaler, scanned, pretrained, trains=True, named=named)
    if found is None:
        return plan
    row_of_column = np.full(counts.shape[1], -1)
    row_of_column[found[found >= 0]] = np.flatnonzero(found >= 0)
    return replace(plan, pretrained_rows=row_of_column[columns])


def plan_application(counts: Counts, request: Request, model: TrainedModel) -> Plan:
    """Our models scale new data as they did their own, so a cell's result depends on nothing else in the file."""
    statistics, scanned = model.statistics, None
    free = [name for name in SCALING if not statistics and name in request.given]
    fixed = [*STRUCTURE, *(SCALING if statistics else ())]
    if statistics and request.for_scan.library_size_factor == statistics.size_factor:
        fixed.remove("library_size_factor")  # the number that its "median" came to
    asked = request.for_genes(len(model.columns), model.settings, fixed)
    settings = replace(model.settings, **{name: getattr(asked, name) for name in ("scan_workers", *free)})
    found = _find_genes(model, counts)
    columns, in_library = found[model.columns], np.isin(np.arange(counts.shape[1]), found) | (not statistics)
    statistics = statistics or (scanned := scan(counts, settings)).statistics(columns)
    return Plan(settings, Scaler(statistics, settings, columns, in_library), scanned, model, trains=False)


def _find_genes(model: TrainedModel, counts: Counts) -> np.ndarray:
    # A model of the original lists only its modelled genes, so extra ones are the rule there.
    level = logging.WARNING if model.statistics else logging.INFO
    return find_input_genes(counts, model.input_genes, model.has_gene_names, model.columns, level)
