"""The manifests in `data_manifests/datasets`: each data set's files, and the steps that make it from them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Any

from disc.io import InputError
from reproducibility.datasets.deposit import FOLDER

PARTS = ("cells", "bulk", "fish")
PAPERS = ("DISC", "SDImpute")
GROUPS = (*PAPERS, "stand-in", "quick", "annotation")


@dataclass(frozen=True)
class File:
    name: str
    owner: str  # the manifest that declares it, which also names its subfolder
    url: str = ""  # gives the file itself
    page: str = ""  # for people, where no such address is known
    remark: str = ""
    sha256: str = ""
    deposited: str = ""  # the path of a copy in the DISC authors' deposit, which is tried before `url`
    holds: tuple[str, ...] = ()  # the members that are read, if it is a tar archive; they share a folder
    unpacked_in: tuple[str, ...] = ()  # where to look for them instead


@dataclass(frozen=True)
class Step:
    do: str
    file: File | None = None
    otherwise: str = ""  # makes the file optional: without it the step is skipped, and this joins the note
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """One way to make a part. The first step reads or simulates; each later one changes the result."""

    steps: tuple[Step, ...]
    note: str = ""  # how its result falls short of the first recipe's
    differs: str = ""  # this and the next are as in `Dataset`
    cannot_impute: str = ""

    def files(self, *, optional: bool = True) -> list[File]:
        return [step.file for step in self.steps if step.file and (optional or not step.otherwise)]


@dataclass(frozen=True)
class Manifest:
    name: str
    group: str
    description: str
    citation: str
    files: tuple[File, ...]
    parts: Mapping[str, tuple[Recipe, ...]]  # the authors' prepared file comes first, then the official ones
    inferred: str = ""  # what no source states
    note: str = ""
    differs: str = ""
    deposited_in: str = ""  # its folder in the DISC authors' deposit, where that is not its name
    min_cells: int = 10
    columns: tuple[str, ...] = ()  # of the cells' `obs`, to keep beside `cell_type`
    optional_parts: tuple[str, ...] = ()


@cache
def all_manifests() -> dict[str, Manifest]:
    """By name, in the order of `GROUPS`."""
    folder = resources.files("data_manifests") / "datasets"
    tables = [tomllib.loads(file.read_text("utf-8")) for file in folder.iterdir() if file.name.endswith(".toml")]
    tables.sort(key=lambda table: (GROUPS.index(table["group"]), table["name"].lower()))
    by_name = {table["name"]: table for table in tables}
    files = {
        entry["name"]: File(owner=table["name"], **_with_tuples(entry))
        for table in tables
        for entry in table.get("files", ())
    }

    def recipes(name: str, part: str) -> tuple[Recipe, ...]:
        """A recipe with `start` goes on from another manifest's part, by any of the ways to make that.

        The steps under `then` end every recipe of their part.
        """
        ending = by_name[name].get("then", {}).get(part, [])
        return tuple(
            replace(
                start,
                steps=start.steps + tuple(_step(step, files) for step in (*entry.get("steps", ()), *ending)),
                **{key: value for key, value in entry.items() if key not in ("start", "steps")},
            )
            for entry in by_name[name][part]
            for start in (recipes(*entry["start"]) if "start" in entry else [Recipe(())])
        )

    return {
        name: Manifest(
            files=tuple(file for file in files.values() if file.owner == name),
            parts={part: recipes(name, part) for part in PARTS if part in table},
            **_with_tuples({key: value for key, value in table.items() if key not in (*PARTS, "files", "then")}),
        )
        for name, table in by_name.items()
    }


def dataset_names() -> list[str]:
    """The names of all data sets, stand-ins and simulations."""
    return [name for name, manifest in all_manifests().items() if manifest.parts]


def find_dataset_name(text: str) -> str:
    """The name as the manifests spell it; case and punctuation play no part."""
    if (name := {_plain(name): name for name in dataset_names()}.get(_plain(text))) is None:
        raise InputError(f"there is no data set {text!r}; choose from {', '.join(dataset_names())}")
    return name


def find_manifest(text: str) -> Manifest:
    return all_manifests()[find_dataset_name(text)]


def deposited_file(path: str) -> File:
    """Its name is its whole path, since every data set has a `raw.loom`."""
    return File(path, FOLDER, deposited=path)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def _step(entry: dict[str, Any], files: Mapping[str, File]) -> Step:
    arguments = dict(entry)
    file = files[arguments.pop("file")] if "file" in arguments else None
    if "deposited" in arguments:
        file = deposited_file(arguments.pop("deposited"))
    return Step(arguments.pop("do"), file, arguments.pop("otherwise", ""), arguments)


def _with_tuples(table: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}
