"""The commands `list`, `fetch`, `run` and `report`."""

import argparse
import logging
from dataclasses import replace
from typing import Any

from disc.io import InputError
from reproducibility.methods import METHODS, OBSERVED, PEERS
from reproducibility.options import (
    add_folder,
    add_names,
    add_overwrite,
    add_study_options,
    positive_number,
    split_names,
    study_from,
)

logger = logging.getLogger(__name__)


def add_commands(subparsers: Any) -> None:
    listing = subparsers.add_parser("list", help="show the figures, data sets and methods")
    fetch = subparsers.add_parser("fetch", help="download the papers' data sets, or build the peers' environments")
    fetch.add_argument("datasets", nargs="*", metavar="DATASET", help="names as in list, or all")
    fetch.add_argument("--datasets", nargs="+", dest="more", default=[], help=argparse.SUPPRESS)
    fetch.add_argument("--authors", action="store_true", help="add the DISC authors' draws and each method's result")
    peers = f"build these peers' environments: {', '.join(PEERS)}, or all"
    add_names(fetch, "--methods", f"{peers}. With --authors, get only these results of theirs; observed is none")
    run = subparsers.add_parser("run", help="make figures and compare them with the published numbers")
    run.add_argument("figures", nargs="+", metavar="FIGURE", help="such as disc-4 or sdimpute-S16; or all")
    run.add_argument(
        "--profile",
        choices=("paper", "authors", "stand-in", "quick"),
        default="paper",
        help="the paper's data (the default); the DISC authors' deposited inputs and results, with no training; "
        "cut-down data of the same kind; or small simulations",
    )
    add_names(run, "--datasets", "only these data sets")
    repeats = "the draws to impute (default: 5 under the profile paper, else 1)"
    run.add_argument("--repeats", type=positive_number, metavar="N", help=repeats)
    add_study_options(run)
    report = subparsers.add_parser("report", help="print the scorecard of the figures in OUT, and write report.html")
    add_overwrite(report)
    for parser, function in ((listing, _list), (fetch, _fetch), (run, _run), (report, _report)):
        parser.set_defaults(run=function)
        add_folder(parser, "data")
        if parser is not run:
            add_folder(parser, "out")
        if parser in (listing, fetch):
            add_folder(parser, "env")


def _list(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Table

    from reproducibility.datasets import dataset_names, missing_files
    from reproducibility.engine.cache import check_installed
    from reproducibility.engine.external import external_methods
    from reproducibility.errors import NotRun
    from reproducibility.figures import all_figures

    figures = Table("Figure", "Also", "Shows", "The paper's data", "Deposited", "Stand-ins", box=None)
    for one in all_figures():
        data = (", ".join(names) for names in (one.datasets, one.deposited, one.stand_ins))
        figures.add_row(one.name, " ".join(one.numbers[1:]), one.title, *data)
    datasets = Table("Data set", f"In {args.data_dir}", box=None)
    for name in dataset_names():
        missing = missing_files(name, args.data_dir)
        datasets.add_row(name, f"lacks {', '.join(missing)}" if missing else "ready")
    methods = Table("Method", "State", box=None)
    methods.add_row(OBSERVED, "ready")
    for name in METHODS:
        try:
            check_installed(name, args.env_dir)
            methods.add_row(name, "ready")
        except NotRun as reason:
            methods.add_row(name, str(reason))
    for name in external_methods(args.out_dir / "external"):
        methods.add_row(name, "result files")
    for table in (figures, datasets, methods):
        Console(markup=False, emoji=False).print(table, "")


def _fetch(args: argparse.Namespace) -> None:
    from reproducibility.datasets.fetch import fetch_datasets
    from reproducibility.methods.environments import Environment, build_environments, check_buildable

    names = split_names(args.datasets + args.more)
    peers = [] if args.authors else _peers_named(args.methods or [])
    if not (names or peers):
        raise InputError("name the data sets to download, or all (several GB), or --methods; list shows them")
    environments = {name: Environment(METHODS[name].adapter, args.env_dir) for name in peers}
    check_buildable(environments.values())
    if names:
        fetch_datasets(names, args.data_dir, args.authors, args.methods if args.authors else None)
    build_environments(environments)


def _peers_named(names: list[str]) -> list[str]:
    if unknown := [name for name in names if name.lower() not in (*PEERS, "all")]:
        raise InputError(
            f"--methods: there is no environment to build for {unknown[0]!r}; choose from {', '.join(PEERS)}, or all. "
            "The DISC authors' deposited results need --authors"
        )
    return [peer for peer in PEERS if {peer, "all"} & set(map(str.lower, names))]


def _run(args: argparse.Namespace) -> None:
    from reproducibility.engine.report import check_report
    from reproducibility.engine.runner import run_figures
    from reproducibility.engine.study import AUTHORS, PAPER, PROFILES
    from reproducibility.figures import find_figures

    figures, profile = find_figures(split_names(args.figures)), PROFILES[args.profile]
    if (args.repeats or 0) > PAPER.repeats:
        raise InputError(f"--repeats is at most {PAPER.repeats}, the number of draws in the paper")
    if (args.repeats or 0) > 1 and profile == AUTHORS:
        raise InputError("--repeats would do nothing: the authors deposited one draw")
    if (args.repeats or 0) > 1 and not any(figure.repeated for figure in figures):
        raise InputError("--repeats would do nothing: none of these figures repeats its draw")
    with study_from(args, profile) as study:
        check_report(study.outputs)
        study = replace(study, repeats=args.repeats or study.repeats, data_dir=args.data_dir)
        outcome = run_figures(figures, study, args.datasets)
    _report(args, quietly=not outcome.made)
    if not outcome.made:
        raise InputError(f"nothing was run. {outcome.not_run[0]}")
    logger.info("Figures: %s\nScores: %s", args.out_dir / "figures", args.out_dir / "scores.csv")
    if outcome.failures:
        raise ChildProcessError(f"the rest was made, but these failed: {'; '.join(outcome.failures)}")


def _report(args: argparse.Namespace, quietly: bool = False) -> None:
    from reproducibility.engine.report import PAGE, write_report
    from reproducibility.figures import all_figures
    from reproducibility.outputs import Outputs

    card = write_report(Outputs(args.out_dir, args.overwrite), all_figures())
    if not quietly:
        print(card.as_text(), flush=True)
        logger.info("Report: %s", args.out_dir / PAGE)
