"""Time and peak memory of a whole command."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a bare interpreter stands between us and the command.
_LAUNCHER = """
import json, signal, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:])
signal.signal(signal.SIGINT, signal.SIG_IGN)
try:
    status = child.wait(json.loads(sys.argv[1]))
except subprocess.TimeoutExpired:
    status = None
    child.terminate()
    try:
        child.wait(10)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
peak = float("nan")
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


def run_measured(
    argv: Sequence[str | Path],
    show_progress: bool = False,
    time_limit: float | None = None,
    variables: Mapping[str, str] | None = None,
) -> Measured:
    """Run a command to its end; a failure raises with its last words, unless `show_progress` has shown them.

    After `time_limit` seconds the command is asked to stop, then killed, and `TimeoutError` is raised.
    """
    words = [str(word) for word in argv]
    stderr = None if show_progress else subprocess.PIPE
    launch = [sys.executable, "-c", _LAUNCHER, json.dumps(time_limit), *words]
    env = {**os.environ, **(variables or {})}
    done = subprocess.run(launch, stdout=subprocess.PIPE, stderr=stderr, text=True, errors="replace", env=env)
    stdout, _, figures = done.stdout.rstrip().rpartition("\n")
    status, seconds, peak_bytes = (done.returncode, 0, 0) if done.returncode else json.loads(figures)
    if status is None:
        raise TimeoutError(f"{' '.join(words)} ran out of time")
    if status:
        last_words = (done.stderr or "").strip().rpartition("\n")[2] or f"status {status}"
        raise ChildProcessError(f"{' '.join(words)} failed: {last_words}")
    return Measured(seconds, peak_bytes / 1e9, stdout)


def last_line(log: Path) -> str:
    """The last message in a program's output, where each state of a progress bar counts as a line."""
    text = log.read_text("utf-8", errors="replace") if log.exists() else ""
    return re.sub(r"\x1b\[[\d;]*[A-Za-z]|\x08", "", text).strip().rpartition("\n")[2].strip()
