"""The DISC authors' own inputs, and each method's result for them, in `DATA/authors`."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from disc.io import InputError
from disc.io.errors import listing, naming_failures
from disc.io.readers.hdf5_text import read_text
from reproducibility.datasets.deposit import FOLDER, deposited_files
from reproducibility.datasets.manifests import find_manifest
from reproducibility.datasets.names import SOURCE_NAME, positions
from reproducibility.datasets.readers import read_matrix, stored_names
from reproducibility.errors import NotRun

logger = logging.getLogger(__name__)

AUTHORS_METHODS = ("DISC", "scImpute", "VIPER", "MAGIC", "DCA", "DeepImpute", "scScope", "scVI", "SAVER")
"""The paper's eight methods, and SAVER, for which it gives no numbers."""
DRAW, FEATURES = "Observed.loom", "DISC_feature.hdf5"

_BLOCK_ENTRIES = 8_000_000


@dataclass(frozen=True)
class Result:
    """A deposited matrix, matched by name to an input's cells and genes."""

    path: Path
    columns: np.ndarray  # the input's genes that it holds, ascending
    _rows: np.ndarray  # where each of the input's cells is stored
    _stored_columns: np.ndarray  # where each of `columns` is stored

    def blocks(self, columns: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Dense float32, cells x `columns` (by default all that it holds), in the order of the input's cells."""
        wanted = self._stored_columns
        if columns is not None:
            wanted = pd.Series(wanted, self.columns).loc[columns].to_numpy()
        with naming_failures(self.path), h5py.File(self.path) as file:
            is_loom = "matrix" in file
            matrix = file["matrix" if is_loom else "imputation"]
            step = max(_BLOCK_ENTRIES // matrix.shape[not is_loom], 1)
            for start in range(0, len(self._rows), step):
                rows, order = np.unique(self._rows[start : start + step], return_inverse=True)
                chosen = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
                block = matrix[:, chosen].T if is_loom else matrix[chosen]
                values = block[np.ix_(order, wanted)].astype(np.float32, copy=False)
                if not np.isfinite(values).all():
                    raise InputError("it has missing or infinite values")
                yield values


@dataclass(frozen=True)
class Case:
    """One input of the authors: a data set at full depth, or their draw from it."""

    dataset: str
    share: float | None  # of the molecules; None at full depth
    repeat: int | None  # from 1, as published
    folder: Path
    results: Mapping[str, Path]  # every deposited one, on disk or not, by the method's published name
    features_path: Path | None  # of DISC's compressed features, if they are deposited

    @property
    def name(self) -> str:
        """Such as "ds0.3 r2"; empty at full depth."""
        return "" if self.share is None else f"ds{self.share:g} r{self.repeat}"

    @property
    def is_on_disk(self) -> bool:
        """Whether `counts` has its file."""
        return self.share is None or (self.folder / DRAW).is_file()

    @property
    def methods_on_disk(self) -> list[str]:
        """The published names of the methods whose results have been fetched."""
        return [method for method, path in self.results.items() if path.is_file()]

    def paths(self, methods: Collection[str]) -> list[Path]:
        """The draw, and all that is deposited of these methods."""
        paths = [] if self.share is None else [self.folder / DRAW]
        paths += [path for method, path in self.results.items() if method in methods]
        return [*paths, self.features_path] if self.features_path and "DISC" in methods else paths

    def counts(self, full: AnnData) -> AnnData:
        """The input, with the names, order and labels of `full`, which is the data set's `cells`."""
        if self.share is None:
            return full
        draw = read_matrix(path := self._required(self.folder / DRAW))
        rows, columns = _all(draw.obs_names, full.obs_names, path), _all(draw.var_names, _source_genes(full), path)
        counts = draw.X[rows][:, columns].astype(np.float32)
        counts.sort_indices()
        return AnnData(counts, full.obs.copy(), full.var.copy())

    def result(self, method: str, data: AnnData) -> Result:
        """One method's result, matched to the names of `data`. DISC's hold all genes, and the others the selected."""
        if method not in self.results:
            raise NotRun(f"the authors deposited no result of {method} for {self.dataset} {self.name}".rstrip())
        path = self._required(self.results[method], f" --methods {method}")
        with naming_failures(path), h5py.File(path) as file:
            cells, genes = stored_names(file)
            shape = file["matrix"].shape[::-1] if "matrix" in file else file["imputation"].shape
        if shape != (len(cells), len(genes)):
            raise InputError(
                f"{path} has a matrix of {shape[0]:,} cells x {shape[1]:,} genes, which does not fit its names"
            )
        stored_at = positions(genes, _source_genes(data))
        if not len(columns := np.flatnonzero(stored_at >= 0)):
            raise InputError(f"{path} has none of the genes of {self.dataset}; it has {listing(genes)}")
        if len(columns) < len(genes) <= data.n_vars:
            unknown = genes.delete(stored_at[columns])
            logger.warning("%s: %d genes are not the data set's: %s", path, len(unknown), listing(unknown))
        return Result(path, columns, _all(cells, data.obs_names, path), stored_at[columns])

    def features(self, data: AnnData) -> np.ndarray:
        """DISC's compressed features: the cells of `data` x 50."""
        if self.features_path is None:
            raise NotRun(f"the authors deposited no features for {self.dataset} {self.name}".rstrip())
        path = self._required(self.features_path, " --methods DISC")
        with naming_failures(path), h5py.File(path) as file:
            values, cells = file["feature"][:], pd.Index(read_text(file["cell_id"]))
        return values[_all(cells, data.obs_names, path)]

    def _required(self, path: Path, options: str = "") -> Path:
        if not path.is_file():
            raise NotRun(f"{path} is missing; fetch {self.dataset} --authors{options} downloads it")
        return path


def authors_cases(dataset: str, data_dir: Path) -> list[Case]:
    """The authors' inputs for a data set, on disk or not: full depth first, then the draws from the deepest."""
    manifest, root = find_manifest(dataset), Path(data_dir) / FOLDER
    top = f"{manifest.deposited_in or manifest.name}/"
    paths = [PurePosixPath(path) for path in deposited_files() if path.startswith(top)]
    cases = []
    for folder in (path.parent for path in paths if path.name in ("raw.loom", DRAW)):
        draw = re.search(r"/ds_([\d.]+)/r(\d+)$", str(folder))
        files = {path.name: root / path for path in paths if path.parent == folder}
        results = {
            method: files[name]
            for method in AUTHORS_METHODS
            for name in (f"{method}.loom", f"{method}.hdf5")
            if name in files
        }
        share, repeat = (float(draw[1]), int(draw[2])) if draw else (None, None)
        cases.append(Case(manifest.name, share, repeat, root / folder, results, files.get(FEATURES)))
    return sorted(cases, key=lambda case: -(case.share or 1))


def _source_genes(data: AnnData) -> pd.Index:
    return pd.Index(data.var.get(SOURCE_NAME, data.var_names), dtype=object)


def _all(stored: pd.Index, wanted: pd.Index, path: Path) -> np.ndarray:
    found = positions(stored, wanted)
    if len(missing := wanted[found < 0]):
        raise InputError(f"{path} lacks {len(missing):,} of the data set's names: {listing(missing)}")
    return found
