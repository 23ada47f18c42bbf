"""How a text table is laid out: its delimiter, its header and its columns of labels."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from disc.io.errors import InputError
from disc.io.text import as_written, text_lines

MISSING = {"", "NA", "N/A", "n/a", "na", "#N/A", "NULL", "null", "None", "-", "."}
_COMMENT_STARTS = ("#", "@", "!", "%")
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
# A word for the column of names, as opposed to the name of a cell or gene.
_HEADING = re.compile(
    r"|x|unnamed: 0|\D*(gene|symbol|feature|name|index|cell|barcode|entrez|sample|spot|\bid\b|_id)\D*",
    re.IGNORECASE,
)
# Numeric columns that describe a gene; featureCounts and its like put them before the counts.
_DESCRIPTION = re.compile(
    r"chr(om(osome)?)?|((gene|effective|transcript).?)?length|(entrez|gene).?(gene)?.?id", re.IGNORECASE
)
_POSITION = re.compile("start|end|strand", re.IGNORECASE)  # only beside a chromosome: samples have such names
_MOST_LABELS = 16


@dataclass(frozen=True)
class Layout:
    path: Path
    delimiter: str  # a space stands for any run of blanks
    header_line: int = 0
    last_header_line: int = 0  # a header can have several lines, of which one gives the names
    width: int = 0  # fields in a line of data
    headings: tuple[str, ...] = ()  # of the leading columns, which hold labels and not values

    def trim(self, line: str) -> str:
        """Without the empty fields that spreadsheets pad short and blank rows with."""
        trimmed = line.rstrip(self.delimiter + " \t")
        return trimmed.lstrip() if self.delimiter == " " else trimmed

    def fields(self, line: str) -> list[str]:
        fields = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        for at, field in enumerate(fields):  # in place, since a header can hold millions of names
            fields[at] = as_written(field)
        return fields

    def count_fields(self, line: str) -> int:
        if '"' in line or self.delimiter == " ":
            return sum(1 for _ in self._field.finditer(line + self.delimiter))
        return line.count(self.delimiter) + 1

    def first_fields(self, line: str, most: int) -> list[str]:
        return self.split(line, most)[0]

    def split(self, line: str, labels: int) -> tuple[list[str], str]:
        """The first ``labels`` fields, and the rest of the line."""
        fields, end = [], 0
        for match in islice(self._field.finditer(line + self.delimiter), labels):
            fields.append(as_written(match[2] if match[1] is None else match[1].replace('""', '"')))
            end = match.end()
        return fields, line[end:]

    def header(self) -> list[str]:
        """The names of the columns of values."""
        names = self.fields(self.trim(next(islice(text_lines(self.path), self.header_line - 1, None))))
        del names[: len(names) - (self.width - len(self.headings))]
        return names

    def data(self) -> Iterator[tuple[int, str]]:
        """The number and text of each line of data."""
        for number, line in islice(enumerate(text_lines(self.path), 1), self.last_header_line, None):
            line = self.trim(line)
            if line and not (line.startswith(_COMMENT_STARTS) and self.count_fields(line) != self.width):
                yield number, line

    @cached_property
    def _field(self) -> re.Pattern[str]:
        end = " +" if self.delimiter == " " else re.escape(self.delimiter)
        return re.compile(rf'(?: *"((?:[^"]|"")*+)" *|([^{re.escape(self.delimiter)}]*+)){end}')


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def is_heading(field: str) -> bool:
    return _HEADING.fullmatch(field) is not None


def find_layout(path: Path) -> Layout:
    """Work out the layout from the first lines. Whatever precedes the header is a title or a comment."""
    head = _head(path)
    layout, lines, rows = _find_delimiter(path, head)
    widths = {number: layout.count_fields(lines[number]) for number in rows}
    width = Counter(reversed(widths.values())).most_common(1)[0][0]
    header, last = _find_header(layout, lines, min(widths, key=lambda row: widths[row] != width), width)
    shown = min(_MOST_LABELS, width)
    short = width - layout.count_fields(lines[header])  # R leaves out the heading of the row names
    headings = [""] * short + layout.first_fields(lines[header], shown - short)
    data = [layout.first_fields(lines[row], shown) for row in rows if row > last and widths[row] == width]
    if not data:
        raise InputError(f"the table has no line of values below its header, line {header}")
    labels = _count_labels(headings, list(zip(*data, strict=True)))
    return Layout(path, layout.delimiter, header, last, width, tuple(headings[: min(labels, width - 1)]))


def _head(path: Path) -> dict[int, str]:
    head: dict[int, str] = {}
    long_lines = 0
    for number, line in enumerate(text_lines(path), 1):
        if line.strip():
            head[number] = line
        long_lines += len(line) > 20_000
        if len(head) == 500 or long_lines == 5:
            break
    if not head:
        raise InputError("the file is empty")
    return head


def _find_delimiter(path: Path, head: dict[int, str]) -> tuple[Layout, dict[int, str], list[int]]:
    """The delimiter that makes most lines end in numbers, the trimmed lines, and which of them do."""
    # Ties go to the earlier one: names hold spaces and decimals hold commas, but rarely a tab.
    layouts = [Layout(path, delimiter) for delimiter in "\t;,| "]
    rows = {
        layout: [number for number, line in head.items() if _ends_in_numbers(layout.trim(line), layout.delimiter)]
        for layout in layouts
    }
    most = max(map(len, rows.values()))
    if not most:
        raise InputError("no line holds a name followed by numbers, so this is not a table of counts")
    layout = next(layout for layout in layouts if len(rows[layout]) > most / 2)
    lines = {number: layout.trim(line) for number, line in head.items()}
    return layout, {number: line for number, line in lines.items() if line}, rows[layout]


def _ends_in_numbers(line: str, delimiter: str) -> bool:
    last = line[-200:].rsplit(delimiter, 3)[1:]
    return any(is_number(field.strip(' "')) or field == "NA" for field in last)


def _find_header(layout: Layout, lines: dict[int, str], first_row: int, width: int) -> tuple[int, int]:
    """The line that names the columns, and the last line before the data."""
    corner, *others = layout.first_fields(lines[first_row], 200)
    above = {number: layout.count_fields(line) for number, line in lines.items() if number < first_row}
    widths = (width, width - 1) if corner else (width,)
    if fitting := [number for number, fields in above.items() if fields in widths]:
        text = [number for number in fitting if not _ends_in_numbers(lines[number], layout.delimiter)]

        def merit(number: int) -> tuple[bool, int, bool, int]:
            """Rows of clusters or units repeat their fields; names do not."""
            names = layout.first_fields(lines[number], 200)[-min(width - 1, 199) :]
            return not lines[number].startswith(_COMMENT_STARTS), len(set(names)), number in text, number

        header = last = max(fitting, key=merit)
        while last + 1 in text and above[last + 1] == width > 2:
            last += 1
        return header, last
    below = next((layout.first_fields(line, 1)[0] for row, line in lines.items() if row > first_row), "")
    if len(set(others)) == len(others) and is_heading(corner) and not (below and is_heading(below)):
        return first_row, first_row  # the names are numbers
    for number, fields in reversed(above.items()):
        if fields > width / 2 + 1 and not lines[number].startswith(_COMMENT_STARTS):
            raise InputError(f"the header, line {number}, has {fields:,} fields; line {first_row} has {width:,}")
    raise InputError(f"the table has no header: add a line with the names of the columns above line {first_row}")


def _count_labels(headings: list[str], columns: list[tuple[str, ...]]) -> int:
    """How many leading columns hold labels: the first, and then those with text or a describing heading."""
    labels = 1
    for heading, column in zip(headings[1:], columns[1:], strict=True):
        words = sum(not is_number(field) and field not in MISSING for field in column)
        numbers = sum(map(is_number, column))
        located = any(earlier.lower().startswith("chr") for earlier in headings[:labels])
        describes = _DESCRIPTION.fullmatch(heading) or (located and _POSITION.fullmatch(heading))
        if not (words > numbers or describes or not (heading or numbers)):
            break
        labels += 1
    return labels
