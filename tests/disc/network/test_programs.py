"""Compiled programs between runs. TensorFlow reads its flags once, so each run is a fork of one fresh process."""

import json
import os
import subprocess
import sys

import pytest

from disc.network import backend

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(backend.NAME != "tensorflow" or sys.platform != "linux", reason="needs TensorFlow and fork"),
]

RUNS = """
import json, os, shutil, sys
from pathlib import Path
import numpy as np, keras

cache = Path(os.environ["XDG_CACHE_HOME"], "disc-sdimpute", "programs")

def run(name, factor=2, sizes=(3,)):
    if os.fork():
        assert os.wait()[1] == 0, name
        return
    from disc.network import backend, programs
    programs.KEPT_PROGRAMS, pack, compiled = 2, programs._pack, []
    programs._pack = lambda *arguments: compiled.append(1) or pack(*arguments)
    values = [backend.compile_step(lambda x: factor * x, [])(np.ones(size, "float32")) for size in sizes]
    found = float(values[0][0]), len(compiled), len(list(cache.glob("*"))), "TF_XLA_FLAGS" in os.environ
    print(json.dumps({name: found}))
    sys.exit()

run("first")
run("again")
run("another computation", factor=5)
(kept,) = cache.iterdir()
whole = kept.read_bytes()
for name, damaged in {"cut": whole[:200], "changed": whole[:200] + bytes(50) + whole[250:]}.items():
    kept.write_bytes(damaged)
    run(name, factor=5)
run("many", sizes=(4, 5, 6))
shutil.rmtree(cache)
cache.touch()
run("unwritable")
"""


def test_a_program_is_compiled_once_and_no_state_of_the_cache_changes_a_result(tmp_path):
    (tmp_path / "tmp").mkdir()
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
    done = subprocess.run([sys.executable, "-c", RUNS], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    assert {name: found for line in done.stdout.splitlines() for name, found in json.loads(line).items()} == {
        # The result, programs compiled, programs kept, and whether a child process would inherit the flags.
        "first": [2, 1, 1, False],
        "again": [2, 0, 1, False],
        "another computation": [5, 1, 1, False],
        "cut": [5, 1, 1, False],
        "changed": [5, 1, 1, False],
        "many": [2, 3, 2, False],
        "unwritable": [2, 1, 0, False],
    }
    assert not list((tmp_path / "tmp").glob("disc-*"))
