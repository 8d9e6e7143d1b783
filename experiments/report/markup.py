"""The pieces of HTML that the page's sections share. Every name passes through `escape`."""

from collections.abc import Iterable, Sequence

from polyglue.experiments.analysis.ranking import Record, seconds_per_step
from polyglue.experiments.formatting import duration, shortened
from polyglue.experiments.report import wording
from polyglue.experiments.report.charts import GREY, Chart, Colours
from polyglue.experiments.report.svg import escape, render
from polyglue.experiments.report.wording import NONE
from polyglue.experiments.statistics import Estimate

MOST_COMPARED = 10  # entrants side by side
OPEN_ROWS = 25  # a longer table scrolls


def table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    kind: str = "",
    open_rows: int = OPEN_ROWS,
) -> str:
    """Headings and cells are HTML already. A column with nothing in it is left out."""
    kept = [i for i in range(len(headings)) if not i or any(row[i].strip(NONE) for row in rows)]
    head = "".join(f"<th>{headings[i]}</th>" for i in kept)
    body = "\n".join("<tr>" + "".join(f"<td>{row[i]}</td>" for i in kept) + "</tr>" for row in rows)
    long = " long" if len(rows) > open_rows else ""
    hint = paragraphs([f"{len(rows):,} rows: the table scrolls."] if long else [])
    return (
        f'<div class="table {kind}{long}"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>{hint}"
    )


def paragraphs(texts: Iterable[str], kind: str = "note") -> str:
    """Plain texts as paragraphs of one CSS class."""
    return "".join(f'<p class="{kind}">{escape(text)}</p>' for text in texts)


def name_of(name: str, letters: int = 100) -> str:
    """A name, escaped and of bounded length."""
    return escape(shortened(name, letters))


def legend(agent: str, colours: Colours, letters: int = 100) -> str:
    """An entrant's name after a dot of its colour."""
    dot = "" if colours[agent] == GREY else f'<i style="background:{colours[agent]}"></i>'
    return dot + name_of(agent, letters)


def keys(colours: Colours) -> str:
    """The legend of some plots."""
    names = (f"<span>{legend(a, colours, 60)}</span>" for a in colours if colours[a] != GREY)
    return f'<div class="keys">{"".join(names)}</div>'


def card(chart: Chart, below: str = "") -> str:
    """A plot under its title."""
    return f"<article><h3>{name_of(chart.title)}</h3>{render(chart)}{below}</article>"


def cards(articles: Iterable[str]) -> str:
    """Cards in a grid."""
    return f'<div class="cards">{"".join(articles)}</div>'


def estimate(estimate: Estimate | None) -> str:
    """A value with its interval."""
    bounds = wording.interval(estimate)
    return wording.point(estimate) + (f" <small>{bounds}</small>" if bounds else "")


def time_per_step(records: Iterable[Record]) -> str:
    """The median wall time of a step."""
    seconds = seconds_per_step(records)
    return duration(seconds) if seconds > 0 else NONE


def cell_count(stored: int, failed: int, missing: int) -> str:
    """The cells planned, with those that failed or are missing."""
    gaps = "".join(f"<em>{gap}</em>" for gap in wording.gaps(failed, missing))
    return f"{stored + missing:,}{gaps}"
