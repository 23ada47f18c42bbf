"""Count matrices in and out, for both imputers. Cells are rows everywhere."""

from disc.io.atomic import atomic_path
from disc.io.blocks import Block, Tally, in_input_order
from disc.io.command import Parser, add_common_arguments, open_from_arguments, run_command
from disc.io.counts import Counts
from disc.io.errors import InputError
from disc.io.opening import open_counts, using_counts
from disc.io.output import claim_output, require_space, result_path
from disc.io.progress_bar import progress
from disc.io.results import FileResult, MemoryResult, ResultSink, check_destination
from disc.io.selection import select_genes, split_samples
from disc.io.writers.loom import LoomWriter

__all__ = [
    "Block",
    "Counts",
    "FileResult",
    "InputError",
    "LoomWriter",
    "MemoryResult",
    "Parser",
    "ResultSink",
    "Tally",
    "add_common_arguments",
    "atomic_path",
    "check_destination",
    "claim_output",
    "in_input_order",
    "open_counts",
    "open_from_arguments",
    "progress",
    "require_space",
    "result_path",
    "run_command",
    "select_genes",
    "split_samples",
    "using_counts",
]
