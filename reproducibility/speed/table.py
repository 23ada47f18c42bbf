"""Benchmark figures, as they are printed and saved."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import pandas as pd

from disc.io import atomic_path

SHAPES = (500, 3000), (12_000, 20_000)  # cells x genes of a small and a large simulated input


class Row(NamedTuple):
    case: str
    measure: str
    ours: float
    unit: str = ""
    original: float | None = None  # the same measure of the original, where it was taken in the same run


def seconds_of(call: Callable[[], object]) -> float:
    started = perf_counter()
    call()
    return perf_counter() - started


def write_table(title: str, rows: list[Row], path: Path) -> None:
    """The ratio is the original's figure over ours."""
    frame = pd.DataFrame(rows, columns=Row._fields).astype({"original": float})
    frame["ratio"] = frame["original"] / frame["ours"]
    with atomic_path(path) as draft:
        frame.to_csv(draft, index=False)
    shown = frame.dropna(axis=1, how="all").to_string(index=False, na_rep="", float_format=_four_digits)
    print(f"\n{title}\n{shown}", flush=True)


def _four_digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
