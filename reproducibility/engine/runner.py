"""Make figures: check the whole run, then load each data set, compute its table and save it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from disc.io import InputError
from reproducibility.datasets import find_dataset_name, load_dataset
from reproducibility.engine import deposited, scores
from reproducibility.engine.cache import versions
from reproducibility.engine.external import external_methods
from reproducibility.engine.figure import PAPERS_PEERS, Figure
from reproducibility.engine.saved import Saved
from reproducibility.engine.study import AUTHORS, PAPER, STAND_IN, Study, is_deposited
from reproducibility.errors import Failed, NotRun, require
from reproducibility.methods import METHODS
from reproducibility.methods.environments import Environment

logger = logging.getLogger(__name__)

_NOT_BY_DEFAULT = "it takes days on a CPU, so it runs only when --methods names it"


@dataclass
class Outcome:
    made: int = 0
    not_run: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Part:
    """One figure on one data set."""

    saved: Saved
    dataset: str
    paper_dataset: str
    study: Study

    def refuse_loss(self, **known: Any) -> None:
        """An export goes ahead, since it need not save its figure."""
        forecast = {"methods": self.study.methods, "repeats": self.study.repeats} | known
        if (loss := self.saved.loss(self.dataset, forecast)) and not self.study.export_format:
            self.study.outputs.refuse_loss(loss)


def run_figures(figures: Sequence[Figure], base: Study, datasets: Sequence[str] | None = None) -> Outcome:
    """`base` has the options of the run; without methods, each figure takes its own and those in OUT/external."""
    outcome = Outcome()
    for part in _plan(figures, base, datasets):
        study, where = part.study, f"{part.saved.figure.name} on {part.dataset}"
        logger.info("%s (%s profile)", where, base.profile.name)
        table, record = _compute(part)
        outcome.made += table is not None
        outcome.not_run += [f"{where}: {record['not_run']}"] if table is None else []
        outcome.failures += [f"{what} in {where}" for what, why in study.left_out.items() if isinstance(why, Failed)]
        if table is not None and not base.overwrite and (loss := part.saved.loss(part.dataset, record)):
            logger.warning("%s is kept; --overwrite replaces it", loss)
            outcome.failures += [] if study.export_format else [f"saving {where}"]
            continue
        part.saved.save(study.outputs, part.dataset, table, record | {"paper_dataset": part.paper_dataset})
        scores.collect_scores(base.out_dir, base.overwrite)
    return outcome


def _plan(figures: Sequence[Figure], base: Study, datasets: Sequence[str] | None) -> list[_Part]:
    """Every refusal that needs no data comes here, before the first figure."""
    parts = [
        _Part(
            Saved(figure, base.profile, base.out_dir),
            *names,
            replace(base, methods=_methods_for(figure, names[0], base), left_out={}, imputations=[]),
        )
        for figure in figures
        for names in figure.datasets_of(base.profile).items()
    ]
    if not parts:
        raise InputError(f"the {base.profile.name} profile has no data for {', '.join(one.name for one in figures)}")
    if datasets:  # a stand-in is also chosen by the name of the data set that it stands in for
        wanted = {find_dataset_name(name) for name in datasets}
        offered = {name for part in parts for name in (part.dataset, part.paper_dataset) if name}
        if unused := wanted - offered:
            raise InputError(
                f"under the {base.profile.name} profile, these figures do not use {', '.join(sorted(unused))}; "
                f"they use {', '.join(sorted(offered))}"
            )
        parts = [part for part in parts if wanted & {part.dataset, part.paper_dataset}]
    if idle := [name for name in base.methods if not any(name in part.study.methods for part in parts)]:
        raise InputError(f"--methods: these figures and data sets have no use for {', '.join(idle)}")
    for part in parts:
        part.saved.check(base.outputs)
        part.refuse_loss()
    return parts


def _methods_for(figure: Figure, dataset: str, base: Study) -> list[str]:
    defaults, profile = figure.default_methods(base.profile), base.profile
    external = [name for name in external_methods(base.external_dir) if not is_deposited(name, profile)]
    peers = PAPERS_PEERS[figure.paper] if profile in (PAPER, STAND_IN) else ()
    built = [name for name in peers if Environment(METHODS[name].adapter, base.env_dir).is_ready]
    methods = base.methods or [*defaults, *built, *external]
    if profile == AUTHORS:  # all that is deposited, unless some of it is named
        named = [name for name in methods if is_deposited(name, profile)]
        theirs = [name for name in deposited.methods_of(dataset, base.data_dir) if name in named or not named]
        methods = [*defaults, *theirs, *(name for name in methods if name not in named)]
    return [name for name in dict.fromkeys(methods) if figure.takes(name)]


def _compute(part: _Part) -> tuple[pd.DataFrame | None, dict[str, Any]]:
    figure, study = part.saved.figure, part.study
    try:
        for module in figure.needs:
            require(module, "reproduce")
        if not study.methods:
            raise NotRun(f"this figure is only for the methods {', '.join(figure.methods or ())}")
        dataset = load_dataset(part.dataset, study.data_dir)
        if dataset.cannot_impute and not figure.few_genes_suffice:
            raise NotRun(dataset.cannot_impute)
        part.refuse_loss(checksums=dataset.checksums)
        study.cannot_impute = dataset.cannot_impute
        table = figure.compute(study, dataset).frame(part.dataset)
        if not table["method"].isin(study.methods).any():
            raise NotRun("; ".join(f"{what}: {why}" for what, why in study.left_out.items()) or "no method fits")
    except NotRun as reason:
        study.leave_out(part.dataset, reason)
        return None, {"not_run": str(reason)}
    left_out = {what: str(reason) for what, reason in study.left_out.items()}
    if study.profile == PAPER and figure.paper == "DISC" and "disc-paper" not in study.methods:
        left_out["disc-paper"] = _NOT_BY_DEFAULT
    return table, {
        "methods": [method for method in study.methods if method not in left_out],
        "left_out": left_out,
        "repeats": study.repeats,
        "shape": dataset.cells.shape,
        "note": dataset.note,
        "differs": dataset.differs,
        "checksums": dataset.checksums,
        "versions": versions(),
        "imputations": study.imputations,
    }
