"""The command line: `python -m disc`, or `disc`."""

import argparse
import logging
from collections.abc import Sequence

from disc import method
from disc.config_file import read_config_file
from disc.io import InputError
from disc.model.planning import load_model
from disc.run import driver
from disc.run.command import Parser, add_common_arguments, path_argument
from disc.run.seam import Method
from disc.settings import DEFAULTS, Request
from disc.train.run_folder import RunFolder

# Flags that are settings: the original's short form, and the help. `disc.settings` has their defaults and checks.
_SETTING_FLAGS = {
    "min_expressed_cell": ("-mc", "model a gene only if it is positive in this many cells; 0 or -1 models all"),
    "min_expressed_cell_average_expression": ("-me", "model a gene only if its mean where positive is above this"),
    "library_size_factor": ("-sf", "the total that cells are scaled to: a number, or median"),
    "batch_size": ("-b", "cells in a training step"),
    "schedule": (None, "auto, or paper: the original's start and stopping rule"),
    "max_cells": (None, "end training once this many cells have been shown"),
    "precision": (None, "auto, float32 or bfloat16, for the large products in training"),
    "warm_up_cells": (None, "cells shown before a round can be the best; it selects --schedule paper"),
    "round_number": (None, "rounds to wait for a better one; it selects --schedule paper"),
    "training_round_size": ("-trs", "cells in a round; it selects --schedule paper"),
    "scan_workers": (None, "parallel readers of the scan"),
    "generator_workers": (None, "parallel readers in training"),
}


def build_parser() -> Parser:
    parser = Parser(prog="disc", description="Impute dropouts in single-cell RNA-seq counts with DISC.")
    add_common_arguments(parser)
    add = parser.add_argument_group("settings").add_argument
    for name, (short, text) in _SETTING_FLAGS.items():
        flags = filter(None, (short, "--" + name.replace("_", "-")))
        default = "" if DEFAULTS[name] is None else f" (default: {DEFAULTS[name]})"
        add(*flags, metavar="NAME" if name in ("schedule", "precision") else "N", help=text + default)
    add("--model-config-file", type=path_argument, metavar="JSON", help="the network's sizes and the losses' weights")
    add("--model-genes", action="store_true", help="model the --genes even if the gene filter would leave them raw")
    add = parser.add_argument_group("the run").add_argument
    add(
        "--pretrained-model",
        type=path_argument,
        metavar="FILE",
        help="the model to start from or to apply: a model.h5, or a .pb of the original",
    )
    add("-tr", "--training", type=int, choices=(0, 1), default=1, help="0 only applies --pretrained-model")
    add("--resume", action="store_true", help="carry on with the stopped run in OUT")
    add("--memory-usage-rate", type=float, metavar="SHARE", help="the share of a GPU's memory to use")
    add("--debug", type=int, nargs="?", const=1, default=0, metavar="1", help="log every loss term")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return driver.main(build_parser(), _method, argv)


def _method(args: argparse.Namespace) -> Method:
    if args.debug:
        method.logger.setLevel(logging.DEBUG)
    flags = {name: value for name in _SETTING_FLAGS if (value := getattr(args, name)) is not None}
    from_file = read_config_file(args.model_config_file) if args.model_config_file else {}
    request = Request(from_file | flags | {"seed": args.seed})
    model = args.pretrained_model and load_model(args.pretrained_model, request)
    _limit_gpu_memory(args)
    if args.training:
        return method.training(request, model, RunFolder(args.out_dir, args.resume, args.overwrite), args.model_genes)
    if not model:
        raise InputError("--training 0 needs a --pretrained-model to apply")
    given = {*flags, *(name for name in ("seed", "model_genes") if getattr(args, name))}
    for name in sorted(given - {"library_size_factor", "scan_workers"}):
        raise InputError(f"--{name.replace('_', '-')} only serves training, so leave it out with --training 0")
    if args.resume and args.scheduler is not None:
        raise InputError("--scheduler takes no --resume with --training 0: a stopped run starts anew")
    return method.applying(request, model)


def _limit_gpu_memory(args: argparse.Namespace) -> None:
    if (share := args.memory_usage_rate) is None:
        return
    if not 0 < share <= 1:
        raise InputError(f"--memory-usage-rate must be above 0 and at most 1, not {share}")
    if args.scheduler is not None:
        raise InputError("--scheduler takes no --memory-usage-rate, which would not reach the workers")
    from disc.network.hardware import limit_gpu_memory

    limit_gpu_memory(share)
