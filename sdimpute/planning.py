"""SDImpute as the driver sees it."""

import json
import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from disc.io import Counts
from disc.run.labels import write_label_file
from disc.run.samples import Sample
from disc.run.seam import Forecast, Method, Record, Sizes
from disc.run.threads import useful_workers
from sdimpute.census import Census, tile_cells
from sdimpute.components import SAMPLE_ENTRIES
from sdimpute.limits import check_contents, check_exact_size
from sdimpute.method import DETAILS, MOST_WORKERS, SampleImputation, result_dtype
from sdimpute.settings import Settings

KEY = "sdimpute"

_BLOCKS_FILE, _SUMMARY_FILE = "result/blocks.csv", "result/summary.json"
_TIMED_CELLS = 1_500


def method_of(settings: Settings, labels: Any = None, details: bool = False) -> Method:
    return Method(
        KEY,
        logging.getLogger("sdimpute"),
        partial(_Plan, settings, details),
        labels=labels,
        layers=DETAILS if details else (),
        fields=DETAILS,
        files=(_BLOCKS_FILE, _SUMMARY_FILE),
        merge=_merge,
        report=_report,
    )


class _Plan:
    def __init__(self, settings: Settings, details: bool, counts: Counts, sample: Sample) -> None:
        self._settings, self._details, self._labels = settings, details, sample.labels
        if not settings.variant.samples_large_data:
            check_exact_size(counts.shape[0], None if sample.labels is None else sample.labels.codes, settings)
        census, size = Census(counts), result_dtype(counts, settings).itemsize
        if not settings.variant.safeguarded:
            check_contents(census)
        self._gene_totals, self.modelled = census.gene_totals, census.gene_totals > 0
        self.sizes = Sizes(2 * size + 1 if details else size, in_order=False)

    def forecast(self, counts: Counts) -> Forecast:
        """From a run on a spread of the cells. More cells make larger blocks, in which each takes longer."""
        cells = np.unique(np.linspace(0, counts.shape[0] - 1, _TIMED_CELLS).astype(int))
        with counts.take(cells) as some:
            started, labels = perf_counter(), None if self._labels is None else self._labels[cells]
            fitted = SampleImputation(Census(some), labels, self._settings, self._details)
            fitted_at = perf_counter()
            for _ in fitted.pieces(some, None):
                pass
        seconds = fitted_at - started + (perf_counter() - fitted_at) * counts.shape[0] / len(cells)
        in_tiles = useful_workers(MOST_WORKERS) * tile_cells(counts.shape[1]) * counts.shape[1]
        memory = 2.5e8 + 15 * min(counts.nnz, SAMPLE_ENTRIES) + 30 * in_tiles  # bytes, fitted to measured peaks
        return Forecast(seconds, memory, is_least=True)

    def fit(self, counts: Counts) -> SampleImputation:
        return SampleImputation(Census(counts, self._gene_totals), self._labels, self._settings, self._details)


def _merge(records: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        "params": next(iter(records.values()))["params"],
        "samples": list(records),
        "k": [record["k"] for record in records.values()],
    }


def _report(folder: Path, counts: Counts, record: Record) -> None:
    write_label_file(folder / _BLOCKS_FILE, counts.cells.names, record.obs["block"])
    (folder / _SUMMARY_FILE).write_text(json.dumps(record.uns, indent=2) + "\n", encoding="utf-8")
