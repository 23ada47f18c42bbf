"""Files and folders that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_UNFINISHED = ".unfinished-"


@contextmanager
def private_folder(parent: Path) -> Iterator[Path]:
    """The next run deletes it, if this one is killed."""
    with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=parent.absolute(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def atomic_path(path: str | os.PathLike[str], is_synced: bool = False) -> Iterator[Path]:
    """Yield a path to write a file or folder to; on a clean exit it is synced and replaces ``path``."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    # In a folder of its own the draft keeps its name, from which some libraries take the format.
    with private_folder(target.parent) as folder:
        yield (draft := folder / target.name)
        for file in () if is_synced else filter(Path.is_file, draft.rglob("*") if draft.is_dir() else [draft]):
            _sync(file, os.O_RDWR)
        if draft.is_dir() and target.exists():  # a rename cannot replace a folder
            earlier = target.rename(folder / f"earlier-{target.name}")
            try:
                draft.rename(target)
            except BaseException:
                earlier.rename(target)
                raise
        else:
            draft.replace(target)
        with suppress(OSError):  # Windows and some network disks cannot sync a folder
            _sync(target.parent, os.O_RDONLY)


def remove_unfinished(folder: Path) -> None:
    """Delete the drafts that killed processes left in ``folder``."""
    for draft in folder.glob(_UNFINISHED + "*"):
        shutil.rmtree(draft, ignore_errors=True)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
