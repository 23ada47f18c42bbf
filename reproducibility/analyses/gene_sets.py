"""Gene sets: the GMT format, and their enrichment among chosen genes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from scipy.stats import hypergeom

from disc.io import InputError
from disc.io.text import text_lines

SMALLEST_SET = 5

GeneSets = Mapping[str, frozenset[str]]


def read_gene_sets(path: Path) -> GeneSets:
    """A line holds a set's name, a description and its genes, with tabs between them."""
    sets: dict[str, frozenset[str]] = {}
    for number, line in enumerate(text_lines(path), 1):
        fields = [field.strip().strip('"') for field in line.split("\t")]  # spreadsheets add quotes and empty fields
        if not any(fields):
            continue
        if len(fields) < 2 or not fields[0]:
            raise InputError(f"{path.name}, line {number}: expected a name, a description and genes, split by tabs")
        if fields[0] in sets:
            raise InputError(f"{path.name}, line {number}: the gene set {fields[0]!r} is there twice")
        sets[fields[0]] = frozenset(filter(None, fields[2:]))
    if not any(sets.values()):
        raise InputError(f"{path.name} holds no genes; each line needs a name, a description and genes, split by tabs")
    return {name: genes for name, genes in sets.items() if genes}


def restricted(sets: GeneSets, measured: Iterable[str]) -> GeneSets:
    """Each set's measured genes, for the sets that have `SMALLEST_SET` of them."""
    known = frozenset(measured)
    return {name: shared for name, genes in sets.items() if len(shared := genes & known) >= SMALLEST_SET}


def enrichment(sets: GeneSets, chosen: Iterable[str]) -> pd.Series:
    """Each set's hypergeometric p of holding so many `chosen` genes, lowest first, among the genes of all sets."""
    background = frozenset().union(*sets.values())
    drawn = background.intersection(chosen)
    hits, sizes = [len(genes & drawn) for genes in sets.values()], [len(genes) for genes in sets.values()]
    p = hypergeom.sf([hit - 1 for hit in hits], len(background), sizes, len(drawn))
    return pd.Series(p, list(sets)).sort_values(kind="stable")
