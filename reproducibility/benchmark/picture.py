"""One small plot for each measure, with the methods in the order of their rank."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from reproducibility.benchmark.measures import MEASURES
from reproducibility.engine import plots
from reproducibility.engine.pictures import save_pictures
from reproducibility.methods import OBSERVED

CAPTION = "Methods in the order of their rank. The dashed line is the input (observed); axes need not start at 0."

_COLUMNS = 4
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}


def save_picture(folder: Path, heading: str, wide: pd.DataFrame) -> None:
    """`wide` is methods x metrics."""
    shown = wide[[metric for metric in wide if MEASURES[metric].plotted]]
    height = math.ceil(shown.shape[1] / _COLUMNS) * (0.65 + 0.17 * len(shown)) + 0.25
    save_pictures(folder, {heading: shown}, _draw, (10, height), CAPTION)


def _draw(figure: SubFigure, wide: pd.DataFrame) -> None:
    grid = plots.panels(figure, math.ceil(wide.shape[1] / _COLUMNS), _COLUMNS, sharey=True).ravel()
    for axes, (metric, values) in zip(grid, wide.items(), strict=False):
        _dots(axes, values)
        axes.set_title(f"{MEASURES[metric].title} ({MEASURES[metric].better})")
    for axes in grid[wide.shape[1] :]:
        axes.set_visible(False)
    grid[0].set_yticks(range(len(wide)), wide.index)
    grid[0].set_ylim(len(wide) - 0.4, -0.6)


def _dots(axes: Axes, values: pd.Series) -> None:
    """Not bars: correlations differ in their third digit."""
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    if pd.notna(values[OBSERVED]):
        axes.axvline(values[OBSERVED], color=plots.colour(OBSERVED), ls="--", lw=0.7, zorder=1)
    middle = (values.min() + values.max()) / 2
    for position, (method, value) in enumerate(values.items()):
        if pd.notna(value):
            axes.plot(value, position, "o", ms=5, color=plots.colour(method))
            offset, side = (-5, "right") if value > middle else (5, "left")
            place: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center"}
            axes.annotate(
                f"{value:.4g}", (value, position), (offset, 0), fontsize=6.5, bbox=_BACKING, zorder=1.5, **place
            )
    axes.margins(x=0.07)
    axes.locator_params(axis="x", nbins=4)
    axes.ticklabel_format(axis="x", useOffset=False)
