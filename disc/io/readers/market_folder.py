"""A Matrix Market file with the names beside it, as 10x, kallisto-bustools, alevin-fry and Parse write them."""

import logging
import re
import sys
from collections.abc import Iterator
from itertools import zip_longest
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis, Names
from disc.io.errors import InputError, listing, option
from disc.io.matrix import Matrix
from disc.io.names import SAY_WHICH_WAY, is_feature_type
from disc.io.readers.market import read_market
from disc.io.readers.tenx import source_of_features
from disc.io.source import Reading, Source, choose
from disc.io.text import as_column, plain_name, read_small_table

logger = logging.getLogger(__name__)

# The tools that put cells in rows: a pattern for the matrix, and the files of cells and genes that go with it.
_CELLS_IN_ROWS = {
    r"(.*quants_mat)": (r"\1_rows.txt", r"\1_cols.txt"),  # alevin-fry
    r"(.*?)(count_matrix|dge)": (r"\1cell_metadata.csv", r"\1all_genes.csv", r"\1genes.csv"),  # Parse
    r"(.+?)(\.(mature|nascent|ambiguous|cell|nucleus|total))?": (r"\1.barcodes.txt", r"\1.genes.txt"),  # bustools
}
_KALLISTO_PARTS = ("mature", "nascent", "ambiguous")  # one file each
_ALEVIN_PARTS = ("spliced", "unspliced", "ambiguous")  # a third of the columns each
_BARCODE_HEADING = re.compile(r"|bc_wells|(cell.?)?barcodes?|cells?(.?(id|name))?", re.IGNORECASE)
_FEATURE_HEADINGS = {
    "name": r"((gene|feature).?)?(short.?)?(name|symbol)s?",
    "gene_ids": r"((ensembl.?)?(gene|feature).?)?ids?|ensembl(.?id)?",
    "feature_types": r"(feature.?)?types?",
}


def is_market(path: Path) -> bool:
    return plain_name(path).lower().endswith(".mtx") and not path.name.startswith(".")


