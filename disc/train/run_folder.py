"""The folder that keeps a training: what a resumed run may take from it."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from disc.io import Counts, InputError, atomic_path
from disc.model.planning import Plan
from disc.model.trained import TrainedModel
from disc.run.output import MODEL_FILE, RUN_FILE
from disc.run.samples import SAMPLE_FOLDERS, Sample
from disc.settings import DEFAULTS
from disc.train.checkpoints import Checkpoints
from disc.train.loop import train

logger = logging.getLogger(__name__)

_WITHOUT_EFFECT = ("scan_workers", "generator_workers")
_NAMED = "--model-genes"


class RunFolder:
    """Each sample's checkpoints and model lie in ``models``, in its own folder below `root`."""

    def __init__(self, root: Path, resume: bool, overwrite: bool = False) -> None:
        self._root, self._overwrite, self._run_id = root.absolute(), overwrite, ""
        self._resumes = resume and (root / RUN_FILE).exists()
        self._keeps_models = resume and not overwrite

    def begin(self, counts: Counts, plans: Mapping[Sample, Plan], genes: np.ndarray | None) -> None:
        """Check that a resumed run is the same run; otherwise clear the way for a new one.

        The choice of `genes` may change, unless a result must be kept or --model-genes lets it touch the training.
        """
        description, output = _describe(counts, plans), {"--genes": None if genes is None else genes.tolist()}
        self._run_id = hashlib.sha256(json.dumps(description).encode()).hexdigest()
        earlier = self._earlier_run() if self._resumes or not self._overwrite else {}
        if self._resumes:
            keep_result = not self._overwrite and any(self._root.glob("result/imputation.*"))
            self._check_same(earlier, description | output if keep_result else description)
        else:
            for folder in (self._root / "models", *self._root.glob(f"{SAMPLE_FOLDERS}/models")):
                Checkpoints(folder).remove()
        for path in (self._root / sample.folder / MODEL_FILE for sample in plans if self._keeps_models):
            if path.exists() and TrainedModel.load(path).run_id != self._run_id:
                raise InputError(f"{path} is the model of another run; move it, or pass --overwrite as well")
        with atomic_path(self._root / RUN_FILE) as draft:
            draft.write_text(json.dumps(description | output, indent=1))

    def train(self, counts: Counts, plan: Plan, sample: Sample) -> TrainedModel:
        path = self._root / sample.folder / MODEL_FILE
        if self._resumes and path.exists() and (model := TrainedModel.load(path)).run_id == self._run_id:
            logger.info("Training had finished; using %s", path)
        else:
            model = replace(train(counts, plan, Checkpoints(path.parent)), run_id=self._run_id)
            model.save(path)
            logger.info("Model: %s", path)
        Checkpoints(path.parent).remove()
        return model

    def _earlier_run(self) -> dict[str, Any]:
        path = self._root / RUN_FILE
        try:
            earlier = json.loads(path.read_bytes())
            earlier["data"]
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} does not describe a run of DISC; move it, or start with --overwrite") from error
        return earlier

    def _check_same(self, earlier: dict[str, Any], description: dict[str, Any]) -> None:
        unnamed = {_NAMED: None}  # a run without the option has no such entry
        for name, value in (unnamed | description).items():
            if (unnamed | earlier).get(name, value) != value:
                values = f" ({earlier[name]}, now {value})" if name in DEFAULTS else ""
                raise InputError(
                    f"cannot resume: the run in {self._root} differs in its {name}{values}; "
                    "repeat it as it was, or start again: with --overwrite instead of --resume, or in a new folder"
                )


def _describe(counts: Counts, plans: Mapping[Sample, Plan]) -> dict[str, Any]:
    """All that decides the weights."""
    plan, grouping = next(iter(plans.values())), hashlib.sha256()
    for sample in plans:
        grouping.update(repr(sample.name).encode() + (b"" if sample.cells is None else sample.cells.tobytes()))
    description = {
        "data": counts.fingerprint(),
        "samples": grouping.hexdigest(),
        "pretrained model": plan.pretrained and plan.pretrained.fingerprint(),
    } | {name: value for name, value in asdict(plan.settings).items() if name not in _WITHOUT_EFFECT}
    return description if plan.named is None else description | {_NAMED: np.unique(plan.named).tolist()}
