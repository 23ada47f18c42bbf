"""The command `benchmark`."""

import argparse
from typing import Any

from disc.io.results import FORMATS
from disc.run.command import add_reading_arguments
from reproducibility.options import add_names, add_study_options, positive_number

_DESCRIPTION = (
    "Score imputation methods on your own counts. The input, gene-means and posterior are always scored. Without "
    "--methods, so are sdimpute, magic if it is installed, and the results in OUT/external. disc, scvi and the "
    "other peers take minutes to hours, and run only when they are named."
)


def add_command(subparsers: Any) -> None:
    summary = "find out whether imputation helps on your counts, and which method"
    parser = subparsers.add_parser("benchmark", help=summary, description=_DESCRIPTION)
    parser.set_defaults(run=_benchmark)
    add = add_reading_arguments(parser).add_argument
    add("--labels", metavar="COLUMN_OR_FILE", help="cell types, for the separation scores and the null test")
    add("--name", help="the benchmark's name (default: the file's)")
    add_study_options(parser)
    parser.add_argument("--open-problems", action="store_true", help="add that protocol: one more imputation each")

    add = parser.add_argument_group("large data and slow methods").add_argument
    add("--sample-cells", type=positive_number, metavar="N", help="benchmark on this many random cells")
    add("--sample-genes", type=positive_number, metavar="N", help="benchmark on this many random expressed genes")
    add("--training-cells", type=positive_number, metavar="N", help="end each network's training after N cells")

    saving = parser.add_argument_group("taking the winner")
    add_names(saving, "--save", "impute the whole file with these methods, into OUT/benchmark/NAME/METHOD.FORMAT")
    saving.add_argument("--format", choices=FORMATS, type=str.lower, help="default: loom for loom input, else h5ad")


def _benchmark(args: argparse.Namespace) -> None:
    from reproducibility.benchmark.run import run_benchmark

    run_benchmark(args)