def read_market_folder(path: Path, reading: Reading) -> Source:
    """``path`` is the matrix file, or a folder in or below which it lies."""
    reading.allow("a Matrix Market file", "genome", "gene_attribute", "layer")
    files, genome = _find_matrix(path, reading.genome) if path.is_dir() else ([path], reading.genome)
    cells_path, genes_path, usually_by_cell = _files_of_names(files[0])
    cells, var = _read_cells(cells_path), _read_genes(genes_path)
    matrix = read_market(files[0])
    if len(files) > 1:
        matrix = _sum([read_market(files[at]) for at in _chosen(_KALLISTO_PARTS, reading.layer)])
    elif "quants_mat" in genes_path.name and _is_usa(list(var.get("gene_ids", ())), matrix.shape[0]):
        matrix, var = _folded(matrix, _chosen(_ALEVIN_PARTS, reading.layer)), var[: matrix.shape[0] // 3].copy()
    else:
        reading.allow(files[0].name, "genome", "gene_attribute")
    if sorted(matrix.shape) != sorted((len(cells), len(var))):
        raise InputError(
            f"{files[0].name} has {matrix.shape[1]:,} rows and {matrix.shape[0]:,} columns, but {cells_path.name} has "
            f"{len(cells):,} cell names ({listing(cells.names, 2)}) and {genes_path.name} has {len(var):,} gene names "
            f"({listing(var.iloc[:, 0] if len(var) else (), 2)}); each may have one heading, and no title or note"
        )
    cells_in_rows = reading.cells_in_rows
    if len(cells) != len(var):
        by_cell = matrix.shape == (len(var), len(cells))
    elif cells_in_rows is None and not usually_by_cell and "matrix" not in files[0].name.lower():
        raise InputError(f"{files[0].name} is square, so its shape does not tell cells from genes; {SAY_WHICH_WAY}")
    else:
        by_cell = usually_by_cell if cells_in_rows is None else cells_in_rows
    if usually_by_cell and cells_in_rows not in (None, by_cell):
        raise InputError(f"the rows of {files[0].name} are the {'cells' if by_cell else 'genes'}; leave the option out")
    var = _with_symbols(var, genes_path)
    if genome is not None and "genome" not in var:  # Cell Ranger puts the genome before each id
        var["genome"] = var.get("gene_ids", var.iloc[:, 0]).str.extract(r"^(.+?)_+[^_]+$", expand=False).fillna("")
    matrix = matrix.transposed() if by_cell else matrix
    return source_of_features(matrix, cells, var, genome, reading.gene_attribute, cells_in_rows=by_cell)


def _find_matrix(folder: Path, genome: str | None) -> tuple[list[Path], str | None]:
    """The matrix file or the files of its parts, and the genome if choosing a subfolder did not settle it."""
    for depth in ("*", "*/*", "*/*/*"):
        # Of a file and its compressed copy, the plain one sorts first and so is kept.
        files = sorted(filter(is_market, folder.glob(depth)), reverse=True)
        found = sorted({file.with_name(plain_name(file)): file for file in files}.values())
        if by_genome := [file for file in found if file.parent.name == genome]:
            found, genome = by_genome, None
        places = {file: file.parent.relative_to(folder).as_posix() for file in found}
        filtered = [file for file in found if re.search("(?<!un)filtered", places[file])]
        twins = {places[file].replace("filtered", word) for file in filtered for word in ("unfiltered", "raw")}
        if twins & set(places.values()):
            found = [file for file in found if places[file] not in twins]
            logger.info("Left out the unfiltered matrix, since there is a filtered one")
        if len(found) == 1:
            return found, genome
        parts = [file for part in _KALLISTO_PARTS for file in found if plain_name(file).endswith(f".{part}.mtx")]
        if len(parts) == len(_KALLISTO_PARTS) and len({file.parent for file in found}) == 1:
            return parts, genome
        if found:
            paths = listing(file.relative_to(folder).as_posix() for file in found)
            raise InputError(
                f"the folder holds several matrices, {paths}; give the path of one, or name its subfolder "
                f"with {option('genome', 'NAME')}"
            )
    held = listing(sorted(file.name for file in folder.iterdir()), 6)
    raise InputError(f"the folder is neither Zarr nor 10x data (it has no matrix.mtx); it holds: {held}")


def _beside(path: Path) -> dict[str, Path]:
    """The files in the same folder by their plain names in lower case; a plain file wins over its compressed copy."""
    return {plain_name(file).lower(): file for file in sorted(path.parent.iterdir(), reverse=True)}


def _files_of_names(matrix: Path) -> tuple[Path, Path, bool]:
    """The files of cells and of genes, and whether the tool that names them so puts cells in rows."""
    stem, files = plain_name(matrix)[: -len(".mtx")].lower(), _beside(matrix)
    for pattern, templates in _CELLS_IN_ROWS.items():
        if match := re.fullmatch(pattern, stem):
            cells, *genes = (files.get(match.expand(template)) for template in templates)
            if cells and (found := next(filter(None, genes), None)):
                return cells, found, True
    before, _, after = stem.partition("matrix")  # on GEO all three files start with the name of the sample

    def find(*kinds: str) -> Path:
        for template in (re.escape(before) + "[._-]?{}" + re.escape(after), "{}"):
            for kind in kinds:
                for name in sorted(files):
                    if re.fullmatch(template.format(kind) + r"\.(tsv|csv|txt)", name):
                        return files[name]
        raise InputError(f"{matrix.name} needs {' or '.join(f'{kind}.tsv' for kind in kinds)} beside it")

    return find("barcodes"), find("features", "genes"), False


def _read_cells(path: Path) -> Axis:
    """Columns beside the barcodes become annotations if they have headings."""
    marks = "\t;," if plain_name(path).lower().endswith(".csv") else "\t"  # a barcode may hold a comma
    heading, rows = read_small_table(path, marks=marks)
    place = next((at for at, name in enumerate(heading) if _BARCODE_HEADING.fullmatch(name)), 0)
    columns: dict[int, list[str]] = {at: [] for at, name in enumerate(heading) if at != place and name}

    def barcode(row: list[str]) -> str:
        row += [""] * (len(heading) - len(row))
        for at, column in columns.items():
            column.append(sys.intern(row[at]))
        return row[place]

    names = Names(map(barcode if len(heading) > 1 else itemgetter(0), rows))
    annotations = {heading[at]: as_column(column) for at, column in columns.items()}
    return Axis(names, pd.DataFrame(annotations) if annotations else None)


def _read_genes(path: Path) -> pd.DataFrame:
    """The columns go by their headings, or else by 10x's order: id, name, type."""
    heading, rows = read_small_table(path)
    columns = list(zip_longest(*rows, fillvalue=""))
    if all(re.fullmatch(r"V?\d?|x", name) for name in heading):
        typed = len(columns) > 1 and all(map(is_feature_type, set(columns[1])))
        heading = ["name", "feature_types"] if typed else ["gene_ids", "name", "feature_types"]
    for role, pattern in _FEATURE_HEADINGS.items():
        if role not in heading and (named := [name for name in heading if re.fullmatch(pattern, name, re.IGNORECASE)]):
            heading[heading.index(named[0])] = role
    if heading[0] not in _FEATURE_HEADINGS and not {"name", "gene_ids"} <= set(heading):
        heading[0] = "gene_ids" if "name" in heading else "name"
    return pd.DataFrame({name: column for name, column in zip(heading, columns, strict=False) if name})


def _with_symbols(var: pd.DataFrame, path: Path) -> pd.DataFrame:
    """kb-python and simpleaf keep the symbols in a file of their own."""
    if list(var) != ["gene_ids"]:
        return var
    if file := _beside(path).get(plain_name(path).lower().removesuffix("txt") + "names.txt"):
        names = [row[0] for row in read_small_table(file, marks="\t")[1]]
        if len(names) != len(var):
            raise InputError(f"{file.name} has {len(names):,} names for the {len(var):,} genes of {path.name}")
        return var.assign(name=names)
    for folder in path.absolute().parents[:2] if "quants_mat" in path.name else ():
        if (file := folder / "gene_id_to_name.tsv").is_file():
            symbols = {row[0]: row[-1] for row in read_small_table(file)[1]}
            return var.assign(name=var["gene_ids"].map(symbols).fillna(""))
    return var


def _chosen(parts: tuple[str, ...], layer: str | None) -> list[int]:
    """The places of the parts that ``layer`` joins with plus signs, or of all."""
    if layer is None:
        layer = "+".join(parts)
        logger.info("Added up %s; for fewer, use %s", listing(parts), option("layer", "+".join(parts[::2])))
    places = {name: at for at, name in enumerate(parts)}
    return sorted({choose("layer", name.strip(), places) for name in layer.split("+")})


def _sum(parts: list[Matrix]) -> Matrix:
    """Entries at the same place are added when they are sorted by cell."""
    if len({part.shape for part in parts}) > 1:
        raise InputError(f"the matrices {listing(_KALLISTO_PARTS)} differ in shape")
    return Matrix(parts[0].shape, lambda: (piece for part in parts for piece in part.pieces()), by_cell=False)


def _is_usa(ids: list[str], columns: int) -> bool:
    """In alevin-fry's USA mode each gene has three columns: ID, ID-U and ID-A. The list may hold only the first."""
    return columns == 3 * len(ids) or ids == [name + end for end in ("", "-U", "-A") for name in ids[: columns // 3]]


def _folded(stored: Matrix, thirds: list[int]) -> Matrix:
    """The sum of these thirds of the rows."""
    shape = (stored.shape[0] // 3, stored.shape[1])

    def pieces() -> Iterator[sparse.coo_matrix]:
        for piece in stored.pieces():
            third, row = np.divmod(piece.row, shape[0])
            kept = np.isin(third, thirds)
            yield sparse.coo_matrix((piece.data[kept], (row[kept], piece.col[kept])), shape)

    return Matrix(shape, pieces, by_cell=False)
