"""The options that several commands share."""

import argparse
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from disc.io import InputError
from disc.run.command import path_argument
from reproducibility.methods import METHODS, OBSERVED, PEERS

if TYPE_CHECKING:
    from reproducibility.engine.study import Profile, Study

_FOLDERS = {
    "data": ("data", "the data sets' files"),
    "out": ("out", "results and the cache of imputations"),
    "env": ("environments", "the peers' environments"),
}


def add_folder(parser: argparse.ArgumentParser, name: str) -> None:
    default, content = _FOLDERS[name]
    parser.add_argument(
        f"--{name}-dir", type=path_argument, default=default, metavar="DIR", help=f"{content} (default: {default})"
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    text = "replace another run's results, and files that this command did not write"
    parser.add_argument("--overwrite", action="store_true", help=text)


def add_names(parser: argparse.ArgumentParser, flag: str, text: str) -> None:
    """Names apart by spaces or commas."""
    parser.add_argument(flag, nargs="+", action=_Names, metavar="NAME", help=text)


def split_names(words: Iterable[str]) -> list[str]:
    return [name.strip() for word in words for name in word.split(",") if name.strip()]


def positive_number(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes above 0")


def add_study_options(parser: argparse.ArgumentParser) -> None:
    add_folder(parser, "out")
    add_folder(parser, "env")
    add_overwrite(parser)
    add_names(
        parser, "--methods", f"the methods to run: {', '.join([OBSERVED, *METHODS])}, or a folder in OUT/external"
    )
    parser.add_argument(
        "--export",
        nargs="?",
        const="h5ad",
        choices=("h5ad", "loom", "csv"),
        help="also write each input to OUT/inputs, to impute with other tools (default format: h5ad)",
    )
    limit = "stop an imputation after so long, and go on with the rest (default: no limit)"
    parser.add_argument("--time-limit", type=_minutes, metavar="MINUTES", help=limit)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="impute on a Dask cluster whose workers all see OUT")


@contextmanager
def study_from(args: argparse.Namespace, profile: "Profile") -> Iterator["Study"]:
    """From the options of `add_study_options`. Its methods are empty where none were named."""
    from reproducibility.datasets import AUTHORS_METHODS
    from reproducibility.engine.external import external_methods
    from reproducibility.engine.scores import check_collected
    from reproducibility.engine.study import AUTHORS, Study
    from reproducibility.outputs import Outputs

    external = external_methods(args.out_dir / "external")
    for name in sorted({OBSERVED, *METHODS} & set(external) - set(PEERS)):
        raise InputError(f"{args.out_dir / 'external' / name} has the name of a method that runs here; rename it")
    deposited = AUTHORS_METHODS if profile == AUTHORS else ()
    names = [*deposited, *external, OBSERVED, *METHODS]
    known = {name.lower(): name for name in names} | {name: name for name in names}  # MAGIC is theirs, magic ours
    methods = []
    for name in args.methods or ():
        if not (found := known.get(name, known.get(name.lower()))):
            raise InputError(
                f"there is no method {name!r}; choose from {', '.join(dict.fromkeys(names))}, "
                f"or put its results in {args.out_dir / 'external' / name}"
            )
        methods += [found] * (found not in methods)
    if args.scheduler and (methods or deposited) and not set(methods) & set(METHODS) - set(external):
        raise InputError("--scheduler would do nothing: --methods names none that runs here")
    check_collected(Outputs(args.out_dir, args.overwrite))
    args.out_dir.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        client = None
        if args.scheduler:
            from disc.run.cluster import connect

            client = stack.enter_context(connect(args.scheduler))
        yield Study(
            args.out_dir,
            methods,
            profile,
            profile.repeats,
            export_format=args.export,
            client=client,
            overwrite=args.overwrite,
            env_dir=args.env_dir,
            time_limit=args.time_limit,
        )


class _Names(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: object, *_: object
    ) -> None:  # type: ignore[override]
        assert isinstance(values, list)
        if not (names := split_names(values)):
            raise argparse.ArgumentError(self, "no name was given")
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), *names])
