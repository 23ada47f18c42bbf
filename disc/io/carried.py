"""What an AnnData holds besides its counts, and where each part goes in an h5ad or Zarr result."""

import math
import os
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Names
from disc.io.blocks import Columns
from disc.io.counts import Counts
from disc.io.errors import InputError, or_warn
from disc.io.matrix import is_every
from disc.io.readers.files import open_container
from disc.io.readers.frames import Member, is_stored, is_table, shape_of, table_names
from disc.io.source import SLOTS, Origin

_TURNED = {"obsm": "varm", "varm": "obsm", "obsp": "varp", "varp": "obsp"}


@dataclass(frozen=True)
class OwnFields:
    """The fields of an AnnData that belong to the result under one key."""

    key: str
    fields: Container[str] = ()  # the other layers and `obsm` entries that the method can write; a column is obs/name

    def holds(self, slot: str, name: str, is_table: bool = False, uns: Container[str] = ()) -> bool:
        """Whether an earlier run wrote this entry, so that it would look current beside the new result."""
        if name == self.key:  # in `obsm`, a result is a table of the chosen genes
            return slot in ("layers", "uns") or (slot == "obsm" and is_table)
        if slot in ("layers", "obsm"):
            return name in self.fields and name not in uns  # or else it is the result under another key
        return f"{slot}/{name}" in self.fields


@dataclass(frozen=True)
class Field:
    """An element of the input, in memory or stored. ``shape``, ``rows`` and ``columns`` hold once it is ``turned``."""

    place: tuple[str, ...]  # in the result
    value: Any
    shape: tuple[int, ...] = ()  # how its shape must start, for anndata to accept it there
    rows: np.ndarray | None = None  # those to keep
    columns: np.ndarray | None = None
    names: Names | None = None  # of the rows that are kept, in case it is a table
    turned: bool = False


@contextmanager
def carried_fields(counts: Counts, columns: Columns, own: OwnFields) -> Iterator[list[Field]]:
    """The input stays open within the block."""
    fields: list[Field] = []
    with ExitStack() as stack:
        if origin := counts.origin:
            with or_warn("The result lacks the other fields of the input"):
                if origin.has_changed():
                    raise InputError("it has changed since it was read")
                if isinstance(origin.data, Path):
                    slots = _stored_slots(stack.enter_context(open_container(origin.data)))
                else:
                    slots = _slots(origin.data)
                fields += _placed(slots, origin, counts, columns, own)
        yield fields


def carried_bytes(path: str | os.PathLike[str], counts: Counts, genes: np.ndarray | None = None) -> int:
    """Estimate the uncompressed bytes that a result at ``path`` takes for all but the genes: features and fields."""
    columns, suffix = Columns.of(counts, genes), Path(path).suffix.lower()
    entries, others = counts.shape[0] * int((~columns.is_gene).sum()), counts.features.others
    size = entries * others.dtype.itemsize * (4 if suffix == ".csv" else 1) if others else 0
    if suffix in (".h5ad", ".zarr"):
        size += min(int(others.offsets[-1]), entries) * (others.dtype.itemsize + 4) if others else 0
        with carried_fields(counts, columns, OwnFields("")) as fields:
            for field in fields:
                with suppress(Exception):  # it will be named when it fails to be copied
                    size += int(min(_bytes(field.value), _most_bytes(field)))
    return size


def _slots(data: Any) -> dict[str, Any]:
    slots = {slot: {name: item for name, item in getattr(data, slot).items() if name is not None} for slot in SLOTS}
    raw = {} if data.raw is None else {"X": data.raw.X, "var": data.raw.var, "varm": dict(data.raw.varm)}
    return {**slots, "raw": raw, "var": data.var, "X": lambda: data.X}  # a backed view would load its X


def _stored_slots(root: Any) -> dict[str, Any]:
    slots = {slot: _members(root.get(slot)) for slot in SLOTS}
    for table in (root["obs"], root["var"]):
        for column in table.dtype.names if hasattr(table, "dtype") else ():
            slots["uns"].pop(f"{column}_categories", None)  # they have become part of the column
    prefix = "raw." if "raw.X" in root else "raw/"
    raw = {part: root.get(prefix + part) for part in ("X", "var", "varm")} if prefix + "X" in root else {}
    raw = raw and {**raw, "varm": _members(raw["varm"])}
    return {**slots, "raw": raw, "var": root["var"], "X": lambda: root.get("X")}


