"""Count matrices in and out, for every imputer. Cells are rows everywhere."""

from disc.io.atomic import atomic_path
from disc.io.blocks import Block, in_input_order
from disc.io.carried import carried_bytes
from disc.io.counts import Counts
from disc.io.errors import InputError
from disc.io.opening import open_counts, using_counts
from disc.io.readers.files import user_path
from disc.io.results import FileResult, MemoryResult, ResultSink
from disc.io.writers.loom import loom_writer

__all__ = [
    "Block",
    "Counts",
    "FileResult",
    "InputError",
    "MemoryResult",
    "ResultSink",
    "atomic_path",
    "carried_bytes",
    "in_input_order",
    "loom_writer",
    "open_counts",
    "user_path",
    "using_counts",
]
