"""Reasons for which a part of a reproduction is left out."""

from importlib.util import find_spec


class NotRun(Exception):
    """A data set, method or panel cannot be had here. The message is the reason, and the rest carries on."""


class Failed(NotRun):
    """As `NotRun`, for something that should have worked: the command ends with an error status."""


def require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise NotRun(f"{module} is not installed: pip install '.[{extra}]'")
