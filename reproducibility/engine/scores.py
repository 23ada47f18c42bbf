"""Our numbers beside the published ones, with a verdict for each."""

from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disc.io.text import as_written
from reproducibility.engine.figure import Figure, Tolerance
from reproducibility.engine.study import PAPER, Profile
from reproducibility.engine.table import PUBLISHED, SCORE, rows, tidy, write_csv
from reproducibility.methods import FULL_DEPTH, OBSERVED, published_name

COLUMNS = ["paper", "figure", "dataset", "method", "metric", "value", "published", "profile"]
DETAILS = ["difference", "tolerance", "verdict", "reason"]

# The originals in everything, and numbers of the data itself.
_CAN_REPRODUCE = ("disc-paper", "sdimpute-r", OBSERVED, FULL_DEPTH, "FISH", "all")
_CAN_IMPROVE = ("disc", "sdimpute")

# A data set of its own here, which the published numbers hold as a case of another.
_PUBLISHED_WITH = {"PBMC-30": ("PBMC", "ds0.3 repeat 2")}


@cache
def published_numbers() -> pd.DataFrame:
    """As text: a few values are words, such as "out of memory"."""
    with (resources.files("data_manifests") / "reference_numbers.csv").open(encoding="utf-8") as file:
        numbers = pd.read_csv(file, dtype=str, keep_default_na=False)
    renamed = {f"{other} {case}": f"{name} {case}" for name, (other, case) in _PUBLISHED_WITH.items()}
    return numbers.replace({"dataset": renamed, "method": {"Raw and SDImpute": "SDImpute"}})


def published_rows(figure: Figure, dataset: str) -> pd.DataFrame:
    """The figure's published numbers for one of the paper's data sets, as rows of its table."""
    numbers = rows(published_numbers(), paper=figure.paper)
    numbers = numbers[numbers["figure"].map(figure.covers) & (numbers["dataset"] + " ").str.startswith(dataset + " ")]
    values = pd.to_numeric(numbers["value"], errors="coerce")
    return tidy(
        numbers.assign(
            case=numbers["dataset"].str.removeprefix(dataset).str.strip(),
            dataset=dataset,
            kind=PUBLISHED,
            panel=numbers["figure"],
            item=numbers["value"].where(values.isna()),
            value=values,
        )
    )


def verdict(method: str, value: float, published: float, tolerance: Tolerance | None, profile: Profile) -> str:
    if profile != PAPER:
        return "stand-in data"
    if np.isnan(published):
        return "not published"
    if abs(value - published) <= allowed_difference(published, tolerance) + 1e-12:
        return "reproduced" if method in _CAN_REPRODUCE else "matches"
    side = "lower" if value < published else "higher" if value > published else "undefined"
    return "better" if method in _CAN_IMPROVE and tolerance and tolerance.better == side else "differs"


def allowed_difference(published: float, tolerance: Tolerance | None) -> float:
    """Without a declared tolerance, a number must be exact."""
    return 0.0 if tolerance is None else tolerance.amount * (abs(published) if tolerance.relative else 1)


def compare(figure: Figure, profile: Profile, table: pd.DataFrame, records: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each score, and on the paper's data one for each published number that has no score."""
    numbers = published_numbers()
    keys = zip(*(numbers[name] for name in COLUMNS[:5]), strict=True)
    known = dict(zip(keys, pd.to_numeric(numbers["value"], errors="coerce"), strict=True))
    compared, met = [], set()

    def add(row: Any, dataset: str, value: float, published: float, outcome: str, reason: str = "") -> None:
        tolerance = figure.tolerance(row.metric)
        allowed = np.nan if np.isnan(value - published) else allowed_difference(published, tolerance)
        first = (figure.paper, row.panel, f"{dataset} {row.case}".strip(), row.method, row.metric, value, published)
        compared.append((*first, profile.name, value - published, allowed, outcome, reason))

    for row in rows(table, kind=SCORE).itertuples():
        original = records[row.dataset]["paper_dataset"]
        method = published_name(row.method, row.case)
        met.add(key := (figure.paper, row.panel, f"{original} {row.case}".strip(), method, row.metric))
        published = known.get(key, np.nan)
        shown = row.dataset if original in (row.dataset, "") else f"{row.dataset} for {original}"
        add(
            row,
            shown,
            row.value,
            published,
            verdict(row.method, row.value, published, figure.tolerance(row.metric), profile),
        )
    for dataset in figure.datasets if profile == PAPER else ():
        for row in published_rows(figure, dataset).itertuples():
            if (figure.paper, row.panel, f"{dataset} {row.case}".strip(), row.method, row.metric) not in met:
                add(row, dataset, np.nan, row.value, "not run", _why_not(row, records.get(dataset)))
    return pd.DataFrame(compared, columns=COLUMNS + DETAILS)


def _why_not(row: Any, record: Mapping[str, Any] | None) -> str:
    if record is None or record.get("not_run"):
        return record["not_run"] if record else "the data set was not asked for"
    if row.method in (published_name(method, row.case) for method in (*record["methods"], "all", "FISH")):
        return "this number is not computed"
    reasons = [why for method, why in record["left_out"].items() if published_name(method, row.case) == row.method]
    return reasons[0] if reasons else "the method was not among those run"


def read_scores(path: Path) -> pd.DataFrame:
    numbers = ["value", "published", "difference", "tolerance"]
    text = dict.fromkeys(set(COLUMNS + DETAILS) - set(numbers), as_written)
    return pd.read_csv(path, converters=text)


def collect_scores(out_dir: Path) -> Path:
    """Write OUT/scores.csv: every measured number of every figure and benchmark in the folder."""
    paths = sorted([*out_dir.glob("figures/*/*/scores.csv"), *out_dir.glob("benchmark/*/scores.csv")])
    parts = [read_scores(path) for path in paths]
    parts = [part.loc[part.get("verdict", part["profile"]) != "not run", COLUMNS] for part in parts]
    parts = [part for part in parts if len(part)] or [pd.DataFrame(columns=COLUMNS)]
    write_csv(pd.concat(parts), out_dir / "scores.csv")
    return out_dir / "scores.csv"
