"""A whole benchmark: check everything, impute and score each experiment, report, and save."""

import argparse
import hashlib
import logging
import re
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from disc.io import InputError, user_path
from disc.io.text import plain_name
from disc.run.command import open_from_arguments
from disc.run.labels import resolve_labels
from disc.run.output import result_path
from reproducibility.benchmark import experiments, report
from reproducibility.benchmark.data import Sample, draw_sample, whole_input
from reproducibility.benchmark.measures import NULL
from reproducibility.benchmark.place import Place
from reproducibility.benchmark.ranking import BASELINES
from reproducibility.benchmark.saving import save_imputation
from reproducibility.engine.cache import versions
from reproducibility.engine.external import external_methods
from reproducibility.engine.inputs import Imputation, Input
from reproducibility.engine.study import PAPER, Study
from reproducibility.errors import Failed, NotRun, require
from reproducibility.methods import METHODS
from reproducibility.options import study_from

logger = logging.getLogger(__name__)

_LONGEST_NAME = 60


@dataclass
class _Benchmark:
    """Collects the scores, and what was left out of which part."""

    study: Study
    notes: list[str]
    rows: list[tuple[str, str, float]] = field(default_factory=list)
    left_out: dict[str, NotRun] = field(default_factory=dict)

    def impute(self, given: Input, methods: list[str]) -> dict[str, Imputation]:
        study = replace(self.study, left_out={})
        results = study.impute(given, methods=methods)
        self.left_out |= {f"{method} on {given.label}": reason for method, reason in study.left_out.items()}
        return results

    def run(self, experiment: experiments.Experiment, methods: list[str]) -> list[str]:
        """Score `methods`, and return those that could run."""
        logger.info(experiment.description)
        self.notes.append(experiment.description)
        results = self.impute(experiment.given, methods)
        for method, result in results.items():
            self.rows += [(method, *score) for score in experiment.score(result).items()]
        return list(results)


def run_benchmark(args: argparse.Namespace) -> None:
    _check_options(args)
    name = _name_of(args)
    folder = args.out_dir / "benchmark" / re.sub(r"^\.|[^\w.-]", "_", name)
    args.methods = [*BASELINES, *(args.methods or _default_methods(args.out_dir)), *(args.save or ())]
    with study_from(args, replace(PAPER, training_cells=args.training_cells)) as study:
        if args.training_cells and not _trains(study):
            raise InputError("--training-cells would do nothing: name a network, such as disc or scvi, in --methods")
        to_save = [method for method in study.methods if method.lower() in map(str.lower, args.save or ())]
        targets = {method: folder / f"{method}{result_path(args).suffix}" for method in to_save}
        label_files = [user_path(args.labels)] if args.labels and user_path(args.labels).is_file() else []
        place = Place(study.outputs, folder, [args.dataset, *label_files])
        place.check_files(targets.values())
        with open_from_arguments(args) as counts:
            sample = draw_sample(
                name,
                counts,
                None if args.labels is None else resolve_labels(counts, args.labels),
                args.sample_cells,
                args.sample_genes,
                round_anything=args.allow_transformed,
                imputes_rare_genes=args.open_problems,
            )
            whole = whole_input(name, counts) if targets else None
            place.check_scores(setup := _setup(sample, args), study.methods)
            benchmark = _score(study, sample, args.open_problems)
            _report(benchmark, setup, place)
            if whole is not None:
                for method, result in benchmark.impute(whole, to_save).items():
                    with place.saving(targets[method]):
                        save_imputation(targets[method], counts, method, result)
                    logger.info("Saved %s", targets.pop(method))
    failed = [what for what, reason in benchmark.left_out.items() if isinstance(reason, Failed)]
    if failed := failed + [f"saving {method}" for method in targets]:
        raise ChildProcessError(f"the rest was made, but these failed: {'; '.join(failed)}")


def _check_options(args: argparse.Namespace) -> None:
    if not args.save and args.format:
        raise InputError("--format applies to the matrix that --save METHOD writes; add that")
    try:
        require("skmisc", "reproduce")
    except NotRun as reason:
        raise InputError(str(reason)) from None


def _name_of(args: argparse.Namespace) -> str:
    if args.name is None:
        return Path(plain_name(args.dataset.resolve())).stem.strip()[:_LONGEST_NAME] or "counts"
    if not 0 < len(args.name.strip()) <= _LONGEST_NAME:
        raise InputError(f"--name must have from 1 to {_LONGEST_NAME} characters")
    return args.name.strip()


def _default_methods(out_dir: Path) -> list[str]:
    """Those that take seconds."""
    return ["sdimpute", *(["magic"] if find_spec("magic") else []), *external_methods(out_dir / "external")]


def _trains(study: Study) -> bool:
    return any(METHODS[method].trains for method in study.methods if method in METHODS)


def _score(study: Study, sample: Sample, open_problems: bool) -> _Benchmark:
    for note in sample.notes:
        logger.warning(note)
    benchmark = _Benchmark(study, list(sample.notes))
    if not _trains(study):
        logger.info("disc and scvi train for minutes to hours, so they run only when --methods names them.")
    elif study.profile.training_cells:
        benchmark.notes.append(f"Training was ended after {study.profile.training_cells:,} cells had been shown.")
    types = experiments.cell_types(sample)
    methods = benchmark.run(experiments.half_depth(sample, types), list(study.methods))
    try:
        benchmark.run(experiments.null_test(sample, types), methods)
    except NotRun as reason:
        study.leave_out(f"The {NULL}", reason)
        benchmark.left_out[NULL] = reason
    if open_problems:
        benchmark.run(experiments.open_problems(sample), methods)
    return benchmark


def _setup(sample: Sample, args: argparse.Namespace) -> dict[str, Any]:
    """What the scores depend on, besides the methods."""
    types = None if sample.labels is None else pd.factorize(sample.labels)[0]
    return {
        "name": sample.full.label,
        "file": args.dataset.resolve().name,
        "shape": sample.full.data.shape,
        "fingerprint": sample.full.fingerprint,
        "labels": None if types is None else hashlib.sha256(types).hexdigest(),
        "training_cells": args.training_cells,
        "open_problems": args.open_problems,
    }


def _report(benchmark: _Benchmark, setup: dict[str, Any], place: Place) -> None:
    record = setup | {
        "notes": benchmark.notes,
        "left_out": {what: str(reason) for what, reason in benchmark.left_out.items()},
        "versions": versions(),
        "imputations": benchmark.study.imputations,
    }
    scores = pd.DataFrame(benchmark.rows, columns=["method", "metric", "value"]).dropna()
    with place.writing_results(setup, benchmark.study.methods):
        report.write_results(place.folder, scores, record)
    logger.info("Scores: %s\nPage: %s", *report.write_page(place.outputs))
    report.print_ranking(place.folder, record)
