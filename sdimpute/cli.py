"""The command line."""

import argparse
from collections.abc import Sequence

from disc.run import driver
from disc.run.command import Parser, add_common_arguments
from disc.run.seam import Method
from sdimpute.planning import method_of
from sdimpute.settings import CRITERIA, Request, checked_settings
from sdimpute.variants import VARIANTS


def main(argv: Sequence[str] | None = None) -> int:
    return driver.main(build_parser(), _method, argv)


def build_parser() -> Parser:
    parser = Parser(prog="sdimpute", description="Impute dropouts in single-cell RNA-seq data with SDImpute.")
    add_common_arguments(parser)
    add = parser.add_argument_group("blocks").add_argument
    add("--k", type=int, metavar="N", help="the number of blocks (default: as many as markers tell apart)")
    add("--k-range", type=int, nargs=2, metavar=("A", "B"), help="where --criterion seeks K (2 15; r-package: 5 15)")
    add("--criterion", choices=CRITERIA, help="choose K by silhouette (asw) or Calinski-Harabasz (ch) instead")
    add("--labels", metavar="COLUMN_OR_FILE", help="use these groups of cells as the blocks")
    add("--no-normalize", dest="normalize", action="store_false", help="compare cells without scaling them")
    add("--no-log", dest="log", action="store_false", help="compare cells without taking logarithms")
    add = parser.add_argument_group("imputation").add_argument
    add(
        "--variant",
        choices=list(VARIANTS),
        default=Request.variant,
        help="r-package repeats the R package exactly, defects included (default: %(default)s)",
    )
    add(
        "--neighbors",
        type=int,
        default=Request.neighbors,
        metavar="M",
        help="the kernel's width is the mean distance to this many cells (default: %(default)s)",
    )
    add(
        "--threshold",
        type=float,
        default=Request.threshold,
        metavar="T",
        help="entries with a higher dropout index are replaced (default: %(default)s)",
    )
    add("--details", action="store_true", help="also store the dropout index and which entries changed")
    return parser


def _method(args: argparse.Namespace) -> Method:
    args.allow_transformed |= not args.log
    return method_of(checked_settings(args), args.labels, args.details)
