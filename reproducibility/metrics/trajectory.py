"""The share of cell pairs that a pseudotime puts in the order of their types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from disc.io import InputError


@dataclass(frozen=True)
class Hierarchy:
    """The order of cell types: each one's level, where lower is earlier, and the lineages that they form."""

    levels: Mapping[str, int]
    lineages: Sequence[Collection[str]]

    @classmethod
    def in_line(cls, types: Sequence[str]) -> "Hierarchy":
        """One lineage, such as the time points of a course."""
        return cls({name: level for level, name in enumerate(types, 1)}, [types])

    def ordered_types(self) -> list[tuple[str, str, int]]:
        """Each earlier and later type that share a lineage, once, with the gap between their levels."""
        return [
            (earlier, later, gap)
            for earlier, later in permutations(self.levels, 2)
            if (gap := self.levels[later] - self.levels[earlier]) > 0
            and any(earlier in lineage and later in lineage for lineage in self.lineages)
        ]


HAEMATOPOIESIS = Hierarchy(
    {"HSC": 1, "MPP": 2, "LMPP": 3, "CMP": 3, "CLP": 4, "GMP": 4, "MEP": 4}
    | dict.fromkeys(["Bcell", "CD4Tcell", "CD8Tcell", "NKcell", "Mono", "Ery"], 5),
    [
        ["HSC", "MPP", "LMPP", "CLP", "Bcell", "CD4Tcell", "CD8Tcell", "NKcell"],
        ["HSC", "MPP", "LMPP", "CMP", "GMP", "Mono"],
        ["HSC", "MPP", "CMP", "MEP", "Ery"],
    ],
)
"""The types of the bulk samples of BONE_MARROW, and its lymphoid, myeloid and erythroid lineages."""


@dataclass(frozen=True)
class OrderScore:
    """The ``correct_share`` of the ``pairs``, and the ``mean_gap`` between the levels of the misordered ones."""

    correct_share: float
    pairs: int
    mean_gap: float  # NaN if no pair is misordered


def score_order(
    pseudotime: ArrayLike, cell_types: ArrayLike, hierarchy: Hierarchy, branches: ArrayLike | None = None
) -> OrderScore:
    """Score a pseudotime over the pairs of cells whose types share a lineage and differ in level. A tie is half right.

    With `branches`, only cells of one branch are paired, as in the DISC authors' script; a cell that lies on two is
    listed twice. Cells with a missing type, pseudotime or branch are left out.

    Examples
    --------
    To score Monocle 2 as the authors did, save the ``pData`` of ``buildBranchCellDataSet`` for each root state and
    branch point, read the files into `tables`, and take the best:

    >>> scores = [score_order(t["Pseudotime"], t["cell_type"], HAEMATOPOIESIS, branches=t["Branch"]) for t in tables]
    >>> max(scores, key=lambda score: score.correct_share)
    """
    cells = _checked_cells(pseudotime, cell_types, hierarchy, branches)
    pairs, wrong, gaps = 0, 0.0, 0.0
    for _, branch in cells.groupby("branch"):
        times = {name: np.sort(part) for name, part in branch.groupby("type")["time"]}
        for earlier, later, gap in hierarchy.ordered_types():
            if earlier in times and later in times:
                before, not_after = (np.searchsorted(times[later], times[earlier], side) for side in ("left", "right"))
                misordered = float(before.sum() + not_after.sum()) / 2
                pairs += len(times[earlier]) * len(times[later])
                wrong, gaps = wrong + misordered, gaps + gap * misordered
    if not pairs:
        raise InputError("no two cells of one branch have types that share a lineage and differ in level")
    return OrderScore(1 - wrong / pairs, pairs, gaps / wrong if wrong else np.nan)


def _checked_cells(
    pseudotime: ArrayLike, cell_types: ArrayLike, hierarchy: Hierarchy, branches: ArrayLike | None
) -> pd.DataFrame:
    try:
        times = np.asarray(pseudotime, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the pseudotime must be numbers: {error}") from None
    types = np.asarray(cell_types, object)
    on_branch = np.zeros(times.shape) if branches is None else np.asarray(branches, object)
    if times.ndim != 1 or not times.shape == types.shape == on_branch.shape:
        raise InputError("the pseudotime, the cell types and any branches must each have one value for every cell")
    cells = pd.DataFrame({"time": times, "type": types, "branch": on_branch}).dropna()
    if unknown := set(cells["type"]) - set(hierarchy.levels):
        known = ", ".join(map(str, hierarchy.levels))
        raise InputError(f"the cell type {min(unknown, key=str)!r} has no level; the hierarchy has {known}")
    return cells
