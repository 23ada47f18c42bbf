"""The look that all figures share, and the kinds of plot that several use."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D

from reproducibility.engine.table import POINT, PUBLISHED, SCORE, rows
from reproducibility.methods import published_name

PER_LINE = 9  # panels of one method each: the input and the DISC paper's eight methods fill a line

# Ours are from Okabe and Ito's palette, which colour-blind readers can tell apart. A result of the DISC authors has
# the symbol of the same method run here, in a darker shade. No method has the diamond, which marks published values.
_LOOKS: dict[str, tuple[Any, str]] = {
    "observed": ("#8c8c8c", "o"),
    "full depth": ("#444444", "8"),
    "FISH": ("#111111", "x"),
    "bulk": ("#111111", "+"),
    "DISC": ("#b2182b", "s"),
    "DISC features": ("#e58f99", "P"),
    "disc": ("#d55e00", "s"),
    "disc features": ("#f5b183", "P"),
    "disc-paper": ("#6b2e00", "H"),
    "disc-paper features": ("#b59479", "P"),
    "sdimpute": ("#0072b2", "^"),
    "sdimpute-r": ("#56b4e9", "v"),
    "posterior": ("#e69f00", "*"),
    "posterior features": ("#f3cf80", "P"),
    "posterior-depth2": ("#f0d442", "X"),
    "gene-means": ("#c9c2a6", "|"),
    "magic": ("#009e73", "<"),
    "MAGIC": ("#00543d", "<"),
    "scvi": ("#cc79a7", ">"),
    "scVI": ("#862d63", ">"),
    "DCA": ("#8763c9", "p"),
    "scImpute": ("#a6761d", "h"),
    "VIPER": ("#8fbf26", "1"),
    "DeepImpute": ("#f0369c", "2"),
    "scScope": ("#17becf", "3"),
    "SAVER": ("#1f2a6b", "4"),
    "magic-paper": ("#2e7d32", "<"),
    "magic-1.5": ("#7fd1b9", "<"),
    "scvi-paper": ("#a8487f", ">"),
    "scvi-0.3": ("#e6b8d1", ">"),
    "dca": ("#b39ddb", "p"),
    "deepimpute": ("#f78fc6", "2"),
    "scscope-paper": ("#0e7c87", "3"),
    "scscope": ("#8adfe8", "3"),
    "saver": ("#5c6bc0", "4"),
    "drimpute": ("#6d6a1f", "_"),
    "alra": ("#546e7a", "."),
}
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a user's name with dollar signs stays text
    "axes.formatter.min_exponent": 6,
    "axes.formatter.useoffset": False,
}
PUBLISHED_MARK: Any = {"marker": "D", "s": 16, "facecolor": "white", "edgecolor": "black", "lw": 0.9, "zorder": 5}


def look(method: str) -> dict[str, Any]:
    """The `color` and `marker` of a method, the same in every figure. Any other method takes them by its name."""
    number = zlib.crc32(method.encode())
    other = matplotlib.colormaps["tab20b"](number % 20), "os^v<>phPX*"[number % 11]
    shade, marker = _LOOKS.get(method) or _LOOKS.get(published_name(method), other)
    return {"color": shade, "marker": marker}


def colour(method: str) -> Any:
    return look(method)["color"]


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


def lines_for(count: int, per_line: int = PER_LINE) -> int:
    return math.ceil(count / per_line)


def wrapped(figure: SubFigure, count: int, per_line: int = PER_LINE, **options: Any) -> list[Axes]:
    """`count` axes in `lines_for` lines of about equal length."""
    lines = lines_for(count, per_line)
    grid = panels(figure, lines, math.ceil(count / lines), **options)
    for column, spare in enumerate(grid[-1]):
        if (lines - 1) * grid.shape[1] + column >= count:
            spare.remove()
            grid[-2, column].tick_params(labelbottom=True)  # shared axes are numbered only in the last line
    return list(grid.flat[:count])


def stacked(figure: SubFigure, heights: Sequence[float]) -> np.ndarray:
    """Parts of a figure, one below the other."""
    return figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]


def name_panels(figure: SubFigure, title: str, x: str = "", y: str = "") -> None:
    """One title and one pair of axis labels for panels that differ only in the method."""
    figure.suptitle(title, x=0.005, ha="left", fontsize=8.5)
    figure.supxlabel(x)
    figure.supylabel(y)


def method_legend(figure: SubFigure, methods: Iterable[str]) -> None:
    """One legend below all panels, where it covers nothing."""
    handles = [Line2D([], [], ms=5, lw=1.2, label=method, **look(method)) for method in methods]
    columns = math.ceil(len(handles) / lines_for(len(handles), PER_LINE + 1))
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, columnspacing=1.5, handletextpad=0.4)


def curve(axes: Axes, method: str, x: Any, y: Any, **style: Any) -> None:
    """A line with the method's symbol: at each point, or at a few where the points are many."""
    step = len(x) // 6 if len(x) > 30 else 1
    marked = slice(zlib.crc32(method.encode()) % step, None, step)
    usual: dict[str, Any] = {"lw": 1.1, "ms": 3.5, "markevery": marked}
    options: dict[str, Any] = {**usual, **look(method), **style}
    axes.plot(x, y, **options)