def _members(group: Any) -> dict[str, Any]:
    if hasattr(group, "dtype"):  # before anndata 0.7, `obsm` and `varm` are vectors of records
        return {name: Member(group, name) for name in group.dtype.names or ()}
    return {} if group is None else {name: group.get(name) for name in group}


def _placed(slots: dict[str, Any], origin: Origin, counts: Counts, columns: Columns, own: OwnFields) -> Iterator[Field]:
    slots = {_TURNED.get(slot, slot) if origin.turned else slot: items for slot, items in slots.items()}
    layers, obsm, varm, obsp, varp, uns = (
        {name: item for name, item in slots[slot].items() if not own.holds(slot, name, is_table(item), slots["uns"])}
        for slot in SLOTS
    )
    cells, width, raw = counts.shape[0], origin.features, slots["raw"]
    places = counts.features.places[columns.features]
    cut = None if is_every(places, width) else places
    gene_names, var_names = Names(counts.feature_names[columns.features]), table_names(slots["var"])
    raw_names = None
    with or_warn("The result lacks raw"):
        raw_names = table_names(raw["var"]) if raw else None
    same_genes = raw_names is None or list(raw_names) == list(var_names)

    main = slots["X"]() if origin.from_layer else None  # the result's X has the counts
    if origin.from_raw:
        yield Field(("uns", _unused("input_var", uns)), slots["var"], names=var_names)
    if origin.from_raw and not same_genes:  # what runs along the genes of X does not fit the result
        aside = {f"input_{name}": item for name, item in {"X": main, **layers}.items() if item is not None}
        obsm |= {_unused(name, obsm): item for name, item in aside.items()}
        for slot, items in (("varm", varm), ("varp", varp)):
            yield from (Field(("uns", _unused(f"input_{slot}", uns), name), item) for name, item in items.items())
        layers = varm = varp = {}
    elif main is not None:
        layers[_unused("input_X", layers)] = main

    for name, item in layers.items():
        yield Field(("layers", name), item, (cells, width), columns=cut, turned=origin.turned)
    yield from (Field(("obsm", name), item, (cells,), names=counts.cells.names) for name, item in obsm.items())
    yield from (Field(("obsp", name), item, (cells, cells)) for name, item in obsp.items())
    yield from (Field(("varm", name), item, (width,), cut, names=gene_names) for name, item in varm.items())
    yield from (Field(("varp", name), item, (width, width), cut, cut) for name, item in varp.items())
    yield from (Field(("uns", name), item) for name, item in uns.items())
    if raw_names is None:
        return
    if origin.turned:  # its rows are not the cells
        yield from _raw(raw, raw_names, ("uns", _unused("input_raw", uns)), None)
    elif cut is None or origin.from_raw or same_genes:
        yield from _raw(raw, raw_names, ("raw",), cut)
    elif columns.genes is None:
        yield from _raw(raw, raw_names, ("raw",), None)
    else:  # by name; it stays whole if it has other names
        found = pd.Index(list(raw_names)).get_indexer_for(pd.unique(var_names.at(places)))
        yield from _raw(raw, raw_names, ("raw",), found[found >= 0] if (found >= 0).any() else None)


def _raw(raw: Mapping[str, Any], names: Names, place: tuple[str, ...], cut: np.ndarray | None) -> Iterator[Field]:
    kept = names if cut is None else names.take(cut)
    yield Field((*place, "X"), raw["X"], columns=cut)
    yield Field((*place, "var"), raw["var"], (len(names),), cut, names=kept)
    for name, item in raw["varm"].items():
        yield Field((*place, "varm", name), item, (len(names),), cut, names=kept)


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _bytes(value: Any) -> int:
    if sparse.issparse(value):
        return value.nnz * (value.dtype.itemsize + 4)
    if hasattr(value, "npartitions"):  # Dask, whose `nbytes` takes sparse blocks for dense
        return value.npartitions * _bytes(value.blocks[(0,) * value.ndim].compute())
    if is_table(value) and not is_stored(value):
        return 8 * math.prod(value.shape)
    value = getattr(value, "group", value)
    if hasattr(value, "dtype"):
        return math.prod(value.shape) * value.dtype.itemsize
    return sum(_bytes(value[name]) for name in value) if is_stored(value) or isinstance(value, Mapping) else 0


def _most_bytes(field: Field) -> float:
    """Of a matrix that is cut to some columns, at 12 bytes an entry."""
    if field.columns is None:
        return math.inf
    return 12 * len(field.columns) * (shape_of(field.value)[0] if field.rows is None else len(field.rows))
