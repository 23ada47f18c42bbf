"""The methods, profile and cache with which figures and benchmarks are made."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from reproducibility.datasets import AUTHORS_METHODS, Dataset
from reproducibility.engine import cache, deposited, external
from reproducibility.engine.inputs import Imputation, Input
from reproducibility.errors import Failed, NotRun
from reproducibility.methods import METHODS, OBSERVED, PEERS
from reproducibility.methods.task import Task, result_path
from reproducibility.outputs import Outputs

logger = logging.getLogger(__name__)

Settings = Mapping[str, Mapping[str, Any]]  # by adapter: {"sdimpute": {"k": 5}} reaches both variants
_Work = Callable[[], None]  # returns once the result is in the cache


@dataclass(frozen=True)
class Profile:
    name: str
    caption: str
    repeats: int
    training_cells: int | None  # shown to a method that trains; None leaves it to the method
    papers_data: bool = False


PAPER = Profile("paper", "the paper's data sets", 5, None, papers_data=True)
AUTHORS = Profile("authors", "the authors' deposited inputs and results", 1, None, papers_data=True)
STAND_IN = Profile("stand-in", "stand-in data, not the paper's; networks train on 128,000 cells", 1, 128_000)
QUICK = Profile("quick", "small simulated data and token training, only to check the code", 1, 2_000)
PROFILES = {profile.name: profile for profile in (PAPER, AUTHORS, STAND_IN, QUICK)}


def is_deposited(method: str, profile: Profile) -> bool:
    """Whether this is a result of the authors. Under other profiles such a name is a user's folder of results."""
    return profile == AUTHORS and method in AUTHORS_METHODS


@dataclass
class Study:
    """One figure's work on one data set. It notes what was imputed and what was left out."""

    out_dir: Path
    methods: Sequence[str]
    profile: Profile = PAPER
    repeats: int = 1
    data_dir: Path = Path("data")
    export_format: str | None = None
    client: Any = None  # of Dask; its workers must see `out_dir` under the same path
    keeps_results: bool = True  # without, only the time and memory of an imputation stay in the cache
    overwrite: bool = False
    env_dir: Path = Path("environments")  # of the peers; workers must see it under the same path, too
    time_limit: float | None = None  # in minutes, for each imputation
    cannot_impute: str = ""  # the reason, where the data set allows only the input and deposited results
    left_out: dict[str, NotRun] = field(default_factory=dict)  # by method or panel
    imputations: list[dict[str, Any]] = field(default_factory=list)

    @property
    def outputs(self) -> Outputs:
        return Outputs(self.out_dir, self.overwrite)

    @property
    def external_dir(self) -> Path:
        return self.out_dir / "external"

    def runs_here(self, method: str) -> bool:
        """A user's folder of results may have the name of a peer, and then takes its place."""
        return method in METHODS and not (method in PEERS and method in external.external_methods(self.external_dir))

    def input_of(self, dataset: Dataset) -> Input:
        """The data set as it is; under the authors profile, with their results for it."""
        case = deposited.case_of(dataset.name, self.data_dir) if self.profile == AUTHORS else None
        return Input(dataset.name, dataset.cells, dataset.min_cells, deposit=case)

    def draws(self, full: Input, share: float) -> list[Input]:
        """What to impute at a lower depth, from `input_of`: our own draws, or the authors' one."""
        if self.profile == AUTHORS:
            return [deposited.draw_of(full, share, self.data_dir)]
        return [full.downsampled(share, repeat) for repeat in range(self.repeats)]

    def deposited_features(self, given: Input) -> np.ndarray | None:
        """The authors' compressed features of DISC, cells x 50, if they are on disk."""
        case = given.deposit
        return case.features(given.data) if case and case.features_path and case.features_path.is_file() else None

    def impute(
        self, given: Input, settings: Settings | None = None, methods: Sequence[str] | None = None
    ) -> dict[str, Imputation]:
        """Each method's result, for the methods that can run."""
        return {name: results[0] for name, results in self.impute_all([given], settings, methods).items()}

    def impute_all(
        self, inputs: Sequence[Input], settings: Settings | None = None, methods: Sequence[str] | None = None
    ) -> dict[str, list[Imputation]]:
        """Each method's results in the order of `inputs`. A method that lacks one is left out, with the reason.

        `methods` narrows the study's own, and never adds to them.
        """
        names = [name for name in self.methods if methods is None or name in methods]
        if self.export_format and not self.cannot_impute:
            for given in inputs:
                logger.info("Input: %s", external.export_input(given, self.out_dir / "inputs", self.export_format))
        # Everything is found or submitted first, so that a bad result file is refused before the long work.
        planned = {}
        for name in sorted(names, key=self.runs_here):
            try:
                planned[name] = [self._plan(name, given, settings or {}) for given in inputs]
            except NotRun as reason:
                self.leave_out(name, reason)
        results = {}
        for name in filter(planned.__contains__, names):
            try:
                results[name] = [
                    self._finish(name, given, *plan) for given, plan in zip(inputs, planned[name], strict=True)
                ]
            except Failed as reason:
                self.leave_out(name, reason)
        return results

    def leave_out(self, what: str, reason: NotRun) -> None:
        if what not in self.left_out:
            logger.warning("%s was not run: %s", what, reason)
        self.left_out[what] = reason

    def _plan(self, name: str, given: Input, settings: Settings) -> tuple[Path | None, _Work | None]:
        """The folder of the result, and what fills it. A cluster starts on that at once."""
        if name == OBSERVED:
            return None, None
        store = self.out_dir.absolute() / "cache"
        if is_deposited(name, self.profile):
            folder, record = deposited.store_result(name, given, store)
            self._note(name, given, record)
            return folder, None
        if self.cannot_impute:
            raise NotRun(self.cannot_impute)
        if not self.runs_here(name):
            folder, record = external.store_result(self.external_dir / name, given, store)
            self._note(name, given, record)
            return folder, None
        method = METHODS[name]
        chosen = method.settings | dict(settings.get(method.adapter, {}))
        if method.trains and self.profile.training_cells:
            chosen = {"training_cells": self.profile.training_cells} | chosen
        made_by = self._ask_worker(cache.made_by, method.adapter)
        task = Task(method.adapter, chosen, given.seed, given.fingerprint, given.min_cells, made_by)
        if cache.is_done(folder := cache.folder_of(store, task), self.keeps_results):
            return folder, None
        self._ask_worker(cache.check_installed, name, self.env_dir.absolute())
        cache.prepare(folder, task, given)
        work = partial(cache.carry_out, folder, self.env_dir.absolute(), self.time_limit)
        return folder, self.client.submit(work, pure=False).result if self.client else work

    def _ask_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Of the cluster, if there is one: its libraries make the result, and need not be ours."""
        return self.client.submit(function, *arguments, pure=False).result() if self.client else function(*arguments)

    def _finish(self, name: str, given: Input, folder: Path | None, work: _Work | None) -> Imputation:
        if folder is None or not self.runs_here(name):
            return Imputation(given, folder and result_path(folder))
        if work:
            logger.info("Imputing %s with %s", given.label, name)
            work()
        if not self.keeps_results:
            result_path(folder).unlink(missing_ok=True)
        record = cache.read_record(folder)
        self._note(name, given, record)
        return Imputation(given, result_path(folder), record["seconds"] or np.nan, record["peak_gb"])

    def _note(self, name: str, given: Input, record: dict[str, Any]) -> None:
        self.imputations.append({"method": name, "input": given.label} | record)
