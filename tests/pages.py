"""Running the snippets of the manual as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Only DISC's least number of steps is lowered. Commands run in the same process, so that this holds for them too.
PRELUDE = """
import disc.model.history
disc.model.history.AUTO_MIN_STEPS = disc.model.history.AUTO_PASSES = 20

def _command(module, *words):
    import importlib
    assert importlib.import_module(module + ".cli").main(list(words)) == 0, words
"""


def blocks(page):
    """The language and the text of each snippet, in order."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def snippets(page, language):
    return [text for kind, text in blocks(page) if kind == language]


def as_python(line):
    """A line `python -m MODULE ...` of a shell snippet."""
    python, flag, *words = shlex.split(line, comments=True)
    assert (python, flag) == ("python", "-m"), line
    return f"_command(*{words!r})\n"


def run_python(folder, code):
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_page(page, folder, then=""):
    """Run the Python and shell snippets in order, and `then` after them. Returns what they printed."""
    code = {"python": str, "sh": lambda text: "".join(map(as_python, text.splitlines())), "r": lambda text: ""}
    return run_python(folder, "".join(code[kind](text) for kind, text in blocks(page)) + then)
