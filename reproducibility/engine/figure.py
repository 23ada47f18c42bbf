"""A figure of a paper, declared as data. Each module of `reproducibility.figures` holds one, as `FIGURE`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

import pandas as pd
from matplotlib.figure import SubFigure

from reproducibility.datasets.dataset import Dataset
from reproducibility.engine.study import AUTHORS, QUICK, Profile, Study
from reproducibility.engine.table import Table
from reproducibility.methods import OBSERVED

DEFAULT_METHODS = {
    "DISC": ("observed", "disc", "sdimpute", "sdimpute-r", "magic", "scvi"),
    "SDImpute": ("observed", "sdimpute-r", "sdimpute", "magic"),
}
# Each paper's own peers, which join its figures once their environments are built.
PAPERS_PEERS = {
    "DISC": ("magic-paper", "scvi-paper", "dca", "deepimpute", "scscope-paper"),
    "SDImpute": ("saver", "drimpute", "dca"),
}
QUICK_METHODS = {"DISC": ("observed", "disc", "sdimpute"), "SDImpute": ("observed", "sdimpute-r", "sdimpute")}


@dataclass(frozen=True)
class Tolerance:
    """How far a number may lie from the published one and still agree with it."""

    amount: float
    basis: str  # the spread between repeats that it comes from
    better: Literal["lower", "higher"] | None = None
    relative: bool = False  # `amount` is a share of the published value


@dataclass(frozen=True)
class Cause:
    """Why the numbers that fit these patterns differ from the published ones. * is a wildcard."""

    reason: str
    dataset: str = "*"  # with the case, such as "PBMC ds0.5"
    method: str = "*"
    metric: str = "*"


@dataclass(frozen=True)
class Figure:
    paper: Literal["DISC", "SDImpute"]
    numbers: tuple[str, ...]  # the main figure, then the supplements that come from the same code: ("4", "S4")
    title: str
    caption: str  # what is shown, and which library stands in for which R tool
    datasets: tuple[str, ...]  # the paper's
    stand_ins: Mapping[str, str]  # each stand-in, and the paper's data set whose published numbers go beside it
    quick: tuple[str, ...]
    compute: Callable[[Study, Dataset], Table]
    draw: Callable[[SubFigure, pd.DataFrame], None]  # from one data set's rows of the table, and nothing else
    size: tuple[float, float] | Callable[[pd.DataFrame], tuple[float, float]] = (11, 3.2)  # inches, for each data set
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)  # by metric; * is a wildcard; the first fits
    methods: tuple[str, ...] | None = None  # the only ones that make sense here; by default any
    always_shows_published: bool = False  # also in the picture of a stand-in, where the data matters little
    needs: tuple[str, ...] = ()  # modules of the extra `reproduce`
    claim: str = ""  # the paper's, in one sentence; the scorecard counts the table's claims that have these words
    deposited: tuple[str, ...] = ()  # the data sets for which the authors deposited this figure's input
    causes: tuple[Cause, ...] = ()  # the first fits
    repeated: bool = False  # it imputes `study.repeats` draws
    few_genes_suffice: bool = False  # it can score the input of a data set that `cannot_impute`

    @property
    def name(self) -> str:
        return f"{self.paper}-{self.numbers[0]}".lower()

    def datasets_of(self, profile: Profile) -> dict[str, str]:
        """The data sets to load, each with the paper's that it is or stands in for."""
        if profile == QUICK:
            return dict.fromkeys(self.quick, "")
        if not profile.papers_data:
            return dict(self.stand_ins)
        return {name: name for name in (self.deposited if profile == AUTHORS else self.datasets)}

    def default_methods(self, profile: Profile) -> tuple[str, ...]:
        if profile == AUTHORS:  # nothing is trained unless it is named
            return tuple(name for name in (OBSERVED,) if self.takes(name))
        usual = (QUICK_METHODS if profile == QUICK else DEFAULT_METHODS)[self.paper]
        return tuple(name for name in usual if self.takes(name))

    def takes(self, method: str) -> bool:
        return self.methods is None or method in self.methods

    def covers(self, panel: str) -> bool:
        return panel.rstrip("abcdefgABCDEFG") in self.numbers

    def tolerance(self, metric: str) -> Tolerance | None:
        return next((tolerance for pattern, tolerance in self.tolerances.items() if _fits(metric, pattern)), None)

    def cause(self, dataset: str, method: str, metric: str) -> str:
        for cause in self.causes:
            if _fits(dataset, cause.dataset) and _fits(method, cause.method) and _fits(metric, cause.metric):
                return cause.reason
        return ""


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]"))
