"""UTF-8 text, compressed or not: lines, fields, and small tables of labels, genes or the names beside a matrix."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from disc.io.errors import InputError
from disc.io.limits import MAX_LINE

_FORMULA_START = re.compile(r"'*[-=+@\t\r]")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?")  # 007 is a name
_OPEN_QUOTE = re.compile(r"""(?:^|[\t;,| ])"(?:[^"]++|"")*+$""")
_REST_OF_QUOTE = re.compile(r"""(?:[^"]++|"")*+(?:$|"(?:$|[\t;,| ]))""")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)")  # but not a spreadsheet's #N/A
_HEADING = re.compile(
    r"x|v1|id|bc_wells|(cell|gene|feature|ensembl|type|(.*[ _.]|gene|cell)id)s?"
    r"|.*(barcode|name|symbol|label|cluster|cell.?type|block|group|class|ident|annotation)s?",
    re.IGNORECASE,
)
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
    return field[1:] if field[:1] == "'" and _FORMULA_START.match(field[1:]) else field


def as_column(fields: Sequence[str]) -> np.ndarray:
    """Numbers if every field is one, and otherwise the text."""
    codes, distinct = pd.factorize(np.array(fields, object))
    return (pd.to_numeric(distinct) if all(map(_PLAIN_NUMBER.fullmatch, distinct)) else distinct)[codes]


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
    except EOFError as error:
        raise InputError(f"{path.name} is truncated: its compressed data end early") from error
    except (gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path.name} cannot be unpacked as {path.suffix}: {error}") from error


def text_lines(path: Path) -> Iterator[str]:
    """The lines without their endings."""
    with open_text(path) as file:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path.name} has a line past the limit of {MAX_LINE:,} characters")
            if "\0" in line:
                raise InputError(f"{path.name} is not UTF-8 text, nor a loom, h5ad or 10x file")
            yield line.removesuffix("\n")


def table_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line with its number. Lines that a quoted name spans are joined, and have the number of the last."""
    held: list[tuple[int, str]] = []
    size = 0
    for number, line in enumerate(text_lines(path), 1):
        odd = '"' in line and line.count('"') % 2
        if held and (size > MAX_LINE or not _REST_OF_QUOTE.match(line)):  # it was a stray quotation mark
            yield from held
            held, size = [], 0
        if held and odd:
            yield number, "\n".join([*(text for _, text in held), line])
            held, size = [], 0
        elif held or (odd and not line.startswith("#") and _OPEN_QUOTE.search(line)):
            held.append((number, line))
            size += len(line)
        else:
            yield number, line
    yield from held


def read_small_table(path: Path, known: Collection[str] = (), marks: str = "\t;,") -> tuple[list[str], Iterator]:
    """The heading, if any, and the fields of each row below it, without the row numbers of R and pandas.

    One of ``marks`` may separate the fields. The ``known`` names are never taken for a heading or row numbers.
    """
    comment = _COMMENT if len(known) else re.compile("#[# ]")  # where no name is known, #7 can be one
    lines = (
        line
        for _, line in table_lines(path)
        if line.strip(' \t,;"\xa0') and (line[0] != "#" or line in known or not comment.match(line))
    )
    head = list(islice(lines, 1000))
    votes = {mark: sum(mark in line for line in head) for mark in marks}
    # A space may be part of a name, so it separates only in R's quoting or behind a known name.
    votes[" "] = sum(
        '" ' in line or (line.strip().partition(" ")[0] in known and line.strip() not in known) for line in head
    )
    mark = next((mark for mark in votes if votes[mark] >= len(head) / 2), "\t")
    rows = _rows(chain(head, lines), mark, path)
    top = list(islice(rows, 1000))
    unknown = takewhile(lambda row: not any(field in known for field in row), top[:-1][:9])  # titles, then the heading
    start = max((at + 1 for at, row in enumerate(unknown) if _heads(row, top[at + 1 :])), default=0)
    heading, top = top[start - 1] if start else [], top[start:]
    heading = [""] * (len(top[0]) - len(heading)) + heading if heading else []  # R does not head its row names
    numbers = [int(row[0]) for row in top if row[0].isdecimal() and any(row[1:]) and row[0] not in known]
    numbered = len(numbers) == len(top) and all(a < b for a, b in pairwise(numbers))
    skip = (numbered and (not heading[0] if heading else len(known) > 0)) or not any(row[0] for row in top)
    return heading[skip:], (row[1:] for row in chain(top, rows)) if skip else chain(top, rows)


def _rows(lines: Iterator[str], mark: str, path: Path) -> Iterator[list[str]]:
    try:
        for row in csv.reader(lines, delimiter=mark, skipinitialspace=True):
            yield [as_written(row[0])] if len(row) == 1 else [*map(as_written, row)]  # quicker for barcodes
    except csv.Error as error:
        raise InputError(f"{path} is no list or table ({error}); is a quotation mark left open?") from error


def _heads(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a word of a heading, an empty corner or pandas' 0, 1, ..., and no row below has the same."""
    if row[0] and "".join(row) in ("0", "01", "012"):
        return row not in below and not "".join(below[0]).isdecimal()
    words = [field for field in row if _HEADING.fullmatch(field)]
    return bool(below[0][0] and not row[0]) or any(all(word not in other for other in below) for word in words)
