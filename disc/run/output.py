"""The output folder of a command: whether it may be used, whether the result will fit, and what replaces what."""

import argparse
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import MemoryHandler
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from disc.io import Counts, InputError, atomic_path, user_path
from disc.io.atomic import private_folder, remove_unfinished
from disc.io.readers.files import path_of
from disc.io.results import FORMATS
from disc.run.ledger import Ledger
from disc.run.samples import SAMPLE_FOLDERS

MODEL_FILE = "models/model.h5"
RUN_FILE = "models/run.json"  # a method that can resume describes its run here


def result_path(args: argparse.Namespace) -> Path:
    """``OUT/result/imputation.<format>``: by default loom for loom input, and h5ad otherwise."""
    default = "loom" if Path(args.dataset).suffix.lower() == ".loom" else "h5ad"
    return Path(args.out_dir) / "result" / f"imputation.{args.format or default}"


@contextmanager
def claim_output(args: argparse.Namespace, files: Sequence[str] = ()) -> Iterator["OutputFolder"]:
    """Hold the output folder for one run, which will write the result, its log and these `files`."""
    root, result = Path(args.out_dir), result_path(args)
    with ExitStack() as stack:
        out = OutputFolder(args, files, stack)
        try:
            result.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {root}: {error.strerror}; choose another --out-dir") from error
        if not all(os.access(folder, os.W_OK) for folder in (root, result.parent)):
            raise InputError(f"cannot write to {root}: permission denied; choose another --out-dir")
        try:
            stack.enter_context(FileLock(result.parent / ".lock", timeout=0))
        except Timeout as error:
            raise InputError(f"another run is writing to {root}; wait for it, or choose another --out-dir") from error
        except (OSError, NotImplementedError):  # some cluster file systems have no locks
            pass
        out.refuse_to_lose_files()
        for folder in (root, result.parent, root / "models", *root.glob(f"{SAMPLE_FOLDERS}/models")):
            remove_unfinished(folder)
        yield out


class OutputFolder:
    def __init__(self, args: argparse.Namespace, files: Sequence[str], stack: ExitStack) -> None:
        self._args, self._root, self._stack = args, Path(args.out_dir), stack
        self._names = [*(f"result/imputation.{kind}" for kind in FORMATS), *files]
        self._names += [f"{SAMPLE_FOLDERS}/{name}" for name in files]
        self._log, self._ledger = self._root / "log.tsv", Ledger(self._root, ".imputed.json")
        self._resumes = getattr(args, "resume", False) and RUN_FILE in files and (self._root / RUN_FILE).exists()
        # Lines wait here until the run is accepted, so that a refused one leaves an earlier log alone.
        self._lines = MemoryHandler(capacity=1)
        stack.callback(self._lines.close)
        for logger in map(logging.getLogger, ("disc", "sdimpute")):
            logger.addHandler(self._lines)
            stack.callback(logger.removeHandler, self._lines)

    def refuse_to_lose_files(self) -> None:
        found, ledger = self._found(), self._ledger
        foreign_log = self._log.exists() and not (self._resumes or ledger.wrote(self._log))
        for path in filter(self._is_input, [*found, self._log]):
            raise InputError(f"writing {path} would replace the input; choose another --out-dir")
        if self._args.overwrite:
            return
        if self._resumes:  # the method checks its own training; a result must be that same run's
            finished = ledger.wrote(self._root / RUN_FILE)
            found = [path for path in found if path.parent.name != "models" and not (finished and ledger.wrote(path))]
        for path in [path for path in found if path != self._root / RUN_FILE] + [self._log] * foreign_log:
            resume = "--resume to carry on with its run, " if path.parent.name == "models" else ""
            raise InputError(f"{path} exists; pass {resume}--overwrite to replace it, or choose another --out-dir")

    @contextmanager
    def writing(self, samples: Sequence[Path]) -> Iterator[Path]:
        """Yield a draft of the output folder. On a clean exit its files replace the earlier run's.

        Training writes straight to ``models`` in the folders of the `samples`, so that a stopped run keeps it.
        """
        log = logging.FileHandler(self._log, "a" if self._resumes else "w", "utf-8", errors="backslashreplace")
        self._stack.callback(log.close)
        self._lines.setTarget(log)
        self._lines.flush()
        self._ledger.record(self._log, grows=True)
        with private_folder(self._root / "result") as draft:
            yield draft
            # The result comes last, so with it all is there. It was synced when it was written.
            written = {self._root / path.relative_to(draft): path for path in reversed(self._found(draft))}
            for target, path in written.items():
                with atomic_path(target, is_synced=target == result_path(self._args)) as moved:
                    shutil.move(path, moved)
        folders = {self._root / sample / "models" for sample in samples}
        models = [path for path in self._found() if path.parent in folders or path == self._root / RUN_FILE]
        self._remove_earlier_run({*written, *models, self._log})
        self._ledger.forget(self._root / RUN_FILE)
        self._ledger.record(*written, *models)

    def _remove_earlier_run(self, current: set[Path]) -> None:
        """Its models and their curves stay, unless this run has made its own."""
        results = [path for path in self._found() if path.parent == self._root / "result"]
        for path in {*self._ledger.paths(), *results} - current:
            if (path.parent.name == "result" or MODEL_FILE in self._names) and not self._is_input(path):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
                with suppress(OSError):  # unless it is empty now
                    os.removedirs(path.parent)

    def _found(self, draft: Path | None = None) -> list[Path]:
        return [path for name in self._names for path in (draft or self._root).glob(name)]

    def _is_input(self, path: Path) -> bool:
        return any(holds_input(path, given) for name, given in vars(self._args).items() if name != "out_dir")


def holds_input(path: Path, given: object) -> bool:
    """Whether ``given`` names a file, and ``path`` is that file under any name or a folder around it."""
    if not ((file := path_of(given)) and path.exists()):
        return False
    dataset = Path(os.path.realpath(user_path(file)))
    return any(os.path.exists(place) and path.samefile(place) for place in (dataset, *dataset.parents))  # noqa: PTH110


def require_space(path: Path, counts: Counts, genes: np.ndarray | None = None, extra_bytes: int = 0) -> None:
    """Refuse if the uncompressed result at ``path``, and ``extra_bytes`` beside it, would not fit."""
    cells, width = counts.shape[0], counts.shape[1] if genes is None else len(genes)
    size, suffix = counts.dtype.itemsize, path.suffix.lower()
    needed = cells * width * size + 100 * (cells + width) + extra_bytes
    if suffix == ".csv":  # the text, beside the binary copy that turns it
        needed += cells * width * 3 * size
    elif suffix != ".loom":
        needed += min(counts.nnz, cells * width) * (size + 4)
    folder = next(folder for folder in path.absolute().parents if folder.exists())
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"the result needs up to {needed / 1e9:,.2f} GB, but {folder} has {free / 1e9:,.2f} GB free; "
            "make room, choose another --out-dir, or write fewer genes with --genes"
        )
