"""Every setting of DISC, with its default and its check."""

import difflib
import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin

from disc.io import InputError

# What a set of weights fixes: a starting model brings its own.
STRUCTURE = ("depth", "repeat", "dimension_number", "compress_dimension", "output_scale_factor")
STOPPING_RULE = ("warm_up_cells", "round_number", "training_round_size")
# What the statistics of a scan depend on, and with the gene filter all that it reads.
SCALING = ("library_size_factor", "z_score_library_size_factor", "outlier_cutoff", "noise_intensity")
_SCAN = (*SCALING, "min_expressed_cell", "min_expressed_cell_average_expression", "scan_workers")

# Numbers run from 0 to 1e15, but for these. As in the original, a negative gene filter is switched off.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("min_expressed_cell", "min_expressed_cell_average_expression"), (-1e15, 1e15)),
    **dict.fromkeys(("dimension_number", "compress_dimension", "batch_size"), (1, 65_536)),
    **dict.fromkeys(("noise_intensity", "dropout_rate"), (0, 1)),
    **dict.fromkeys(("max_cells", "training_round_size"), (1, 1e15)),
    **dict.fromkeys(("scan_workers", "generator_workers"), (1, 1024)),
    "repeat": (1, 64),
    "seed": (0, 2**32 - 1),
}
_NEVER_ZERO = (*SCALING[:3], "output_scale_factor", "dropout_rate", "learning_rate")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The names are the original's flags and JSON keys; the docstring of `disc.DISC` explains each."""

    # Scan
    min_expressed_cell: int = 10
    min_expressed_cell_average_expression: float = 1.0
    library_size_factor: float | Literal["median"] = "median"
    z_score_library_size_factor: float = 1e6
    outlier_cutoff: float = 3.0

    # Network
    depth: str = "16_8_1"
    repeat: int = 3
    dimension_number: int = 512
    compress_dimension: int = 50
    output_scale_factor: float = 2.0
    noise_intensity: float = 0.1
    dropout_rate: float = 0.5  # the probability to keep, as in the original

    # Losses
    alpha_r: float = 5.0
    alpha_p1: float = 1.5
    alpha_p2: float = 0.35
    beta_1: float = 1.0
    beta_2: float = 1.0
    beta_3: float = 1.0
    beta_4: float | str = "1.65e-5 * M"
    beta_5: float = 6.3e-5
    beta_6: float = 1e-6
    beta_7: float = 1e-6
    beta_8: float = 1e-5
    beta_9: float = 1e-4
    beta_10: float = 1e-4

    # Training
    learning_rate: float = 1e-3
    batch_size: int = 128
    seed: int = 0
    schedule: Literal["auto", "paper"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    max_cells: int | None = None
    warm_up_cells: int = 5_000_000
    round_number: int = 5
    training_round_size: int = 50_000

    # Reading; these never change a result
    scan_workers: int = 7
    generator_workers: int = 3

    @property
    def units(self) -> tuple[int, ...]:
        """Units of each gene's hidden layers."""
        return tuple(int(size) for size in self.depth.split("_")[:-1])


DEFAULTS: dict[str, Any] = {setting.name: setting.default for setting in fields(Settings)}


class Request:
    """The settings that a user gave, checked once. A number may be a product such as "1.65e-5 * M"."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = dict(given)
        values = {name: checked(name, value) for name, value in (DEFAULTS | self.given).items()}
        if stopping_flags := [name for name in STOPPING_RULE if name in given]:
            if given.get("schedule") == "auto":
                raise InputError(
                    f"{stopping_flags[0]} belongs to the paper schedule: leave it out, or leave out schedule 'auto'"
                )
            values["schedule"] = "paper"
        if values["schedule"] == "paper" and values["precision"] == "bfloat16":
            raise InputError("the paper schedule always trains in float32: leave out precision 'bfloat16'")
        self.for_scan = Settings(**values)  # M is not known yet, and counts as 1

    def for_genes(self, n_genes: int, model: Settings | None = None, fixed: Sequence[str] = ()) -> Settings:
        """With M = `n_genes`, and with the settings `fixed` as the pretrained `model` has them."""
        products = {name: value for name, value in (DEFAULTS | self.given).items() if _has_m(value)}
        settings = replace(self.for_scan, **{name: checked(name, value, n_genes) for name, value in products.items()})
        for name in fixed:
            if name in self.given and getattr(settings, name) != (value := getattr(model, name)):
                raise InputError(
                    f"the pretrained model has {name} {value}, which cannot be changed to {self.given[name]}"
                )
        return replace(settings, **{name: getattr(model, name) for name in fixed})


def resolve_settings(given: Mapping[str, Any], n_genes: int = 1) -> Settings:
    return Request(given).for_genes(n_genes)


def checked(name: str, value: Any, n_genes: int | None = None) -> Any:
    """One setting's value. Without `n_genes`, a product with M is only checked for its form."""
    if name not in DEFAULTS:
        raise InputError(f"unknown setting {name!r}{suggestion(name, DEFAULTS)}")
    if name == "depth":
        if not isinstance(value, str) or not re.fullmatch(r"([1-9][0-9]{0,3}_){1,32}1", value):
            raise InputError(f"depth must be layer sizes joined by '_' and ending in 1, as in '16_8_1', not {value!r}")
    elif get_origin(kind := Settings.__annotations__[name]) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} must be {' or '.join(get_args(kind))}, not {value!r}")
    elif name in _SCAN and _has_m(value):
        raise InputError(
            f"{name} cannot be {value!r}: it is needed to find M, the number of modelled genes; give a number"
        )
    elif (name, value) not in (("max_cells", None), ("library_size_factor", "median")):
        return _checked_number(name, value, n_genes, whole=int in (kind, *get_args(kind)))
    return value


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return f"; did you mean {close[0]!r}?" if close else f"; the choices are {', '.join(known)}"


def _factors(product: str) -> list[str]:
    return [factor.strip() for factor in product.lower().split("*")]


def _has_m(value: Any) -> bool:
    return isinstance(value, str) and "m" in _factors(value)


def _checked_number(name: str, value: Any, n_genes: int | None, whole: bool) -> float:
    (low, high), above = _RANGES.get(name, (0, 1e15)), name in _NEVER_ZERO
    name += ", unless 'median'," if name == "library_size_factor" else ""
    number = math.nan
    if isinstance(value, str):
        factors = _factors(value)
        if not all(factor == "m" or _DECIMAL.fullmatch(factor) for factor in factors):
            raise InputError(f"{name} must be a number or a product such as '1.65e-5 * M', not {value!r}")
        number = math.prod((n_genes or 1) if factor == "m" else float(factor) for factor in factors)
        if n_genes is None and "m" in factors and number >= 0:
            return number
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(min(max(value, -1e300), 1e300))  # type: ignore[type-var,arg-type]
    if not (low <= number <= high) or (above and number == low) or (whole and number != int(number)):
        kind = "a whole number" if whole else "a number"
        limits = f"above {low:g}" if above else f"of at least {low:g}"
        raise InputError(f"{name} must be {kind} {limits} and at most {high:.10g}, not {value!r}")
    return int(number) if whole else number
