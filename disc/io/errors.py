"""The error raised for every refusal, and the phrases its messages share.

What the libraries raise in reading becomes one line that says what is wrong and calls no sound file damaged.
"""

import gzip
import json
import logging
import lzma
import os
import re
import shlex
import traceback
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import h5py

logger = logging.getLogger(__name__)

_DAMAGE_TYPES = (EOFError, gzip.BadGzipFile, json.JSONDecodeError, lzma.LZMAError, zlib.error)
# HDF5, bz2 and Zarr's codecs have no types of their own for it.
_DAMAGE_WORDS = re.compile(
    r"truncated file|signature|checksum|addr overflow|filter returned failure|decompression|invalid data stream"
    r"|\((bad|wrong|corrupt|ran off end) ",
    re.IGNORECASE,
)


class InputError(ValueError):
    """The input, a setting or the output place cannot be used. The message is one line with the fix."""


def option(name: str, value: object) -> str:
    """Spell an option for both interfaces: ``--layer counts (layer='counts' in Python)``."""
    flag = "--" + name.replace("_", "-")
    return f"{flag}{'' if value is True else f' {shlex.quote(str(value))}'} ({name}={value!r} in Python)"


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few names."""
    shown = [repr(str(name)) for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown) or "none"


@contextmanager
def naming_failures(source: str | os.PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong in reading a file becomes an `InputError` that starts with its path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error.__cause__
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{source}: {cause_of(error)}") from error


@contextmanager
def or_warn(loss: str, element: Any = None) -> Iterator[None]:
    """For what the counts can do without: a failure is logged as this ``loss`` with its cause, and goes no further."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        logger.warning("%s: %s", loss, cause_of(error, element))


def cause_of(error: Exception, element: Any = None) -> str:
    """Why something could not be read; ``element`` is the stored array or group, where that is known."""
    said = " ".join(" ".join([str(error), *getattr(error, "__notes__", ())]).split())[:300]
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    module = frame.f_globals.get("__name__", "")
    library = module.partition(".")[0]
    if isinstance(error, InputError):
        return said
    if isinstance(error, PermissionError):
        return "permission to read it is denied"
    if isinstance(error, BlockingIOError):
        return "another program has it open for writing; close it there"
    if isinstance(error, ImportError):
        return f"reading it needs a library that cannot be imported ({said})"
    if isinstance(error, UnicodeDecodeError):
        return "its text is not UTF-8"
    if isinstance(error, OSError) and (missing := missing_filter(element)):
        return missing
    if isinstance(error, _DAMAGE_TYPES) or (library != "disc" and _DAMAGE_WORDS.search(said)):
        return f"it may be truncated or damaged ({said})"
    if library == "disc":
        return f"its layout is unforeseen, or {module} has a bug ({type(error).__name__}: {said})"
    return f"{library} fails on it ({type(error).__name__}: {said})"


def missing_filter(element: Any) -> str | None:
    """Names a compression within this HDF5 array or group that h5py lacks. Its own error speaks of a folder."""
    if isinstance(element, h5py.Group):
        with suppress(Exception):  # then the file has another fault
            return element.visititems(lambda _, item: missing_filter(item) if isinstance(item, h5py.Dataset) else None)
    elif isinstance(element, h5py.Dataset):
        settings = element.id.get_create_plist()
        for number, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
            if not h5py.h5z.filter_avail(number):
                return (
                    f"{element.name} is compressed with the HDF5 filter {name.decode()[:40] or number!r}, which h5py "
                    "lacks; save it with gzip, or in Python import hdf5plugin first"
                )
    return None
