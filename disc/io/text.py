"""Lines and fields of a UTF-8 text file, compressed or not."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from disc.io.errors import InputError
from disc.io.limits import MAX_LINE

_FORMULA_START = re.compile(r"'*[-=+@\t\r]")
OPENERS: dict[str, Callable[..., TextIO]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}  # type: ignore[dict-item]


def guarded(text: str) -> str:
    """Behind an apostrophe where a spreadsheet would run the text as a formula."""
    return "'" + text if _FORMULA_START.match(text) else text


def csv_field(text: str) -> str:
    """Guarded and quoted."""
    return '"' + guarded(text).replace('"', '""') + '"'


def as_written(field: str) -> str:
    """A field that was read, without spaces around it and without the apostrophe of `csv_field`."""
    field = field.strip()
    return field[1:] if field.startswith("'") and _FORMULA_START.match(field[1:]) else field


def plain_name(path: Path) -> str:
    """The name of the file without the suffix of its compression."""
    return path.stem if path.suffix.lower() in OPENERS else path.name


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Any line ending reads as a newline, and a byte-order mark is dropped."""
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text; if it is a table, save it as CSV UTF-8") from error


def text_lines(path: Path) -> Iterator[str]:
    """The lines without their endings."""
    with open_text(path) as file:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path.name} has a line past the limit of {MAX_LINE:,} characters")
            if "\0" in line:
                raise InputError(f"{path.name} is not UTF-8 text, nor a loom, h5ad or 10x file")
            yield line.removesuffix("\n")
