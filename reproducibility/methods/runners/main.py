"""Call a Python runner on `counts.bin` of the current folder, and write `values.bin`. Both hold float32, by cell."""

import json
import random
import runpy
import sys
import traceback

import numpy as np


def main(runner: str, cells: str, genes: str, seed: str, settings: str) -> None:
    counts = np.fromfile("counts.bin", np.float32).reshape(int(cells), int(genes))
    random.seed(int(seed))
    np.random.seed(int(seed))  # noqa: NPY002 (the peers draw from NumPy's global generator)
    values = runpy.run_path(runner)["impute"](counts, int(seed), **json.loads(settings))
    np.asarray(values, np.float32).tofile("values.bin")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        traceback.print_exc()
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))  # the last line is the one that is reported
