"""Write docs/reference/commands.md from the commands' own parsers. A test fails if the page is out of date."""

import argparse
import html
import re
from collections.abc import Iterator
from pathlib import Path

import disc.cli
import disc.posterior.cli
import reproducibility.cli
import sdimpute.cli

PAGE = Path(__file__).parents[1] / "reference" / "commands.md"
INTRODUCTION = """\
# Commands

<!-- Do not edit: `python docs/tools/commands.py` writes this page from the parsers. -->

Each command prints its options with `--help`. `disc` is the same as `python -m disc`, and `sdimpute` the same as
`python -m sdimpute`. An option that would do nothing is refused.

The exit status is 0 on success, 2 if the input or an option is refused, 1 if the run fails, and 130 after Ctrl-C.

## Options of every imputer

`python -m disc`, `python -m sdimpute` and `python -m disc.posterior` all take these options.
[Input and results](files.md) describes the files."""


def page() -> str:
    imputers = {
        "disc": disc.cli.build_parser(),
        "sdimpute": sdimpute.cli.build_parser(),
        "disc.posterior": disc.posterior.cli.build_parser(),
    }
    rows = {name: list(_rows(parser)) for name, parser in imputers.items()}
    common = [row for row in rows["disc"] if all(row in others for others in rows.values())]
    parts = [INTRODUCTION, _table(common)]
    for name, parser in imputers.items():
        parts += [f"## `python -m {name}`", parser.description, _table([r for r in rows[name] if r not in common])]

    top = reproducibility.cli.build_parser()
    parts += [f"## `{top.prog}`", top.description]
    (commands,) = (action for action in top._actions if isinstance(action, argparse._SubParsersAction))
    for entry in commands._get_subactions():
        parser = commands.choices[entry.dest]
        parts += [f"### `{entry.dest}`", _sentence(parser.description or entry.help), _table(list(_rows(parser)))]
    return "\n\n".join(parts) + "\n"


def _rows(parser: argparse.ArgumentParser) -> Iterator[str]:
    formatter = argparse.HelpFormatter(parser.prog)
    for action in parser._actions:
        if action.dest == "help" or action.help == argparse.SUPPRESS:
            continue
        value = "" if action.nargs == 0 else formatter._format_args(action, action.dest.upper())
        usages = [*action.option_strings[:-1], " ".join([*action.option_strings[-1:], value]).strip()]
        meaning = _sentence(formatter._expand_help(action)) + " Required." * action.required * bool(
            action.option_strings
        )
        yield f"| {', '.join(f'`{usage}`' for usage in usages)} | {meaning} |"


def _sentence(text: str) -> str:
    """With its flags and paths as code. Only a plain first word gets a capital, since others are values to type."""
    text = re.sub(r"(?<![\w-])(--[a-z-]+|OUT/[\w/.]*\w)", r"`\1`", html.escape(text, quote=False))
    if re.match(r"[a-z]+[ :]", text):
        text = text[0].upper() + text[1:]
    return text.removesuffix(".").replace("|", r"\|") + "."


def _table(rows: list[str]) -> str:
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
