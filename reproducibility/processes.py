"""Time and peak memory of a whole command."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a bare interpreter stands between us and the command.
_LAUNCHER = """
import json, signal, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
signal.signal(signal.SIGINT, signal.SIG_IGN)
status, peak = child.wait(), float("nan")
if sys.platform != "win32":
    import resource
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print("\\n" + json.dumps([status, time.perf_counter() - start, peak]))
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    stdout: str


def run_measured(argv: Sequence[str | Path], show_progress: bool = False) -> Measured:
    """Run a command to its end; a failure raises with its last words, unless `show_progress` has shown them."""
    words = [str(word) for word in argv]
    stderr = None if show_progress else subprocess.PIPE
    launch = [sys.executable, "-c", _LAUNCHER, *words]
    done = subprocess.run(launch, stdout=subprocess.PIPE, stderr=stderr, text=True, errors="replace")
    stdout, _, figures = done.stdout.rstrip().rpartition("\n")
    status, seconds, peak_bytes = (done.returncode, 0, 0) if done.returncode else json.loads(figures)
    if status:
        last_words = (done.stderr or "").strip().rpartition("\n")[2] or f"status {status}"
        raise ChildProcessError(f"{' '.join(words)} failed: {last_words}")
    return Measured(seconds, peak_bytes / 1e9, stdout)
