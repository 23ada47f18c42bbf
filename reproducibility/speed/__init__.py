"""Speed and memory benchmarks."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from disc.io import InputError
from reproducibility.speed.table import Row, write_table

logger = logging.getLogger(__name__)

DEFAULT_SECTIONS = ("step", "scan", "pipeline", "command", "sdimpute")
SECTIONS = (*DEFAULT_SECTIONS, "pbmc", "zeisel", "memory", "atlas", "budget", "files")

_BOTH = ("pbmc3k", "zeisel_4000genes")
_DATA_NEEDED = dict.fromkeys(("step", "scan", "pipeline", "command"), _BOTH) | {
    "sdimpute": (),
    "files": (),
    "pbmc": _BOTH[:1],
    "zeisel": _BOTH[1:],
    "memory": _BOTH[:1],
    "atlas": ("mca_30k",),
    "budget": (*_BOTH, "mixology_celseq2_5cl", "mca_30k"),
}


def run_speed(
    sections: Iterable[str], data_dir: Path, out_dir: Path, original_python: Path | None, large: bool
) -> None:
    """Print each section as it ends, and save it as OUT/speed_<section>.csv."""
    for section in sections:
        for name in _DATA_NEEDED[section]:
            if not (data_dir / f"{name}.h5ad").is_file():
                raise InputError(f"the section {section} needs {data_dir / name}.h5ad; see docs/performance.md")
        if section in ("pbmc", "zeisel", "budget") and not find_spec("skmisc"):
            raise InputError(f"the section {section} needs scikit-misc: install the extra, '.[reproduce]'")
    if original_python and not original_python.is_file():
        raise InputError(f"--original-python: no such file, {original_python}")
    out_dir.mkdir(parents=True, exist_ok=True)
    for section in sections:
        with tempfile.TemporaryDirectory(dir=out_dir) as scratch:
            rows = []
            for row in _measure(section, data_dir, Path(scratch), original_python, large):
                logger.info("%s: %s %.4g %s", *row[:4])
                rows.append(row)
        write_table(section, rows, out_dir / f"speed_{section}.csv")


def _measure(section: str, data_dir: Path, scratch: Path, original_python: Path | None, large: bool) -> Iterator[Row]:
    from reproducibility.speed import atlas, budget, commands, files, sdimpute, stages

    if section == "sdimpute":
        return (Row(**row) for row in sdimpute.measure(data_dir, scratch, large))
    if section == "files":
        return files.measure(scratch)
    if section == "budget":
        return budget.measure(data_dir)
    bench = stages.Bench(data_dir, scratch, original_python)
    if section in ("pbmc", "zeisel"):
        return commands.default_run(bench, section)
    measures = {"step": stages.step, "scan": stages.scan, "pipeline": stages.pipeline}
    return (measures | {"command": commands.short_run, "memory": commands.memory, "atlas": atlas.measure})[section](
        bench
    )
