"""Make figures: load the data, compute each table, draw it, and compare it with the published numbers."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from disc.io import InputError, atomic_path
from reproducibility.datasets import find_dataset_name, load_dataset
from reproducibility.engine import scores
from reproducibility.engine.cache import versions
from reproducibility.engine.external import external_methods
from reproducibility.engine.figure import Figure
from reproducibility.engine.pictures import save_pictures
from reproducibility.engine.study import PAPER, Study
from reproducibility.engine.table import PUBLISHED, read_table, rows, tidy, write_csv
from reproducibility.errors import Failed, NotRun, require

logger = logging.getLogger(__name__)

_NOT_BY_DEFAULT = "it takes days on a CPU, so it runs only when --methods names it"


@dataclass(frozen=True)
class Outcome:
    made: int
    not_run: list[str]
    failures: list[str]


def run_figures(figures: Sequence[Figure], base: Study, datasets: Sequence[str] | None = None) -> Outcome:
    """`base` has the options of the run; without methods, each figure takes its own and those in OUT/external."""
    chosen = _chosen_datasets(figures, base, datasets)
    made, not_run, failures = 0, [], []
    for figure in figures:
        for dataset, paper_dataset in chosen[figure.name].items():
            logger.info("%s on %s (%s profile)", figure.name, dataset, base.profile.name)
            study = replace(base, methods=_methods_for(figure, base), left_out={}, imputations=[])
            table, record = _compute(figure, study, dataset)
            _save(figure, study, dataset, table, record | {"paper_dataset": paper_dataset})
            made += table is not None
            not_run += [f"{figure.name} on {dataset}: {record['not_run']}"] if table is None else []
            failed = (what for what, reason in study.left_out.items() if isinstance(reason, Failed))
            failures += [f"{what} in {figure.name} on {dataset}" for what in failed]
            scores.collect_scores(base.out_dir)
    return Outcome(made, not_run, failures)


def caption_of(figure: Figure, study: Study, records: dict[str, Any]) -> str:
    notes = "".join(f" {name}: {record['note']}" for name, record in records.items() if record.get("note"))
    return (
        f"{figure.paper} Figure {', '.join(figure.numbers)}. {figure.title}. "
        f"Profile: {study.profile.name} ({study.profile.caption}). {figure.caption}{notes}"
    )


def _chosen_datasets(figures: Sequence[Figure], base: Study, names: Sequence[str] | None) -> dict[str, dict[str, str]]:
    """A stand-in is also chosen by the name of the data set that it stands in for."""
    chosen = {figure.name: figure.datasets_of(base.profile) for figure in figures}
    if names:
        wanted = {find_dataset_name(name) for name in names}
        offered = {name for pairs in chosen.values() for pair in pairs.items() for name in pair if name}
        if unused := wanted - offered:
            raise InputError(
                f"under the {base.profile.name} profile, these figures do not use {', '.join(sorted(unused))}; "
                f"they use {', '.join(sorted(offered))}"
            )
        chosen = {
            figure: {name: of for name, of in pairs.items() if wanted & {name, of}} for figure, pairs in chosen.items()
        }
    return chosen


def _methods_for(figure: Figure, base: Study) -> list[str]:
    methods = base.methods or [*figure.default_methods(base.profile), *external_methods(base.external_dir)]
    return [name for name in dict.fromkeys(methods) if figure.methods is None or name in figure.methods]


def _compute(figure: Figure, study: Study, name: str) -> tuple[pd.DataFrame | None, dict[str, Any]]:
    try:
        for module in figure.needs:
            require(module, "reproduce")
        if not study.methods:
            raise NotRun(f"this figure is only for the methods {', '.join(figure.methods or ())}")
        dataset = load_dataset(name, study.data_dir)
        table = figure.compute(study, dataset).frame(name)
        if not table["method"].isin(study.methods).any():
            raise NotRun("; ".join(f"{what}: {why}" for what, why in study.left_out.items()) or "no method fits")
    except NotRun as reason:
        study.leave_out(name, reason)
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
        "checksums": dataset.checksums,
        "versions": versions(),
        "imputations": study.imputations,
    }


def _save(figure: Figure, study: Study, dataset: str, table: pd.DataFrame | None, record: dict[str, Any]) -> None:
    """Replace this data set's part of the figure, and keep the others'. A part that was not run loses nothing."""
    folder = study.out_dir / "figures" / study.profile.name / figure.name
    table_path, record_path = folder / "table.csv", folder / "record.json"
    records = json.loads(record_path.read_bytes())["datasets"] if record_path.exists() else {}
    if table is None and "methods" in records.get(dataset, {}):
        return
    records[dataset] = record
    records = {name: records[name] for name in figure.datasets_of(study.profile) if name in records}
    done = [name for name in records if "methods" in records[name]]
    whole = read_table(table_path) if table_path.exists() else tidy(pd.DataFrame())
    if table is not None:
        shown = study.profile == PAPER or figure.always_shows_published
        published = [scores.published_rows(figure, record["paper_dataset"]).assign(dataset=dataset)] if shown else []
        parts = [[table, *published] if name == dataset else [rows(whole, dataset=name)] for name in done]
        write_csv(pd.concat([frame for part in parts for frame in part if len(frame)]), table_path)
        whole = read_table(table_path)
    caption = caption_of(figure, study, records)
    if (whole["kind"] == PUBLISHED).any():
        caption += " White diamonds mark published values."
    with atomic_path(record_path) as draft:
        draft.write_text(json.dumps({"caption": caption, "datasets": records}, indent=1))
    write_csv(scores.compare(figure, study.profile, whole[whole["dataset"].isin(done)], records), folder / "scores.csv")
    if table is not None:
        parts_by_heading = {_heading(name, records[name]): rows(whole, dataset=name) for name in done}
        save_pictures(folder, parts_by_heading, figure.draw, figure.size, caption)


def _heading(name: str, record: dict[str, Any]) -> str:
    original, (cells, genes) = record["paper_dataset"], record["shape"]
    role = "" if original in (name, "") else f", standing in for {original}"
    return f"{name}{role} ({cells:,} cells x {genes:,} genes)"
