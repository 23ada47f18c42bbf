"""What the names and types of rows and columns reveal: which side holds the cells, and which rows are no genes."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from disc.io.axis import Names
from disc.io.errors import InputError, listing, option

_CELL = re.compile(r"(?<![A-Z])[ACGTN]{8,}(?![A-Z])|^(?i:cell|spot|barcode|sample)[ _.-]?\d+$|^[\d.]+x[\d.]+$")
# Identifiers, and families large or common enough to show in any list of human or mouse symbols.
_GENE = re.compile(
    r"ENS[A-Z]*G\d{6,}.*|FBgn\d+|WBGene\d+|AT[1-5]G\d{5}|gene[ _.-]?\d+|M?RP[LS]\d+[AL]?|MT[-.](ND|CO|ATP)\d"
    r"|(ZNF|ZFP|TMEM|CCDC|LINC|LOC|KIF|RAB|USP|RNF|DDX|CD|SOX|CCL|CXCL|IL|KRT)\d+[A-Z]?|Gm\d{4,}|SLC\d+A\d+"
    r"|COL\d+A\d|C\d+orf\d+|\w+Rik|NDUF\w+|PSM[A-E]\d+|EIF\d\w*|HLA[-.]\w+|S100\w+|ACTB|GAPDH|MALAT1|B2M"
    r"|.+\|[NX][MR]_\d+.*|.+\|ENS[A-Z]*[GT]\d+.*",  # BD Rhapsody's symbol|transcript|part
    re.IGNORECASE,
)
_CELL_HEADING = re.compile(r"(cell|barcode|cell.?barcode|spot|obs)s?[ _.-]?(id|name|index|label)?s?", re.IGNORECASE)
SAY_WHICH_WAY = (
    f"pass {option('cells_in_rows', True)} if the rows are cells, "
    "or --genes-in-rows (cells_in_rows=False) if they are genes"
)
_TOTALS = ("Total", "total", "TOTAL", "Sum", "sum", "SUM", "Grand Total")
# Reads that HTSeq and STAR could not assign to a gene, and the sums that spreadsheets end with.
_SUMMARIES = [
    *(
        prefix + name
        for prefix in ("__", "")
        for name in ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
    ),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
    *_TOTALS,
]
# The annotation that says which features are antibodies, guides, peaks and the like, and its values.
_COLUMN = re.compile(r"(.*[\W_])?((feature|library)[\W_]?types?|modality)([\W_].*)?|types?|assay", re.IGNORECASE)
_GENE_EXPRESSION = re.compile(r"gene.?expression|^gex$", re.IGNORECASE)
_MAY_BE_GENE = re.compile(r"|nan?|none|m?rna|genes?|protein.coding|lnc.?rna", re.IGNORECASE)
# Listed, because some tools keep biotypes under the same column names.
_NO_GENE = re.compile(
    r".*(capture|codeword)|negative.control.*|custom|peaks?|atac|chromatin.accessibility|adt|hto|ab|antibod(y|ies)"
    r"|prot|proteins?|protein.expression|crispr|guides?|s?grna",
    re.IGNORECASE,
)


def summary_rows(gene_names: pd.Index) -> np.ndarray:
    """A mask of the "genes" that are totals of some kind."""
    return gene_names.isin(_SUMMARIES)


def check_last_cell(cell_names: Names) -> None:
    if cell_names[-1] in _TOTALS:
        raise InputError(f"the last cell, {cell_names[-1]!r}, seems to be the sum of the others; remove it")


def check_orientation(cell_names: Names, gene_names: pd.Index, advice: str = SAY_WHICH_WAY) -> None:
    """Refuse a matrix whose names say that cells and genes are the other way round."""
    cells, genes = cell_names.at(_spread(len(cell_names))), gene_names.to_numpy()[_spread(len(gene_names))]
    if _share(_CELL.search, genes) > max(0.5, _share(_CELL.search, cells)):
        sign = f"the would-be genes are named like cells ({gene_names[0]!r})"
    elif _share(_GENE.fullmatch, cells) > 0.02 + 4 * _share(_GENE.fullmatch, genes):
        sign = f"the would-be cells are named like genes ({next(filter(_GENE.fullmatch, cell_names))!r})"
    elif _CELL_HEADING.fullmatch(str(gene_names.name)) and not (
        _share(_GENE.fullmatch, genes) or _share(_CELL.search, cells)
    ):
        sign = f"the would-be genes are headed {gene_names.name!r}"
    else:
        return
    raise InputError(f"cells and genes seem to be the other way round: {sign}; {advice}")


def is_like_a_cell(name: str) -> bool:
    return _CELL.search(name) is not None


def are_row_numbers(names: Sequence[str]) -> bool:
    """Whether they count up from 0 or 1, as pandas and R number the rows that have no names."""
    return names[0] in ("0", "1") and all(name == str(at) for at, name in enumerate(names, int(names[0])))


def check_numbered_genes(cell_names: Names, gene_names: Sequence[str]) -> None:
    """Refuse a table that names only its columns: people can do without the names of cells, but not of genes."""
    if not gene_names or are_row_numbers(gene_names):
        cells = cell_names.at(_spread(len(cell_names)))
        if _share(_CELL.search, cells) <= 0.5 and not all(map(str.isdecimal, cells)):
            raise InputError(f"the rows have only numbers and the columns have names ({cells[0]!r}); {SAY_WHICH_WAY}")


def _spread(size: int) -> np.ndarray:
    return np.arange(0, size, max(size // 1000, 1))


def _share(matches: Callable[[str], object], names: np.ndarray) -> float:
    return sum(matches(name) is not None for name in names) / len(names)


def other_features(var: pd.DataFrame) -> pd.Series:
    """The type of each feature that is no gene, indexed by its place. A table without a gene is refused."""
    for name, column in var.items():
        if _COLUMN.fullmatch(str(name)) and (labels := _other_types(column)):
            if (is_other := column.isin(labels).to_numpy(bool)).all():
                raise InputError(
                    f"no feature is of type 'Gene Expression'; the types are {listing(labels)}; to take them for "
                    f"genes, save the data without its column {name!r}"
                )
            return pd.Series(column.to_numpy(object)[is_other], np.flatnonzero(is_other))
    return pd.Series([], np.arange(0), object)


def is_feature_type(label: str) -> bool:
    return bool(_GENE_EXPRESSION.search(label) or _NO_GENE.fullmatch(label))


def _other_types(column: pd.Series) -> list[str]:
    labels = list(dict.fromkeys(label for label in column if isinstance(label, str)))
    if any(map(_GENE_EXPRESSION.search, labels)):
        return [label for label in labels if not (_GENE_EXPRESSION.search(label) or _MAY_BE_GENE.fullmatch(label))]
    return list(filter(_NO_GENE.fullmatch, labels))
