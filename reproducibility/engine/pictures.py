"""A figure's table as PNG and PDF."""

import textwrap
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure, SubFigure

from disc.io import atomic_path
from reproducibility.engine.plots import paper_style

_INCHES_PER_LINE, _LETTERS_PER_INCH = 0.15, 17


def save_pictures(
    folder: Path,
    parts: Mapping[str, pd.DataFrame],
    draw: Callable[[SubFigure, pd.DataFrame], None],
    size: tuple[float, float],
    caption: str,
) -> None:
    """Draw each part under its heading, one below the other, with the caption at the foot."""
    width, height = size
    lines = textwrap.wrap(caption, int(width * _LETTERS_PER_INCH))
    heights = [height] * len(parts) + [_INCHES_PER_LINE * len(lines) + 0.1]
    with paper_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # names in scripts that the font lacks
        picture = Figure((width, sum(heights)), layout="constrained")
        *places, foot = picture.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
        for place, (heading, table) in zip(places, parts.items(), strict=True):
            place.suptitle(heading, x=0.005, ha="left", fontweight="bold", fontsize=9.5)
            draw(place, table)
        foot.text(0.005, 0.95, "\n".join(lines), va="top", fontsize=7.5)
        picture.draw_without_rendering()
        picture.set_layout_engine("none")  # the layout is half the work: find it once for both files
        for suffix in ("png", "pdf"):
            with atomic_path(folder / f"figure.{suffix}") as draft:
                picture.savefig(draft, dpi=200)
