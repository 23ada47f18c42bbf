"""The command line: `python -m disc.posterior`."""

import argparse
from collections.abc import Sequence

from disc.io import InputError
from disc.posterior.method import Settings, method_of
from disc.posterior.model import SavedModel
from disc.run import driver
from disc.run.command import Parser, add_common_arguments, path_argument
from disc.run.seam import Method


def build_parser() -> Parser:
    parser = Parser(
        prog="python -m disc.posterior",
        description="Estimate each cell's true expression from counts of molecules. There is nothing to tune.",
    )
    add_common_arguments(parser)
    add = parser.add_argument_group("the result").add_argument
    add("--details", action="store_true", help="add each value's standard deviation, as the layer posterior_sd")
    add("--depth", type=float, metavar="N", help="give the counts expected at N times the depth, divided by N")
    add("--pretrained-model", type=path_argument, metavar="FILE", help="apply this model.h5, and fit none")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return driver.main(build_parser(), _method, argv)


def _method(args: argparse.Namespace) -> Method:
    settings = Settings(seed=args.seed, depth=args.depth, details=args.details)
    if args.seed and args.pretrained_model:
        raise InputError("--seed only serves fitting, so leave it out with --pretrained-model")
    return method_of(settings, args.allow_transformed, args.pretrained_model and SavedModel.load(args.pretrained_model))
