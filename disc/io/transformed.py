"""Recognise values that were scaled or log-transformed."""

from disc.io.counts import Counts


def transformation(counts: Counts, largest: float) -> str | None:
    """What was done to these fractional values, or None if they can be counts."""
    return "log-normalised" if largest < 16 else None
