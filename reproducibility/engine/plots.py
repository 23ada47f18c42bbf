"""The look that all figures share, and the kinds of plot that several use."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from reproducibility.engine.table import POINT, PUBLISHED, SCORE, rows
from reproducibility.methods import published_name

# Ours are from Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {
    "observed": "#8c8c8c",
    "raw": "#8c8c8c",
    "full depth": "#222222",
    "fish": "#222222",
    "bulk": "#222222",
    "disc": "#d55e00",
    "disc-paper": "#8a3200",
    "sdimpute": "#0072b2",
    "sdimpute-r": "#56b4e9",
    "magic": "#009e73",
    "scvi": "#cc79a7",
    "posterior": "#e69f00",
    "gene-means": "#c7c14a",
    "dca": "#6a3d9a",
    "scimpute": "#a6761d",
    "viper": "#66a61e",
    "deepimpute": "#e7298a",
    "scscope": "#17becf",
}
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a user's name with dollar signs stays text
    "axes.formatter.min_exponent": 6,
}
_PUBLISHED_MARK: Any = {
    "marker": "D",
    "s": 16,
    "facecolor": "white",
    "edgecolor": "black",
    "linewidth": 0.9,
    "zorder": 5,
}


def colour(method: str) -> Any:
    """The same in every figure. Any other method takes one by its name."""
    return _COLOURS.get(method.lower()) or matplotlib.colormaps["tab20b"](zlib.crc32(method.encode()) % 20)


@contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):
        yield


def methods_of(table: pd.DataFrame) -> list[str]:
    """Those that were run, in the table's order."""
    return [method for method in table.loc[table["kind"] != PUBLISHED, "method"].unique() if method != "all"]


def panels(figure: SubFigure, n_rows: int, n_columns: int, **options: Any) -> np.ndarray:
    """A grid of axes that always has two dimensions."""
    return figure.subplots(max(n_rows, 1), max(n_columns, 1), squeeze=False, **options)


def log_scale(axes: Axes, which: str = "y") -> None:
    """With plain numbers: the style has no mathematical text."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        getattr(axes, f"{name}axis").set_major_formatter(lambda value, _: f"{value:,.10g}")
        getattr(axes, f"{name}axis").set_minor_formatter("")


def bars(axes: Axes, table: pd.DataFrame, metric: str, errors: pd.Series | None = None) -> None:
    """Each method's score, with `errors` by method, and the published values that `table` holds."""
    scores = rows(table, kind=SCORE, metric=metric)
    methods = list(scores["method"])
    spread = None if errors is None else errors.reindex(methods).fillna(0)
    axes.bar(range(len(methods)), scores["value"], 0.7, yerr=spread, color=[colour(method) for method in methods])
    _name_methods(axes, methods, table, metric)


def boxes(axes: Axes, table: pd.DataFrame, metric: str, published_metric: str = "") -> None:
    """Each method's points of `metric`, without the outliers, and the published values of `published_metric`."""
    groups = dict(list(rows(table, kind=POINT, metric=metric).groupby("method", sort=False)["value"]))
    for position, (method, values) in enumerate(groups.items()):
        axes.boxplot(
            values.dropna(),
            positions=[position],
            widths=0.65,
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": colour(method), "linewidth": 0.7},
            medianprops={"color": "black"},
            whiskerprops={"linewidth": 0.7},
        )
    _name_methods(axes, list(groups), table, published_metric)


def scatter_groups(axes: Axes, points: pd.DataFrame, groups: Iterable[str] | None = None) -> None:
    """An embedding (`x`, `y`) coloured by `group`. Pass the same `groups` to panels that share a legend."""
    groups = sorted(points["group"].unique()) if groups is None else list(groups)
    palette = matplotlib.colormaps["tab10" if len(groups) <= 10 else "tab20"]
    size = float(np.clip(4000 / max(len(points), 1), 0.3, 12))
    for number, group in enumerate(groups):
        part = points[points["group"] == group]
        axes.scatter(part["x"], part["y"], size, color=palette(number % palette.N), lw=0, label=group, rasterized=True)
    axes.set(xticks=[], yticks=[])


def _name_methods(axes: Axes, methods: list[str], table: pd.DataFrame, metric: str) -> None:
    """Label the x axis. Published values are diamonds; methods that were not run have only that, on a grey band."""
    published = rows(table, kind=PUBLISHED, metric=metric).dropna(subset="value").drop_duplicates("method")
    values = dict(zip(published["method"], published["value"], strict=True))
    names = [published_name(method, published["case"].iloc[0] if values else "") for method in methods]
    others = [name for name in values if name not in names]
    if values:
        heights = [values.get(name, np.nan) for name in names + others]
        axes.scatter(range(len(heights)), heights, **_PUBLISHED_MARK)
    labels = methods + [f"{name} (published)" for name in others]
    if others:
        axes.axvspan(len(methods) - 0.5, len(labels) - 0.5, color="#f0f0f0", lw=0, zorder=0)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, max(len(labels), 1) - 0.5)
