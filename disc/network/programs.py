"""Keep the programs that XLA compiles for a CPU under TensorFlow, so that a repeated run need not compile them.

TensorFlow's own cache ends the run if one of its files is damaged or cannot be written, and it would load a program
that was made for another processor. So it works in a private folder, and its files wait in the user's cache as zip
files, which have checksums. It still tells by the whole computation whether a file fits.
"""

import atexit
import hashlib
import os
import platform
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import tensorflow as tf

from disc.io import atomic_path
from disc.network.processor import cpu_features
from disc.run.threads import usable_cores

KEPT_PROGRAMS = 20
_NEEDED_BYTES = 1e9  # in the temporary folder, where each program of this process takes about 5 MB


def _start_cache() -> Path | None:
    """TensorFlow reads its flags once, with its first list of devices. If that is past, it writes nothing here."""
    if "TF_XLA_FLAGS" in os.environ or shutil.disk_usage(tempfile.gettempdir()).free < _NEEDED_BYTES:
        return None
    folder = tempfile.mkdtemp(prefix="disc-programs-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    flag = "--tf_xla_persistent_cache"
    os.environ["TF_XLA_FLAGS"] = f'{flag}_directory="{Path(folder).as_posix()}" {flag}_device_types=CPU'
    try:
        tf.config.list_physical_devices()
    finally:
        del os.environ["TF_XLA_FLAGS"]  # a child process needs a folder of its own
    return Path(folder)


_private = _start_cache()


@contextmanager
def kept_between_runs(description: str) -> Iterator[None]:
    """Around a function's first call, which compiles it. The `description` names its program in the user's cache."""
    if _private is None:
        yield
        return
    machine = platform.machine(), cpu_features() or platform.node(), usable_cores(), os.environ.get("XLA_FLAGS")
    name = hashlib.sha256(repr((description, tf.__version__, machine)).encode()).hexdigest()[:32]
    kept = platformdirs.user_cache_path("disc-sdimpute") / "programs" / f"{name}.zip"
    with suppress(OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error):
        _unpack(kept, _private)
    known = set(_private.glob("*.pb"))
    yield
    if compiled := set(_private.glob("*.pb")) - known:
        with suppress(OSError):
            _pack(compiled, kept)


def _unpack(kept: Path, folder: Path) -> None:
    with zipfile.ZipFile(kept) as archive:
        for name in archive.namelist():
            with atomic_path(folder / Path(name).name) as draft:
                draft.write_bytes(archive.read(name))
    kept.touch()


def _pack(files: set[Path], kept: Path) -> None:
    kept.parent.mkdir(0o700, parents=True, exist_ok=True)
    with atomic_path(kept) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in files:
            archive.write(file, file.name)
    for old in sorted(kept.parent.glob("*.zip"), key=os.path.getmtime)[:-KEPT_PROGRAMS]:
        old.unlink()
