"""Whether the numbers of a text table have decimal points or decimal commas."""

import re

from disc.io.errors import InputError
from disc.io.readers.layout import Layout

# A mark that cannot be separating thousands, because of the digits around it.
_DECIMAL = {mark: re.compile(rf"[{mark}](?:(?!\d{{3}}(?![\deE]))|(?<=\d{{4}}.)|(?<=\b0.))") for mark in ",."}
SWAP_MARKS = str.maketrans(",.", ".,")


class DecimalMarks:
    """Sees all the values of a table, and then gives its verdict."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._marks = "" if layout.delimiter == "," else ",."  # those that could be either
        self._first_seen: dict[str, tuple[int | None, str]] = {}
        self._decimal = ""  # the mark, once a value has shown it

    def see(self, values: str, line: int | None = None) -> None:
        for mark in self._marks:
            if not self._decimal and mark in values:
                self._first_seen.setdefault(mark, (line, values))
                self._decimal = mark if _DECIMAL[mark].search(values) else ""

    def are_commas(self) -> bool:
        if self._first_seen and not self._decimal:
            mark, (line, values) = next(iter(self._first_seen.items()))
            value = next(field for field in self._layout.fields(values) if mark in field)
            raise InputError(
                f"{f'line {line}: ' if line else ''}{value!r} could be a decimal or have a thousands separator; save "
                "the table with commas between fields, decimal points and no thousands separators"
            )
        return self._decimal == ","
