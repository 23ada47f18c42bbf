"""The keywords that every imputer takes in Python, and signatures that show them."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Concatenate, ParamSpec, TypeVar

from disc.io.source import Reading

FilePath = str | os.PathLike[str]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Options(Reading):
    """batch_key
        A column of ``obs``, a file, or one label for each cell, that names the samples.
    genes
        Return only these genes, with the values of a full run. In an AnnData they go to ``obsm``.
    key_added
        The name that the written fields get in place of the method's. It may not be that of the input layer.
    copy
        Annotate and return a copy of an AnnData.
    output, overwrite
        Write the result to this h5ad, Zarr, loom or CSV file and return its path, and whether to replace an earlier
        one. Only h5ad and Zarr hold the features.
    client
        A `distributed.Client`, whose workers impute the samples, or apply a saved model. It needs `output`.
    allow_mismatch
        Apply a saved model even to data that is unlike its training data.
    layer, genome, cells_in_rows, gene_attribute, cell_attribute, annotations, allow_transformed, allow_unfiltered
        How to read the counts, as for `disc.io.open_counts`. ``X`` is never overwritten.
    """

    batch_key: Any = None
    genes: FilePath | Iterable[str] | None = None
    key_added: str | None = None
    copy: bool = False
    output: FilePath | None = None
    overwrite: bool = False
    client: Any = None
    allow_mismatch: bool = False


@dataclass(frozen=True)
class Imputing(Options):
    """The parameters of ``impute``, before the method's own."""

    data: Any


@dataclass(frozen=True)
class Fitting(Reading):
    """The parameters of a model's ``fit``. A method that pools samples adds ``batch_key`` to this and the next."""

    data: Any


@dataclass(frozen=True)
class Embedding(Fitting):
    allow_mismatch: bool = field(default=False, kw_only=True)


def reading_options(holder: object) -> dict[str, Any]:
    """The keywords of `open_counts`, from `Options` or a command's arguments."""
    return {option.name: getattr(holder, option.name) for option in fields(Reading)}


def takes(call: Callable[Parameters, object]) -> Callable[[Callable[..., Any]], Callable[Parameters, Any]]:
    """Give a function the parameters of the dataclass `call`, for `help`, editors and type checkers.

    So each setting, with its type and default, is written once. In the docstring, ``{options}`` becomes `Options`'.
    """
    return lambda function: _documented(function, call, 0)


def method_takes(
    call: Callable[Parameters, object],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[Any, Parameters], Result]]:
    """As `takes`, after ``self``."""
    return lambda function: _documented(function, call, 1)


def _documented(function: Any, call: Callable[..., object], kept: int) -> Any:
    own = inspect.signature(function)
    parameters = [*list(own.parameters.values())[:kept], *inspect.signature(call).parameters.values()]
    function.__signature__ = own.replace(parameters=parameters)
    function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", inspect.getdoc(Options) or "")
    return function
