"""Time and peak memory of a whole command."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a bare interpreter stands between us and the command.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print("\\n" + json.dumps([time.perf_counter() - start, peak]))
sys.exit(status)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    stdout: str


def run_measured(argv: Sequence[str | Path]) -> Measured:
    """Run a command to its end; a failure raises with the command's last words."""
    words = [str(word) for word in argv]
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *words], capture_output=True, text=True)
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"{' '.join(words)} failed: {last_words}")
    stdout, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, peak_bytes = json.loads(figures)
    return Measured(seconds, peak_bytes / 1e9, stdout)
