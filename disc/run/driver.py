"""The ways in that every method shares: `impute`, `fit` and `embed` for Python, and `main` for a command."""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io import InputError, MemoryResult, user_path, using_counts
from disc.io.in_place import open_in_place
from disc.io.readers.memory import is_anndata
from disc.io.results import format_of
from disc.run.cluster import connect, run_tasks
from disc.run.command import run_command
from disc.run.imputation import Imputation
from disc.run.options import Fitting, Options, reading_options
from disc.run.output import claim_output, holds_input, result_path
from disc.run.progress_bar import duration
from disc.run.seam import FEATURES, Method
from disc.run.streaming import blocks_of, impute_sample


class NotFittedError(RuntimeError):
    """A model was used before it was fitted or loaded."""


def impute(method: Method, data: Any, options: Options) -> Any:
    """Annotate an AnnData, return the values, or write ``options.output`` and return its path."""
    key = method.key if options.key_added is None else options.key_added
    if not (isinstance(key, str) and key):
        raise InputError(f"key_added= must be a name, not {key!r}")
    _check_options(method, data, options, path := None if options.output is None else user_path(options.output))
    if path is None:
        _check_in_memory(method, data, options, key)
        with _planned(method, data, options) as imputation:
            result = MemoryResult(data, imputation.counts, key, imputation.columns, imputation.fields, options.copy)
            imputation.begin()
            imputation.fill(result)
            return result.deliver()
    if any(holds_input(path, given) for given in (data, options.genes, options.batch_key, method.labels)):
        raise InputError(f"writing {path} would replace the input; choose another output=")
    if path.exists() and not options.overwrite:
        raise InputError(f"{path} exists; pass overwrite=True to replace it, or choose another output=")
    with _planned(method, data, options, path.parent) as imputation:
        imputation.require_space(path)
        imputation.begin()
        imputation.write(path.absolute())
    return path


def fit(method: Method, call: Fitting) -> Any:
    """What the method's plan for all the cells fits."""
    with _planned(method, call.data, _options_of(call)) as imputation:
        imputation.begin()
        return next(iter(imputation.plans.values())).fit(imputation.counts)


def embed(method: Method, call: Fitting) -> Any:
    """The features alone: a DataFrame for a DataFrame, else an array."""
    with _planned(method, data := call.data, _options_of(call)) as imputation:
        ((sample, plan),) = imputation.plans.items()
        stream = impute_sample(plan, sample, imputation.counts, np.arange(0), None)
        features = np.concatenate([block.obsm[FEATURES] for _, block in blocks_of(stream, [])])
    return pd.DataFrame(features, data.index).add_prefix("feature_") if isinstance(data, pd.DataFrame) else features


def main(
    parser: argparse.ArgumentParser, build: Callable[[argparse.Namespace], Method], argv: Sequence[str] | None
) -> int:
    """Run a command whose `parser` has the common arguments, and return its exit status."""
    args = parser.parse_args(argv)
    return run_command(lambda: _run_command(build(args), args))


def _run_command(method: Method, args: argparse.Namespace) -> None:
    shared = {name: getattr(args, name) for name in ("batch_key", "genes", "allow_mismatch")} | reading_options(args)
    options = Options(**shared, client=args.scheduler)
    if args.scheduler is not None and args.dry_run:
        raise InputError("--scheduler takes no --dry-run, which times this machine; leave one of them out")
    if _is_by_range(method, options):
        args.format = args.format or "zarr"
    _check_result(method, options, path := result_path(args))
    if args.dry_run:
        with _planned(method, args.dataset, options) as imputation:
            _print_forecast(imputation)
        return
    with (
        claim_output(args, method.files) as out,
        nullcontext() if args.scheduler is None else connect(args.scheduler) as client,
        _planned(method, args.dataset, Options(**shared, client=client), args.out_dir) as imputation,
    ):
        imputation.require_space(path)
        imputation.begin()
        with out.writing([sample.folder for sample in imputation.plans]) as draft:
            imputation.write(draft / "result" / path.name, draft)
        method.logger.info("Result: %s", path)


@contextmanager
def _planned(method: Method, data: Any, options: Options, scratch: Path | None = None) -> Iterator[Imputation]:
    """The cache goes beside the result, as the system's temporary folder may be in memory."""
    run = None if options.client is None else partial(run_tasks, options.client)
    in_place = _is_by_range(method, options)
    opener: Any = partial(open_in_place, run=run) if run and in_place else partial(using_counts, scratch=scratch)
    with opener(data, **reading_options(options)) as counts:
        yield Imputation(method, counts, options, run, scratch)


def _options_of(call: Fitting) -> Options:
    return Options(**{name: value for name, value in vars(call).items() if name != "data"})


def _is_by_range(method: Method, options: Options) -> bool:
    return options.client is not None and method.by_range and (options.batch_key is None or method.pools_samples)


def _check_options(method: Method, data: Any, options: Options, path: Path | None) -> None:
    if options.client is not None and not hasattr(options.client, "nthreads"):
        raise InputError(f"client= must be a distributed.Client, not a {type(options.client).__name__}")
    if path and options.copy:
        raise InputError("output= writes a file and leaves the data as it is, so it takes no copy=")
    if _is_by_range(method, options) and not isinstance(data, str | os.PathLike):
        raise InputError("with client= the workers read the data themselves: give the path of a file")
    _check_result(method, options, path)
    if not path and (options.client is not None or options.overwrite):
        raise InputError("client= and overwrite= need a file to write, as in output='imputed.zarr'")


def _check_in_memory(method: Method, data: Any, options: Options, key: str) -> None:
    """Refuse a call that could not store its result under ``key``, or would lose the input by it."""
    if not is_anndata(data):
        given = {"details": bool(method.layers), "key_added": key != method.key, "copy": options.copy}
        for name in filter(given.get, given):
            raise InputError(f"{name}= needs an AnnData to store into; pass anndata.AnnData(data)")
    elif options.layer in (key, *(f"{key}_{name}" for name in method.fields)):
        raise InputError(f"the result would replace the input layer {options.layer!r}; choose another key_added=")


def _check_result(method: Method, options: Options, path: Path | None) -> None:
    if options.allow_mismatch and not method.is_saved:
        raise InputError("--allow-mismatch (allow_mismatch= in Python) only serves to apply a saved model")
    if options.client is not None and options.batch_key is None and not method.by_range:
        raise InputError(
            "without --batch-key to name samples for the workers, --scheduler (client= in Python) only applies a "
            "saved model: training runs on one machine"
        )
    if _is_by_range(method, options) and not (path and path.suffix.lower() == ".zarr"):
        raise InputError(
            "the workers write a Zarr store, as only Zarr can be shared: pass --format zarr "
            "(output='imputed.zarr' in Python)"
        )
    if path and format_of(path) == "csv" and method.layers:
        raise InputError("--details (details= in Python) needs a format with layers; choose h5ad, loom or zarr")


def _print_forecast(imputation: Imputation) -> None:
    seconds, memory, least = zip(*(plan.forecast(counts) for _, plan, counts in imputation.each_sample()), strict=True)
    print("Shape: {:,} cells x {:,} genes".format(*imputation.counts.shape))
    print(f"Genes modelled: {imputation.modelled.sum():,}")
    print(f"Expected time on this machine: {'at least' if any(least) else 'about'} {duration(sum(seconds))}")
    print(f"Expected memory: about {max(memory) / 1e9:.1f} GB")
