"""The papers' marker genes."""

import csv
from importlib import resources

from disc.io.source import choose


def marker_genes(table_name: str) -> dict[str, list[str]]:
    """Each cell type's positive markers in one table of markers.csv, such as PBMC or BRAIN_SPLiT_neurons."""
    tables: dict[str, dict[str, list[str]]] = {}
    for row in csv.DictReader((resources.files("data_manifests") / "markers.csv").read_text("utf-8").splitlines()):
        tables.setdefault(row["dataset"], {}).setdefault(row["cell_type"], []).append(row["gene"])
    return choose("table of markers", table_name, tables)