def log_scale(axes: Axes, which: str = "y") -> None:
    """With plain numbers: the style has no mathematical text."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        getattr(axes, f"{name}axis").set_major_formatter(lambda value, _: f"{value:,.10g}")
        getattr(axes, f"{name}axis").set_minor_formatter("")


def name_ticks(axes: Axes, names: Sequence[str]) -> None:
    """On the x axis from 0: slanted, or upright where slanted ones would touch."""
    slant: Any = {"rotation": 45} if len(names) <= 12 else {"rotation": 90, "va": "center", "fontsize": 7.5}
    axes.set_xticks(range(len(names)), names, ha="right", rotation_mode="anchor", **slant)


def bars(axes: Axes, table: pd.DataFrame, metric: str, errors: pd.Series | None = None, digits: int = 0) -> None:
    """Each method's score, with `errors` by method, and `table`'s published values or else so many `digits`."""
    scores = rows(table, kind=SCORE, metric=metric)
    methods = list(scores["method"])
    spread = None if errors is None else errors.reindex(methods).fillna(0)
    drawn = axes.bar(range(len(methods)), scores["value"], 0.7, yerr=spread, color=list(map(colour, methods)))
    if digits and rows(table, kind=PUBLISHED, metric=metric).empty:  # the diamonds would cover them
        axes.bar_label(drawn, fmt=f"%.{digits}f", padding=5, fontsize=6.5, rotation=90 * (len(methods) > 6))
        axes.margins(y=0.25)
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


def group_legend(figure: SubFigure, axes: Axes) -> None:
    """The groups of `scatter_groups` in `axes`, to the right of all panels."""
    handles, names = axes.get_legend_handles_labels()
    columns = lines_for(len(names), 10)
    legend = figure.legend(handles, names, loc="outside right center", ncols=columns, handletextpad=0, columnspacing=1)
    for handle in legend.legend_handles:
        handle.set_sizes([20])  # type: ignore[union-attr]


def _name_methods(axes: Axes, methods: list[str], table: pd.DataFrame, metric: str) -> None:
    """Label the x axis. Published values are diamonds; methods that were not run have only that, on a grey band."""
    published = rows(table, kind=PUBLISHED, metric=metric).dropna(subset="value").drop_duplicates("method")
    values = dict(zip(published["method"], published["value"], strict=True))
    names = [published_name(method, published["case"].iloc[0] if values else "") for method in methods]
    others = [name for name in values if name not in names]
    if values:
        heights = [values.get(name, np.nan) for name in names + others]
        axes.scatter(range(len(heights)), heights, clip_on=False, **PUBLISHED_MARK)
    name_ticks(axes, methods + others)
    if others:
        axes.axvspan(len(methods) - 0.5, len(names + others) - 0.5, color="#e9e9e9", lw=0, zorder=0)
        for label in axes.get_xticklabels()[len(methods) :]:
            label.set(color="#666666", style="italic")
        axes.set_xlabel("on grey: only published, not run", color="#666666", loc="right", fontsize=7)
    axes.set_xlim(-0.6, max(len(names + others), 1) - 0.5)
