"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with ``~`` expanded where it names a home folder. `Path.expanduser` raises for ``~$counts.csv``."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
