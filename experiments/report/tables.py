"""The leaderboard and the results by MDP, as LaTeX, Markdown or CSV."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.ranking import Record, cpu_seconds
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.report import wording
from polyglue.experiments.report.wording import NONE, number, printable
from polyglue.experiments.statistics import Estimate

_LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "{}$&#_%"},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"\\{sign}{{}}" for sign in "~^`"},
    "\\": r"$\backslash$",
    "'": "{'}",
    '"': r"\texttt{\char34}",
}
_LATEX_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_LATEX_LETTERS = "ßøØæÆœŒłŁı"


class Table(NamedTuple):
    """Text for people, with the numbers behind it for CSV. Each starts with its headings."""

    text: list[list[str]]
    values: list[list[object]]
    names: int  # how many columns, from the left, hold names


def leaderboard(results: ResultSet) -> Table:
    """A row for each entrant."""
    score = "Mean score by rank" if results.by_rank else "Mean score"
    text = [["Rank", "Entrant", score, "IQM", "Total reward", "Final return", "CPU seconds"]]
    text[0].append("Failed cells")
    columns = "rank agent score score_low score_high iqm iqm_low iqm_high total_reward"
    values: list[list[object]] = [[*columns.split(), "final_return", "cpu_seconds", "failed"]]
    for line in results.leaderboard:
        cpu = cpu_seconds(results.records[line.agent].values())
        numbers = line.total_reward, line.final_return, cpu
        means = line.mean, line.interquartile_mean
        shown = [f"{wording.point(mean)} {wording.interval(mean)}".strip() for mean in means]
        shown += [*map(number, numbers), number(line.failed or None)]
        text.append([str(line.rank or NONE), line.agent, *shown])
        ends = (end for mean in means for end in _with_ends(mean))
        values.append([line.rank, line.agent, *ends, *numbers, line.failed])
    return Table(text, values, names=2)


def by_mdp(results: ResultSet) -> Table:
    """What is compared on each MDP, as the mean ± the standard deviation over seeds."""
    agents = [standing.agent for standing in results.leaderboard]
    text = [["MDP", *agents]]
    columns = "mdp agent measure mean standard_deviation score final_return seeds failed"
    values: list[list[object]] = [[*columns.split()]]
    for mdp, definition in results.mdp_definitions.items():
        records = {agent: results.records[agent].get(mdp) for agent in agents}
        text.append([mdp, *map(_mean_and_spread, records.values())])
        measure = "mean_return" if definition.is_judged_by_episode else "total_reward"
        for agent, record in records.items():
            if record:
                numbers = record.mean, record.spread, record.score, record.final_return
                values.append([mdp, agent, measure, *numbers, len(record.cells), record.failed])
    return Table(text, values, names=1)


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    rows = [
        [_latex(cell, is_number=bool(count) and place >= table.names) for place, cell in row]
        for count, row in enumerate(map(enumerate, _filled(table)))
    ]
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    columns = "l" * table.names + "r" * (len(rows[0]) - table.names)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, "\\end{tabular}\n"])


def as_markdown(table: Table) -> str:
    """A table in GitHub's Markdown."""

    def escaped(name: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&$:@]|(?<=www)\.", r"\\\g<0>", printable(name))

    head, *body = _filled(table)
    rule = ["---"] * table.names + ["--:"] * (len(head) - table.names)
    body = [[*map(escaped, row[: table.names]), *row[table.names :]] for row in body]
    return "".join(f"| {' | '.join(row)} |\n" for row in [[*map(escaped, head)], rule, *body])


def as_csv(table: Table) -> str:
    """Unrounded numbers, one to a column. What is unknown is empty."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [None if isinstance(v, float) and math.isnan(v) else store.as_text(v) for v in row]
        for row in table.values
    )
    return text.getvalue()


TABLES: dict[str, Callable[[ResultSet], Table]] = {"leaderboard": leaderboard, "mdps": by_mdp}
FORMATS: dict[str, Callable[[Table], str]] = {"tex": as_latex, "md": as_markdown, "csv": as_csv}


def _with_ends(estimate: Estimate | None) -> tuple[float | None, ...]:
    return (estimate.value, *(estimate.interval or (None, None))) if estimate else (None,) * 3


def _mean_and_spread(record: Record | None) -> str:
    if not record:
        return NONE
    spread = "" if math.isnan(record.spread) else f" ± {number(record.spread, 2)}"
    return number(record.mean) + spread + (f" ({record.failed:,} failed)" if record.failed else "")


def _filled(table: Table) -> list[list[str]]:
    """The text, less the columns of numbers that hold none."""
    columns = enumerate(zip(*table.text, strict=True))
    kept = (column for place, column in columns if place < table.names or set(column[1:]) - {NONE})
    return [list(row) for row in zip(*kept, strict=True)]


def _latex(text: str, is_number: bool) -> str:
    if is_number:
        signed = re.sub(r"-(?=\d)", "$-$", text).replace("±", r"$\pm$")
        return "--" if text == NONE else signed
    escaped = "".join(map(_latex_letter, unicodedata.normalize("NFC", printable(text))))
    # `\\` would take a [ or a * on the next row for its own, and hyphens would join into dashes.
    return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", "{}", escaped)


def _latex_letter(letter: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so such a letter is spelled out."""
    if letter in _LATEX_SIGNS or letter.isascii():
        return _LATEX_SIGNS.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    is_accented = parts[0].isascii() and letter < "\u0180" and parts[1] in _LATEX_ACCENTS
    if is_accented or letter in _LATEX_LETTERS:
        return letter
    if "α" <= letter <= "ω" and letter not in "ος":
        name = unicodedata.name(letter).split()[-1].lower()
        return f"$\\{name.replace('lamda', 'lambda')}$"
    return f"(U+{ord(letter):04X})"
