"""The guard of an output folder: a command replaces only what an earlier one wrote, unless it is asked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from disc.io import InputError
from disc.run.ledger import Ledger
from disc.run.output import holds_input

_LOCK = ".reproducibility.lock"


class Outputs(Ledger):
    """All paths lie below `root`. `overwrite` is the user's `--overwrite`."""

    def __init__(self, root: Path, overwrite: bool = False) -> None:
        super().__init__(root, ".reproducibility.json")  # apart from an imputer's, which clears its own earlier run
        self.overwrite = overwrite

    def check(self, *paths: Path, inputs: Iterable[Path] = ()) -> None:
        """Refuse now what could not be written later. An input is never replaced."""
        sources = list(map(Path, inputs))
        for path in paths:
            is_ours = self.wrote(path)
            may_be_read = path.exists() and not is_ours  # as a part of an input that is a folder
            if any(holds_input(path, one) or (may_be_read and holds_input(one, path)) for one in sources):
                raise InputError(f"{path} is an input of this command and would be replaced; choose another --out-dir")
            folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
                raise InputError(f"cannot write to {folder}; choose another --out-dir")
            if path.is_dir() and path.suffix != ".zarr":
                raise InputError(f"{path} is a folder, where a file must go; move it, or choose another --out-dir")
            if os.path.lexists(path) and not is_ours and not self._was_being_written(path):
                self.refuse_loss(f"{path}, which this package did not write or which was changed since,")

    def refuse_loss(self, what: str) -> None:
        if not self.overwrite:
            raise InputError(f"{what} would be replaced; choose another --out-dir, or pass --overwrite")

    @contextmanager
    def writing(self, *paths: Path) -> Iterator[None]:
        """Around the code that writes `paths`. Other commands in the same folder wait."""
        with self._locked():
            self.check(*paths)
            before = [_state(path) for path in paths]
            try:
                yield
            finally:
                self.record(*(path for path, state in zip(paths, before, strict=True) if _state(path) != state))

    def adopt(self, *paths: Path) -> None:
        """Take over files that the caller knows for those of release 0.1, which kept no ledger."""
        with self._locked():
            if not any(map(self.knows, paths)):
                self.record(*paths)

    def _was_being_written(self, path: Path) -> bool:
        """Another command in this folder records its files only when it has written them all."""
        if not (self.root / _LOCK).exists():
            return False
        with self._locked():
            return self.wrote(path)

    def _locked(self) -> FileLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root.resolve() / _LOCK, is_singleton=True)


def _state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
