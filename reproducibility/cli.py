"""The command line: `python -m reproducibility`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from disc.io import Parser, run_command
from reproducibility.speed import DEFAULT_SECTIONS, SECTIONS, run_speed


def build_parser() -> Parser:
    parser = Parser(prog="python -m reproducibility", description="Demonstrate and benchmark DISC and SDImpute.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="impute simulated counts, print the errors and draw a picture")
    demo.set_defaults(run=_demo)

    speed = commands.add_parser("speed", help="measure time and memory, beside the original DISC if it is given")
    speed.set_defaults(
        run=lambda args: run_speed(args.only, args.data_dir, args.out_dir, args.original_python, args.large)
    )
    add = speed.add_argument
    add(
        "--data-dir",
        type=Path,
        required=True,
        metavar="DIR",
        help="the .h5ad files named in docs/performance.md",
    )
    add("--original-python", type=Path, metavar="PATH", help="the Python of an environment with disc 1.1.6")
    sections = f"of {', '.join(SECTIONS)} (default: {' '.join(DEFAULT_SECTIONS)})"
    add("--only", nargs="+", choices=SECTIONS, default=DEFAULT_SECTIONS, metavar="SECTION", help=sections)
    add("--large", action="store_true", help="add the cases of sdimpute that take minutes")

    for command in (demo, speed):
        command.add_argument("--out-dir", type=Path, default=Path("out"), metavar="DIR", help="default: out")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    return run_command(lambda: args.run(args))


def _demo(args: argparse.Namespace) -> None:
    from reproducibility.demo import run_demo

    run_demo(args.out_dir)
