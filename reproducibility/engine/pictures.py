"""A figure's table as PNG and PDF."""

import textwrap
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure, SubFigure

from disc.io import atomic_path
from reproducibility.engine.plots import paper_style

Draw = Callable[[SubFigure, pd.DataFrame], None]
Size = tuple[float, float] | Callable[[pd.DataFrame], tuple[float, float]]  # inches, of a part or from its rows

_INCHES_PER_LINE, _LETTERS_PER_INCH = 0.15, 17
_METHODS_THAT_FIT = 20  # a picture of more grows wider


def save_pictures(folder: Path, parts: Mapping[str, pd.DataFrame], draw: Draw, size: Size, caption: str) -> None:
    with paper_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # names in scripts that the font lacks
        picture = lay_out(parts, draw, size, caption)
        for suffix in ("png", "pdf"):
            with atomic_path(folder / f"figure.{suffix}") as draft:
                picture.savefig(draft, dpi=200)


def lay_out(parts: Mapping[str, pd.DataFrame], draw: Draw, size: Size, caption: str) -> Figure:
    """Draw each part under its heading, one below the other, with the caption at the foot."""
    widths, heights = zip(*(size(table) if callable(size) else size for table in parts.values()), strict=True)
    methods = max(len(set(table.get("method", ()))) for table in parts.values())  # a benchmark has them in rows
    width = max(widths) * max(methods / _METHODS_THAT_FIT, 1)
    lines = textwrap.wrap(caption, int(width * _LETTERS_PER_INCH))
    heights += (_INCHES_PER_LINE * len(lines) + 0.1,)
    picture = Figure((width, sum(heights)), layout="constrained")
    *places, foot = picture.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    for place, (heading, table) in zip(places, parts.items(), strict=True):
        place.suptitle(heading, x=0.005, ha="left", fontweight="bold", fontsize=9.5)
        draw(place, table)
    foot.text(0.005, 0.95, "\n".join(lines), va="top", fontsize=7.5)
    picture.draw_without_rendering()
    picture.set_layout_engine("none")  # the layout is half the work: find it once for both files
    return picture
