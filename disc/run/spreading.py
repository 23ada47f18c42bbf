"""The two ways to impute on a cluster: a task for each range of cells, or for each sample.

Fits and samples travel as pickles in a private folder that the workers can see. There they stay out of the
scheduler's memory, and are not lost with a worker.
"""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from disc.io import Block, Counts, atomic_path
from disc.io.atomic import private_folder
from disc.io.counts import Features
from disc.io.in_place import RangeReader, RunTasks, parts, require_visible
from disc.io.shared_result import PartWriter, SharedResult
from disc.io.spool import RowStore
from disc.run.mismatch import Probe, refuse_mismatch
from disc.run.samples import Sample
from disc.run.seam import Plan, Portable
from disc.run.streaming import Stream, impute_sample, portable_pieces, under_key
from disc.run.summary import Tally


def check_on_worker(run: RunTasks, near: Path, fitted: Portable, suspects: Iterable[Probe]) -> None:
    """`refuse_mismatch` as one task. The folder `near`, which the workers can see, may not exist yet."""
    with private_folder(next(folder for folder in (near, *near.parents) if folder.exists())) as scratch:
        _save(path := scratch / "suspects", chain([fitted], suspects))
        list(run("Checking the model's fit", partial(_check, path), [(0,)]))


def impute_ranges(fitted: Portable, modelled: np.ndarray, result: SharedResult) -> Tally:
    """Each task reads its cells from the input, and writes its part of one Zarr store."""
    counts, run = result.counts, result.counts.run
    _save(path := result.scratch / "fitted", [fitted])
    ((_, like),) = run("Loading the model", partial(_first_block, path, counts.reader), [(1,)])
    impute = partial(_impute_range, path, counts.reader, modelled, result.part_writer(under_key(like, result.key)))
    tally = Tally()
    for _, part in sorted(run("Imputing", partial(impute, result.key), parts(0, counts.shape[0]))):
        tally.merge(part)
    return tally


def impute_samples(
    run: RunTasks,
    plans: Mapping[Sample, Plan],
    counts: Counts,
    genes: np.ndarray | None,
    folder: Path | None,
    scratch: Path,
) -> Stream:
    """Each task fits and imputes a sample. Gives the samples' blocks in turn, once all have finished."""
    for sample, plan in plans.items():
        with counts.sample(sample.cells) as own:
            header = plan, sample, own.cells, own.var, own.totals, own.has_gene_names
            _save(scratch / f"{sample.number}.in", chain([header], own.blocks()))
    list(run("Imputing samples", partial(_impute_sample, scratch, genes, folder), [(one.number,) for one in plans]))
    for path in (scratch / f"{sample.number}.out" for sample in plans):
        yield from _load(path)
        path.unlink()


def _check(path: Path, _: int) -> None:
    with closing(_load(path)) as saved:
        refuse_mismatch(next(saved), saved)


def _first_block(path: Path, reader: RangeReader, cells: int) -> Block:
    return _fitted(path).impute_rows(reader.rows(0, cells), np.arange(cells))


def _impute_range(
    path: Path, reader: RangeReader, modelled: np.ndarray, writer: PartWriter, key: str, start: int, stop: int
) -> Tally:
    tally = Tally()

    def blocks() -> Iterator[Block]:
        for _, before, block in portable_pieces(_fitted(path), reader.rows(start, stop), start, stop):
            tally.add(before, block, modelled)
            yield under_key(block, key)

    writer.write(start, stop, blocks())
    return tally


@lru_cache(1)
def _fitted(path: Path) -> Portable:
    """Once for each worker and run, since every run has a path of its own."""
    (fitted,) = _load(path)
    return fitted


def _impute_sample(scratch: Path, genes: np.ndarray | None, folder: Path | None, number: int) -> None:
    plan, sample, cells, var, totals, has_gene_names = next(saved := _load(scratch / f"{number}.in"))
    with closing(RowStore(len(cells), len(var), scratch)) as store:
        for rows in saved:
            store.append(rows)
        counts = Counts(store, cells, Features(var, np.arange(len(var))), totals, has_gene_names)
        _save(scratch / f"{number}.out", impute_sample(plan, sample, counts, genes, folder))


def _save(path: Path, items: Iterable[object]) -> None:
    with atomic_path(path) as draft, draft.open("wb") as file:
        for item in items:
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)


def _load(path: Path) -> Any:
    require_visible(path)
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
