"""Every setting of DISC, with its default and its check."""

import difflib
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from disc.io import InputError

# What a set of weights fixes: a starting model brings its own.
STRUCTURE = ("depth", "repeat", "dimension_number", "compress_dimension", "output_scale_factor")
STOPPING_RULE = ("warm_up_cells", "round_number", "training_round_size")
# What the statistics of a scan depend on, and with the gene filter all that it reads.
SCALING = ("library_size_factor", "z_score_library_size_factor", "outlier_cutoff", "noise_intensity")
_SCAN = (*SCALING, "min_expressed_cell", "min_expressed_cell_average_expression", "scan_workers")

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def _number(default: Any, low: float, high: float = 1e15, *, whole: bool = False, above: bool = False) -> Any:
    """A numeric setting from `low` (excluded if `above`) to `high`."""
    return field(default=default, metadata={"range": (low, high, whole, above)})


def _choice(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Settings:
    """Checked values. The names are the original's flags and JSON keys; docs/disc.md explains each."""

    # Scan
    min_expressed_cell: int = _number(10, 0, whole=True)
    min_expressed_cell_average_expression: float = _number(1.0, 0)
    library_size_factor: float | str = "median"
    z_score_library_size_factor: float = _number(1e6, 0, above=True)
    outlier_cutoff: float = _number(3.0, 0, above=True)

    # Network
    depth: str = "16_8_1"
    repeat: int = _number(3, 1, 64, whole=True)
    dimension_number: int = _number(512, 1, 65_536, whole=True)
    compress_dimension: int = _number(50, 1, 65_536, whole=True)
    output_scale_factor: float = _number(2.0, 0, above=True)
    noise_intensity: float = _number(0.1, 0, 1)
    dropout_rate: float = _number(0.5, 0, 1, above=True)  # the probability to keep, as in the original

    # Losses
    alpha_r: float = _number(5.0, 0)
    alpha_p1: float = _number(1.5, 0)
    alpha_p2: float = _number(0.35, 0)
    beta_1: float = _number(1.0, 0)
    beta_2: float = _number(1.0, 0)
    beta_3: float = _number(1.0, 0)
    beta_4: float = _number("1.65e-5 * M", 0)
    beta_5: float = _number(6.3e-5, 0)
    beta_6: float = _number(1e-6, 0)
    beta_7: float = _number(1e-6, 0)
    beta_8: float = _number(1e-5, 0)
    beta_9: float = _number(1e-4, 0)
    beta_10: float = _number(1e-4, 0)

    # Training
    learning_rate: float = _number(1e-3, 0, above=True)
    batch_size: int = _number(128, 1, 65_536, whole=True)
    seed: int = _number(0, 0, 2**32 - 1, whole=True)
    schedule: str = _choice("auto", "paper")
    precision: str = _choice("auto", "float32", "bfloat16")
    max_cells: int | None = _number(None, 1, whole=True)
    warm_up_cells: int = _number(5_000_000, 0, whole=True)
    round_number: int = _number(5, 0, whole=True)
    training_round_size: int = _number(50_000, 1, whole=True)

    # Reading; these never change a result
    scan_workers: int = _number(7, 1, 1024, whole=True)
    generator_workers: int = _number(3, 1, 1024, whole=True)

    @property
    def units(self) -> tuple[int, ...]:
        """Units of each gene's hidden layers."""
        return tuple(int(size) for size in self.depth.split("_")[:-1])


DEFAULTS: dict[str, Any] = {setting.name: setting.default for setting in fields(Settings)}


def resolve_settings(given: Mapping[str, Any], n_genes: int | None = None) -> Settings:
    """Check the values that a user gave and fill in the defaults.

    A number may be written as a product such as "1.65e-5 * M", M being `n_genes`. Before the scan has found
    that number, such a product is only checked for its form.
    """
    for name in given:
        if name not in DEFAULTS:
            raise InputError(f"unknown setting {name!r}{suggestion(name, DEFAULTS)}")
    values = DEFAULTS | dict(given)
    for setting in fields(Settings):
        name, value = setting.name, values[setting.name]
        if "range" in setting.metadata and not (value is None and setting.default is None):
            values[name] = _checked_number(name, value, n_genes, *setting.metadata["range"])
        elif "choices" in setting.metadata and value not in setting.metadata["choices"]:
            raise InputError(f"{name} must be {' or '.join(setting.metadata['choices'])}, not {value!r}")
    if values["library_size_factor"] != "median":
        name = "library_size_factor, unless 'median',"
        values["library_size_factor"] = _checked_number(
            name, values["library_size_factor"], n_genes, 0, 1e15, False, True
        )
    if not isinstance(values["depth"], str) or not re.fullmatch(r"([1-9][0-9]{0,3}_){1,32}1", values["depth"]):
        raise InputError(
            f"depth must be layer sizes joined by '_' and ending in 1, such as '16_8_1', not {values['depth']!r}"
        )

    if stopping_flags := [name for name in STOPPING_RULE if name in given]:
        if given.get("schedule") == "auto":
            raise InputError(
                f"{stopping_flags[0]} belongs to the paper schedule: leave it out, or leave out schedule 'auto'"
            )
        values["schedule"] = "paper"
    if values["schedule"] == "paper" and values["precision"] == "bfloat16":
        raise InputError("the paper schedule always trains in float32: leave out precision 'bfloat16'")
    return Settings(**values)


def resolve_scan_settings(given: Mapping[str, Any]) -> Settings:
    """For the scan that finds M, whose own settings therefore cannot be products with M."""
    for name in _SCAN:
        if isinstance(value := given.get(name), str) and "m" in _factors(value):
            raise InputError(
                f"{name} cannot be {value!r}: it is needed to find M, the number of modelled genes; give a number"
            )
    return resolve_settings(given)


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return f"; did you mean {close[0]!r}?" if close else f"; the choices are {', '.join(known)}"


def _factors(product: str) -> list[str]:
    return [factor.strip() for factor in product.lower().split("*")]


def _checked_number(
    name: str, value: Any, n_genes: int | None, low: float, high: float, whole: bool, above: bool
) -> float:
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
