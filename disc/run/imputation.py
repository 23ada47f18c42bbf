"""One imputation, from checked counts to a filled result, for every method and every way in."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io import Counts, FileResult, InputError, ResultSink, carried_bytes, in_input_order, loom_writer
from disc.io.atomic import private_folder
from disc.io.in_place import CountsInPlace, RunTasks
from disc.io.shared_result import SharedResult
from disc.run.labels import appearing, resolve_labels
from disc.run.mismatch import refuse_mismatch, suspect_probes
from disc.run.options import Options
from disc.run.output import require_space
from disc.run.samples import Sample, sample_labels, split_samples
from disc.run.seam import FEATURE_FILE, FEATURES, Method, Plan, Portable, Record
from disc.run.selection import select_genes
from disc.run.spreading import check_on_worker, impute_ranges, impute_samples
from disc.run.streaming import Outcome, Stream, blocks_of, impute_sample, under_key
from disc.run.summary import Tally


class Imputation:
    """Making one plans every sample, so that whatever can be refused is refused before any fitting."""

    def __init__(
        self, method: Method, counts: Counts, options: Options, run: RunTasks | None = None, scratch: Path | None = None
    ) -> None:
        self.method, self.counts, self._options, self._run, self._scratch = method, counts, options, run, scratch
        self.key, self.columns = options.key_added or method.key, select_genes(counts, options.genes)
        self.genes = counts.genes_among(self.columns)  # the result adds the features that are no genes
        self.fields = [f"{self.key}_{name}" for name in method.fields]
        self._is_split = options.batch_key is not None and not method.pools_samples
        self.plans = {sample: self._plan(sample) for sample in self._samples(options.batch_key)}
        self.modelled = np.any([plan.modelled for plan in self.plans.values()], axis=0)
        self._in_order = not self._is_split and all(plan.sizes.in_order for plan in self.plans.values())

    def each_sample(self) -> Iterator[tuple[Sample, Plan, Counts]]:
        for sample, plan in self.plans.items():
            with self.counts.sample(sample.cells) as counts:
                yield sample, plan, counts

    def require_space(self, path: Path) -> None:
        sizes = [plan.sizes for plan in self.plans.values()]
        entries = self.counts.shape[0] * (self.counts.shape[1] if self.genes is None else len(self.genes))
        copies = 1 if self._in_order else 3 if self._run else 2  # the result, in order or not, and from the workers
        entry_bytes = copies * max(size.entry_bytes for size in sizes) - self.counts.dtype.itemsize
        beside = sum(size.other_bytes for size in sizes) + max(size.passing_bytes for size in sizes)
        beside += carried_bytes(path, self.counts, self.columns)
        require_space(path, self.counts, self.genes, entries * entry_bytes + beside)

    def begin(self) -> None:
        if self.method.begin:
            self.method.begin(self.counts, self.plans, self.genes)

    def write(self, path: Path, folder: Path | None = None) -> None:
        """The result file, and the method's side files in `folder` if there is one."""
        if isinstance(self.counts, CountsInPlace):
            (plan,) = self.plans.values()
            fitted = plan.fit(self.counts)
            assert isinstance(fitted, Portable)
            with SharedResult(path, self.counts, self.key, self.columns, self.fields) as shared:
                tally = impute_ranges(fitted, plan.modelled, shared)
                self._finish(shared, [Outcome(fitted.record(self.counts, folder), tally)], folder)
            return
        with (
            FileResult(path, self.counts, self.key, self.columns, self.fields) as result,
            private_folder(path.parent) as scratch,
        ):
            self.fill(result, folder, scratch)

    def fill(self, result: ResultSink, folder: Path | None = None, scratch: Path | None = None) -> None:
        outcomes: list[Outcome] = []
        pieces, cell_names = blocks_of(self._stream(folder, scratch), outcomes), self.counts.cells.names
        blocks = (block for _, block in pieces) if self._in_order else in_input_order(pieces, len(cell_names), scratch)
        with ExitStack() as stack:
            for number, block in enumerate(blocks):
                result.append(under_key(block, self.key), selected=True)
                if folder and FEATURE_FILE in self.method.files:
                    if number == 0:
                        names = [f"feature_{at}" for at in range(block.obsm[FEATURES].shape[1])]
                        add_features = stack.enter_context(loom_writer(folder / FEATURE_FILE, names, cell_names))
                    add_features(block.obsm[FEATURES])
        self._finish(result, outcomes, folder)

    def _samples(self, batch_key: Any) -> list[Sample]:
        counts, method = self.counts, self.method
        labels = None if method.labels is None else resolve_labels(counts, method.labels)
        if batch_key is None or method.pools_samples:
            return [Sample(labels if batch_key is None else sample_labels(counts, batch_key), genes=self.genes)]
        return [
            Sample(None if labels is None else labels[cells], number, name, cells, self.genes)
            for number, (name, cells) in enumerate(split_samples(counts, batch_key).items(), 1)
        ]

    def _plan(self, sample: Sample) -> Plan:
        with self.counts.sample(sample.cells) as counts:
            try:
                plan = self.method.plan(counts, sample)
            except InputError as error:
                raise error if sample.name is None else InputError(f"sample {sample.name!r}: {error}") from None
            title = "Data" if sample.name is None else f"Sample {sample.name!r}"
            sizes = (f"{size:,}" for size in (*counts.shape, plan.modelled.sum()))
            self.method.logger.info("%s: %s cells x %s genes, %s genes modelled", title, *sizes)
            if self.method.is_saved and not self._options.allow_mismatch:
                self._refuse_mismatch(plan, sample, counts)
        return plan

    def _refuse_mismatch(self, plan: Plan, sample: Sample, counts: Counts) -> None:
        batch_key, run, scratch = self._options.batch_key, self._run, self._scratch
        pooled = batch_key is not None and not self._is_split
        samples = split_samples(counts, batch_key).items() if pooled else [(sample.name, range(counts.shape[0]))]
        suspects = suspect_probes(plan, counts, samples)
        if first := next(suspects, None):
            fitted = plan.fit(counts)
            assert isinstance(fitted, Portable)
            check = partial(check_on_worker, run, scratch) if run and scratch else refuse_mismatch
            check(fitted, chain([first], suspects))

    def _stream(self, folder: Path | None, scratch: Path | None) -> Stream:
        if self._run and scratch:
            yield from impute_samples(self._run, self.plans, self.counts, self.genes, folder, scratch)
            return
        for sample, plan, counts in self.each_sample():
            if self._is_split:
                self.method.logger.info("Sample %d of %d, %r", sample.number, len(self.plans), sample.name)
            yield from impute_sample(plan, sample, counts, self.genes, folder)

    def _finish(self, result: ResultSink, outcomes: list[Outcome], folder: Path | None) -> None:
        record = self._merged([outcome.record for outcome in outcomes]) if self._is_split else outcomes[0].record
        tally, modelled, logger = Tally(), int(self.modelled.sum()), self.method.logger
        for outcome in outcomes:
            tally.merge(outcome.tally)
        record.uns = {"genes_modelled": modelled} | tally.summary() | record.uns
        if record.notes is not None:
            record.uns["notes"] = [text for _, text in record.notes]
        for name, column in record.obs.items():
            record.obs[name] = column.set_categories(column.categories[appearing(column.codes, len(column.categories))])
        obs, var = (
            {f"{self.key}_{name}": column for name, column in side.items()} for side in (record.obs, record.var)
        )
        result.annotate(obs, var, record.uns)
        if folder and self.method.report:
            self.method.report(folder, self.counts, record)
        for level, text in record.notes or ():
            logger.log(level, text)
        logger.info("Genes modelled: %s of %s", f"{modelled:,}", f"{self.counts.shape[1]:,}")
        tally.log(logger)

    def _merged(self, records: list[Record]) -> Record:
        by_name = {str(sample.name): record for sample, record in zip(self.plans, records, strict=True)}
        order = np.argsort(np.concatenate([np.asarray(sample.cells) for sample in self.plans]))
        obs = {name: pd.api.types.union_categoricals([one.obs[name] for one in records]) for name in records[0].obs}
        var = {name: np.max([one.var[name] for one in records], axis=0) for name in records[0].var}
        notes = [(level, f"Sample {name}: {text}") for name, one in by_name.items() for level, text in one.notes or ()]
        uns = self.method.merge({name: one.uns for name, one in by_name.items()})
        in_order = {name: column[order] for name, column in obs.items()}
        return Record(uns, in_order, var, None if records[0].notes is None else notes)
