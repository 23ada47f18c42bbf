"""A Griffe extension for the functions whose parameters `disc.run.options.takes` sets when they are imported."""

import inspect
import re
from typing import Any

import griffe


class Signatures(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if not any(decorator.callable_path.endswith("takes") for decorator in func.decorators):
            return
        function = griffe.dynamic_import(func.path)
        func.parameters = griffe.Parameters(*map(_parameter, inspect.signature(function).parameters.values()))
        if func.docstring:
            func.docstring.value = inspect.getdoc(function)


def _parameter(parameter: inspect.Parameter) -> griffe.Parameter:
    annotation = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(parameter.annotation))
    return griffe.Parameter(
        parameter.name,
        annotation=None if parameter.annotation is parameter.empty else annotation,
        kind=griffe.ParameterKind[parameter.kind.name.lower()],
        default=None if parameter.default is parameter.empty else repr(parameter.default),
    )
