"""The command line: `python -m reproducibility`."""

import argparse
from collections.abc import Sequence

from disc.run.command import Parser, path_argument, run_command
from reproducibility import commands
from reproducibility.benchmark import command as benchmark
from reproducibility.options import add_folder, add_overwrite
from reproducibility.speed import DEFAULT_SECTIONS, SECTIONS, run_speed


def build_parser() -> Parser:
    description = "Reproduce the DISC and SDImpute papers, and benchmark imputation methods."
    parser = Parser(prog="python -m reproducibility", description=description)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = subparsers.add_parser("demo", help="impute simulated counts, print the errors and draw a picture")
    demo.set_defaults(run=_demo)
    add_folder(demo, "out")
    add_overwrite(demo)

    commands.add_commands(subparsers)
    benchmark.add_command(subparsers)

    speed = subparsers.add_parser("speed", help="measure time and memory, beside the original DISC if it is given")
    speed.set_defaults(
        run=lambda args: run_speed(
            args.only, args.data_dir, args.out_dir, args.original_python, args.large, args.overwrite
        )
    )
    add_folder(speed, "data")
    add_folder(speed, "out")
    add_overwrite(speed)
    add = speed.add_argument
    add("--original-python", type=path_argument, metavar="PATH", help="the Python of an environment with disc 1.1.6")
    sections = f"the sections to run: {', '.join(SECTIONS)} (default: {' '.join(DEFAULT_SECTIONS)})"
    add("--only", nargs="+", choices=SECTIONS, default=DEFAULT_SECTIONS, metavar="SECTION", help=sections)
    add("--large", action="store_true", help="add the cases of sdimpute that take minutes")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    return run_command(lambda: args.run(args))


def _demo(args: argparse.Namespace) -> None:
    from reproducibility.demo import run_demo

    run_demo(args.out_dir, overwrite=args.overwrite)
