"""How much of each paper an output folder reproduces: one line for each figure."""

import shutil
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from reproducibility.engine import scores
from reproducibility.engine.figure import Figure
from reproducibility.engine.page import Cell
from reproducibility.engine.saved import Saved, made_of
from reproducibility.engine.scores import AS_PUBLISHED, DEFAULT, DEPOSITED, INPUT
from reproducibility.engine.study import QUICK
from reproducibility.engine.table import CLAIM, PUBLISHED, rows
from reproducibility.methods import is_papers_own

CHECKS = (INPUT, DEPOSITED, AS_PUBLISHED, DEFAULT)
HEADINGS = ["Figure", "The paper's claim", "Tried on", "Did it hold?", "Compared", *map(str.capitalize, CHECKS)]
LEGEND = (
    "A star marks stand-in data, which can test a claim but no published number. Compared: how many of the figure's "
    "numbers, as the paper or its authors' repository gives them, have one of ours beside them. Input: the data before "
    "imputation gives the number. Authors' result: their deposited matrix gives it through our metric. Rerun as "
    "published: disc-paper or sdimpute-r gives it. Our default: disc or sdimpute gives it. Only the last two run the "
    "paper's method."
)
_NOT_RUN, _NO_NUMBERS = "not run", "-"
_OUTCOMES = ("held", "partly held", "did not hold", "was not tested")


@dataclass(frozen=True)
class Run:
    """What one profile's folder holds of a figure, judged by today's rules."""

    saved: Saved

    @cached_property
    def records(self) -> dict[str, dict[str, Any]]:
        return self.saved.records()

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.saved.table()

    @cached_property
    def scores(self) -> pd.DataFrame:
        return scores.compare(self.saved.figure, self.saved.profile, self.table, self.records)

    @cached_property
    def checks(self) -> set[str]:
        """Those of the methods that have rows. SDImpute in a figure of DISC is no rerun of that paper."""
        methods, paper = self.table.loc[self.table["kind"] != PUBLISHED, "method"].unique(), self.saved.figure.paper
        found = {method: scores.check_of(method, self.saved.profile) for method in methods}
        return {check for method, check in found.items() if check in CHECKS[:2] or is_papers_own(method, paper)}

    def name_of(self, dataset: str) -> str:
        return dataset if self.saved.profile.papers_data else f"{dataset}*"


@dataclass(frozen=True)
class Scorecard:
    lines: dict[str, pd.DataFrame]  # by paper: figures x HEADINGS, of `Cell`
    totals: dict[str, str]  # by paper: a sentence
    untried: dict[str, list[str]]  # by paper: the figures whose line holds no result

    @classmethod
    def of(cls, figures: Sequence[Figure], runs: Mapping[str, Sequence[Run]]) -> "Scorecard":
        """`runs` is by the figure's name. The quick profile only checks the code, and counts for nothing."""
        card = cls({}, {}, {})
        for paper in dict.fromkeys(figure.paper for figure in figures):
            own = [figure for figure in figures if figure.paper == paper]
            real = [[run for run in runs[one.name] if run.saved.profile != QUICK and len(run.table)] for one in own]
            judged = [_judged(found) for found in real]
            lines = pd.DataFrame(map(_line, own, real, judged), columns=HEADINGS)
            card.lines[paper] = lines if any(map(len, judged)) else lines.iloc[:, : -len(CHECKS)]
            card.untried[paper] = [one.numbers[0] for one, found in zip(own, real, strict=True) if not found]
            card.totals[paper] = f"{_claims_total(own, real)} {_numbers_total(own, judged)}"
        return card

    def as_text(self) -> str:
        """For a terminal, which is too narrow for the table."""
        width, text = min(shutil.get_terminal_size().columns, 120), []

        def add(line: str, indent: int = 0, hanging: int = 2) -> None:
            text.append(textwrap.fill(" " * indent + line, width, subsequent_indent=" " * (indent + hanging)))

        for paper, lines in self.lines.items():
            text.append("")
            add(f"{paper}: {self.totals[paper]}")
            for figure, claim, *cells in lines.itertuples(index=False):
                if figure.text.partition(",")[0] not in self.untried[paper]:
                    add(f"Figure {figure}: {claim}", 2)
                    for heading, cell in zip(lines.columns[2:], cells, strict=True):
                        for number, line in enumerate(cell.text.splitlines() if cell.text != _NO_NUMBERS else ()):
                            add(f"{'' if number else heading:<19} {line}", 4, 22)
            if self.untried[paper]:
                add(f"Figures not tried on real data: {', '.join(self.untried[paper])}.", 2)
        return "\n".join([*text, "", textwrap.fill(LEGEND, width)])

    def as_markdown(self) -> str:
        text = []
        for paper, lines in self.lines.items():
            table = [lines.columns, ["---"] * lines.shape[1], *lines.itertuples(index=False)]
            shown = [" | ".join(str(cell).replace("*", r"\*").replace("\n", "<br>") for cell in row) for row in table]
            text += [f"**{paper}.** {self.totals[paper]}", "\n".join(f"| {row} |" for row in shown)]
        return "\n\n".join([*text, LEGEND]) + "\n"


def _judged(runs: Sequence[Run]) -> pd.DataFrame:
    """One row for each published number and check, or peer. Where two runs have it, the worse verdict stands."""
    found = [
        (
            scores.published_key(row.figure, row.dataset, row.method, row.metric),
            scores.check_of(row.method, run.saved.profile),
            row.method,
            row.verdict if row.verdict in ("differs", "better") else "agrees",
        )
        for run in runs
        for row in run.scores.itertuples()
        if row.verdict in ("differs", "better", *scores.AGREEMENT.values())
    ]
    frame = pd.DataFrame(found, columns=["number", "check", "method", "outcome"])
    order = frame["outcome"].map({"differs": 0, "agrees": 1, "better": 2})
    frame["peer"] = frame["method"].where(frame["check"] == scores.OTHER, "")
    return frame.loc[order.sort_values(kind="stable").index].drop_duplicates(["number", "check", "peer"]).sort_index()


