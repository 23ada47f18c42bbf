"""The manual's reference covers the code as it is."""

import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import disc

ROOT = Path(__file__).parents[1]
ENTRIES = re.findall(r"^::: (\S+)", (ROOT / "docs/reference/api.md").read_text("utf-8"), re.MULTILINE)


def public_names():
    for top in ("disc", "sdimpute", "reproducibility"):
        for path in (ROOT / top).rglob("__init__.py"):
            if "__all__" in path.read_text("utf-8"):
                package = ".".join(path.parent.relative_to(ROOT).parts)
                yield from (f"{package}.{name}" for name in pkgutil.resolve_name(package).__all__)


def test_every_public_name_has_an_entry():
    names = {name for name in public_names() if not inspect.ismodule(pkgutil.resolve_name(name))}
    assert {"disc.DISC", "disc.io.open_counts", "sdimpute.impute"} <= names
    assert not names - set(ENTRIES)


def test_every_entry_and_each_method_of_a_model_has_a_docstring():
    for name in ENTRIES:
        value = pkgutil.resolve_name(name)
        if inspect.isclass(value) or inspect.isfunction(value):
            # A dataclass without one is given its signature.
            assert value.__doc__ and not value.__doc__.startswith(f"{value.__name__}("), name
    for model in (disc.DISC, disc.posterior.Posterior):
        for name in vars(model):
            assert name.startswith("_") or getattr(model, name).__doc__, name


@pytest.mark.parametrize("name", ["disc.DISC", "disc.posterior.impute", "sdimpute.impute", "disc.io.open_counts"])
def test_every_keyword_is_explained(name):
    value = pkgutil.resolve_name(name)
    headings = re.findall(r"^(\w+(?:, \w+)*)\n    ", inspect.getdoc(value), re.MULTILINE)
    assert not set(inspect.signature(value).parameters) - set(", ".join(headings).split(", "))


def test_the_page_of_commands_is_what_the_parsers_give():
    tool = runpy.run_path(str(ROOT / "docs/tools/commands.py"))
    assert tool["PAGE"].read_text("utf-8") == tool["page"](), "run: python docs/tools/commands.py"
