"""A Griffe extension that shows the parameters in the API reference as `help` shows them."""

import inspect
import re
from itertools import groupby
from typing import Any

import griffe


class Signatures(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        """`disc.run.options.takes` sets a function's parameters on import, so its source lacks them."""
        if not any(decorator.callable_path.endswith("takes") for decorator in func.decorators):
            return
        function = griffe.dynamic_import(func.path)
        func.parameters = griffe.Parameters(*map(_parameter, inspect.signature(function).parameters.values()))
        if func.docstring:
            func.docstring.value = inspect.getdoc(function)

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        """Griffe repeats a text that several parameters share, each time with the first one's type and default."""
        if not obj.docstring or "Parameters\n---" not in obj.docstring.value:
            return
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                section.value = [
                    griffe.DocstringParameter(", ".join(parameter.name for parameter in group), description=text)
                    for text, group in groupby(section.value, lambda parameter: parameter.description)
                ]


def _parameter(parameter: inspect.Parameter) -> griffe.Parameter:
    annotation = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(parameter.annotation))
    return griffe.Parameter(
        parameter.name,
        annotation=None if parameter.annotation is parameter.empty else annotation,
        kind=griffe.ParameterKind[parameter.kind.name.lower()],
        default=None if parameter.default is parameter.empty else repr(parameter.default),
    )