def _line(figure: Figure, runs: Sequence[Run], judged: pd.DataFrame) -> list[Cell]:
    tried = [
        run.name_of(name) + (f" ({differs})" if (differs := run.records[name].get("differs")) else "")
        for run in runs
        for name in made_of(run.records)
    ]
    numbers, published = figure.numbers, len(scores.published_for(figure))
    compared = f"{judged['number'].nunique():,} of {published:,}" if published else "none published"
    return [
        Cell(
            ", ".join(numbers) if len(numbers) < 4 else f"{numbers[0]}, {numbers[1]} to {numbers[-1]}", "", figure.name
        ),
        Cell(figure.claim),
        Cell(", ".join(dict.fromkeys(tried)) or _NOT_RUN),
        _held(figure, runs),
        Cell("\n".join([compared, *_others(judged)])),
        *(_check(check, runs, rows(judged, check=check)) if len(judged) else Cell(_NO_NUMBERS) for check in CHECKS),
    ]


def _claims(figure: Figure, runs: Sequence[Run]) -> dict[str, dict[str, bool]]:
    """Whether the claim held for the paper's own method: by check, then by data set."""
    outcomes: dict[str, dict[str, bool]] = {check: {} for check in CHECKS[1:]}
    for run in runs:
        for row in rows(run.table, kind=CLAIM, metric=figure.claim).itertuples():
            check = scores.check_of(row.method, run.saved.profile)
            if check in outcomes and is_papers_own(row.method.removesuffix(" features"), figure.paper):
                name = run.name_of(row.dataset)
                outcomes[check][name] = outcomes[check].get(name, True) and bool(row.value)
    return outcomes


def _outcome(claims: dict[str, dict[str, bool]]) -> str:
    results = [value for held in claims.values() for value in held.values()]
    return _OUTCOMES[3 if not results else 0 if all(results) else 1 if any(results) else 2]


def _held(figure: Figure, runs: Sequence[Run]) -> Cell:
    """Green only if the method was run here, on the paper's data."""
    claims, checks_by_answer = _claims(figure, runs), defaultdict(list)
    for check, held in claims.items():
        names = {word: [name for name in held if held[name] == is_so] for word, is_so in (("yes", 1), ("NO", 0))}
        if answer := "; ".join(f"{word} on {', '.join(found)}" for word, found in names.items() if found):
            checks_by_answer[answer].append(check)
    lines = [f"{' and '.join(checks).capitalize()}: {answer}" for answer, checks in checks_by_answer.items()]
    ran_on_papers_data = any(not name.endswith("*") for check in CHECKS[2:] for name in claims[check])
    tones = dict(zip(_OUTCOMES, ("good" if ran_on_papers_data else "", "mixed", "bad", ""), strict=True))
    ran = any(run.checks & set(CHECKS[2:]) for run in runs)
    untested = "not tested" if ran or not runs else f"not tested: {figure.paper} did not run"
    return Cell("\n".join(lines) or untested, tones[_outcome(claims)])


def _check(check: str, runs: Sequence[Run], judged: pd.DataFrame) -> Cell:
    if judged.empty:
        ran = [run.saved.profile.papers_data for run in runs if check in run.checks]
        return Cell("no number to compare" if any(ran) else "stand-in only" if ran else _NOT_RUN)
    counts = judged["outcome"].value_counts()
    methods = f" ({', '.join(judged['method'].unique())})" if check == DEPOSITED else ""
    agreed = "good" if check in CHECKS[2:] else "checked"
    tone = agreed if "differs" not in counts else "bad" if 2 * counts["differs"] > len(judged) else "mixed"
    return Cell(_tally(judged) + methods, tone)


def _others(judged: pd.DataFrame) -> list[str]:
    """Each of the paper's peers, as run here. They belong to none of the four checks."""
    others = rows(judged, check=scores.OTHER).groupby("method", sort=False)
    return [f"Our run of {method}: {_tally(part)}" for method, part in others]


def _tally(judged: pd.DataFrame) -> str:
    counts = judged["outcome"].value_counts()
    words = {"better": "better", "differs": "differs" if counts.get("differs") == 1 else "differ"}
    others = "".join(f", {counts[outcome]:,} {word}" for outcome, word in words.items() if outcome in counts)
    return f"{counts.get('agrees', 0):,} of {len(judged):,} agree{others}"


def _claims_total(figures: Sequence[Figure], runs: Sequence[Sequence[Run]]) -> str:
    outcomes = Counter(map(_outcome, map(_claims, figures, runs)))
    *first, last = (f"{outcome} in {outcomes[outcome]}" for outcome in _OUTCOMES if outcomes[outcome])
    counted = f"{', '.join(first)} and {last}" if first else last
    return f"On the data below, the claim {counted} of {len(figures)} figures."


def _numbers_total(figures: Sequence[Figure], judged: Sequence[pd.DataFrame]) -> str:
    compared = sum(part["number"].nunique() for part in judged)
    published = sum(len(scores.published_for(figure)) for figure in figures)
    checks = {check: rows(pd.concat(judged), check=check) for check in CHECKS}
    tallies = (f" {check.capitalize()}: {_tally(part) if len(part) else 'none'}." for check, part in checks.items())
    details = "".join(tallies) + "".join(f" {line}." for line in _others(pd.concat(judged)))
    return f"{compared:,} of its {published:,} published numbers were compared.{details if compared else ''}"
