"""The settings of a run, checked before any input is read."""

import logging
from argparse import Namespace
from dataclasses import KW_ONLY, asdict, dataclass
from numbers import Integral, Real
from typing import Any

from disc.io import InputError
from sdimpute.variants import REPAIRED, VARIANTS, Variant

logger = logging.getLogger("sdimpute")

CRITERIA = ("asw", "ch")
AUTOMATIC = "auto"  # the criterion of a repaired run in which no option speaks of the blocks
MAX_K = 1_000
MAX_K_RANGE = 100


@dataclass(frozen=True)
class Request:
    """The settings as the user gives them, with their defaults. A command's arguments have the same names."""

    k: int | None = None
    labels: Any = None
    neighbors: int = 15
    threshold: float = 0.5
    variant: str = REPAIRED.name
    normalize: bool = True
    log: bool = True
    seed: int = 0
    _: KW_ONLY
    criterion: str | None = None
    k_range: tuple[int, int] | None = None
    details: bool = False


@dataclass(frozen=True)
class Settings:
    variant: Variant
    k: int | None
    k_range: tuple[int, int]
    criterion: str
    labelled: bool  # the user's labels are the blocks
    neighbors: int
    threshold: float
    normalize: bool
    log: bool
    seed: int

    @property
    def automatic(self) -> bool:
        return self.criterion == AUTOMATIC

    def record(self) -> dict[str, Any]:
        """The settings that applied, for storing with the result."""
        record = asdict(self) | {"variant": self.variant.name, "k_range": list(self.k_range)}
        if self.k is None:
            del record["k"]
        if self.k is not None or self.labelled:
            del record["k_range"], record["criterion"]
        elif self.automatic:
            del record["k_range"]
        return record


def checked_settings(asked: Request | Namespace) -> Settings:
    """Refuse values out of range and options that would do nothing, and settle how the blocks are found."""
    variant, k, k_range, criterion = asked.variant, asked.k, asked.k_range, asked.criterion
    threshold, labelled = asked.threshold, asked.labels is not None
    if variant not in VARIANTS:
        raise InputError(f"{_option('variant')} must be {' or '.join(VARIANTS)}, not {variant!r}.")
    if criterion not in (None, *CRITERIA):
        raise InputError(f"{_option('criterion')} must be {' or '.join(CRITERIA)}, not {criterion!r}.")
    if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise InputError(f"{_option('threshold')} must lie strictly between 0 and 1, not {threshold!r}.")

    if labelled and k is not None:
        raise InputError(f"{_option('k')} and {_option('labels')} both set the blocks: give only one.")
    for name, value in {"k_range": k_range, "criterion": criterion}.items():
        if value is not None and (labelled or k is not None):
            given = _option("labels" if labelled else "k")
            raise InputError(f"{_option(name)} only serves to choose K, so it does nothing beside {given}.")

    automatic = VARIANTS[variant].safeguarded and not labelled and k is None and k_range is None
    settings = Settings(
        variant=VARIANTS[variant],
        k=None if k is None else _whole_number("k", k, 1, MAX_K),
        k_range=VARIANTS[variant].k_range if k_range is None else _checked_range(k_range),
        criterion=criterion or (AUTOMATIC if automatic else CRITERIA[0]),
        labelled=labelled,
        neighbors=_whole_number("neighbors", asked.neighbors, 1, 2**31 - 1),
        threshold=float(threshold),
        normalize=bool(asked.normalize),
        log=bool(asked.log),
        seed=_whole_number("seed", asked.seed, 0, 2**32 - 1),
    )
    # Not refused: the paper sets M on the Camp data, and a rerun must be able to pass the same settings.
    if asked.neighbors != Request.neighbors and not settings.variant.gaussian_kernel:
        logger.warning("The r-package variant ignores the number of neighbours, as the R package does.")
    return settings


def _checked_range(k_range: Any) -> tuple[int, int]:
    if not isinstance(k_range, tuple | list) or len(k_range) != 2:
        raise InputError(f"{_option('k_range')} takes the lowest and the highest K, not {k_range!r}.")
    low = _whole_number("k_range", k_range[0], 2, MAX_K_RANGE)
    return low, _whole_number("k_range", k_range[1], low, MAX_K_RANGE)


def _whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{_option(name)} needs a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')} ({name}= in Python)"
