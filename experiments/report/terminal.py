"""The per-MDP table and the leaderboard, on standard output."""

import sys
import textwrap
from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from polyglue.experiments.analysis.ranking import Record, cpu_seconds
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.sweeps import find_sweeps
from polyglue.experiments.formatting import counted, shortened
from polyglue.experiments.report import wording
from polyglue.experiments.report.wording import NONE, number

MOST_ROWS = 70  # room for all the helicopter's MDPs, or five entrants on the Polyathlon
MOST_ENTRANTS = 20
MOST_COMPARED = 4  # entrants side by side, once a row for each would be too long
MOST_FAULTS = 5
NAME_WIDTH = 20  # names fold at this width before the numbers move to a further table
HEADING_WIDTH = 14

Row = list[str]


def print_tables(results: ResultSet) -> None:
    """Print a summary that stays short however many cells there are. The page has the rest."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not results.cells:
        _say(console, "No cell has finished.")
    elif len(results.agents) == 1:
        _print_entrant(console, results)
    else:
        _print_entrants(console, results)
        _print_sweeps(console, results)
        _print_leaderboard(console, results)
    for note in wording.scale_notes(results):
        _say(console, note, "dim")
    if len(results.agents) > 1 or len(results.seeds) > 1:
        for note in wording.seed_notes(results):
            _say(console, note, "dim")
    for note in wording.cautions(results):
        _say(console, note, "yellow")
    faults = wording.faults(results)
    for agent, mdp, seeds, status, error in faults[:MOST_FAULTS]:
        cause = shortened(f"{status}: {error}" if error else status, 200)
        _say(console, f"  {agent} on {mdp}, seed {shortened(seeds, 40)}: {cause}", "red")
    _say_rest(console, len(faults) - MOST_FAULTS, "more failure")


def _print_entrant(console: Console, results: ResultSet) -> None:
    [standing] = results.leaderboard
    records, missing = results.records[standing.agent], Counter(key[1] for key in results.missing)
    rows = [
        [mdp, *_row(results, records.get(mdp), missing[mdp])] for mdp in results.mdps[:MOST_ROWS]
    ]
    counts = [(record.episodes, record.truncated) for record in records.values()]
    episodes, truncated = (0, 0) if standing.failed else map(sum, zip(*counts, strict=True))
    reward = _reward(standing.total_reward, standing.failed, len(results.missing))
    total = ["Total", reward, number(episodes or None), number(truncated or None)]
    total += [wording.point(standing.mean), "", "", *[""] * len(results.metric_names)]
    _say(console, f"{standing.agent}, {_seeds(results)}", "bold")
    _print_table(console, ["MDP", *_headings(results)], rows, total=total)
    _say_rest(console, len(results.mdps) - MOST_ROWS, "more MDP")
    if bounds := wording.interval(standing.mean):
        _say(console, f"Mean score {wording.point(standing.mean)}, 95% interval {bounds}.")


def _print_entrants(console: Console, results: ResultSet) -> None:
    agents = [standing.agent for standing in results.leaderboard]
    missing = Counter(key[:2] for key in results.missing)
    if len(agents) * len(results.mdps) <= MOST_ROWS:
        rows = [
            [
                "" if place else mdp,
                agent,
                *_row(results, results.records[agent].get(mdp), missing[agent, mdp]),
            ]
            for mdp in results.mdps
            for place, agent in enumerate(agents)
        ]
        _say(console, f"Each MDP, {_seeds(results)}", "bold")
        _print_table(console, ["MDP", "Entrant", *_headings(results)], rows, names=2)
    else:
        leaders = agents[:MOST_COMPARED]
        rows = [
            [mdp, *(_mean(results.records[a].get(mdp), missing[a, mdp]) for a in leaders)]
            for mdp in results.mdps[:MOST_ENTRANTS]
        ]
        whose = f" of the first {len(leaders)} entrants" if len(agents) > len(leaders) else ""
        _say(console, f"{wording.measure(results)}{whose}, {_seeds(results)}", "bold")
        _print_table(console, ["MDP", *leaders], rows)
        _say_rest(console, len(results.mdps) - MOST_ENTRANTS, "more MDP")
    console.print()


def _print_leaderboard(console: Console, results: ResultSet) -> None:
    missing = Counter(key[0] for key in results.missing)
    rows = [
        [
            str(standing.rank or NONE),
            standing.agent,
            _reward(standing.total_reward, standing.failed, missing[standing.agent]),
            wording.point(standing.mean),
            wording.interval(standing.mean),
            wording.point(standing.interquartile_mean),
            number(standing.final_return),
            number(cpu_seconds(results.records[standing.agent].values()), 3),
        ]
        for standing in results.leaderboard[:MOST_ENTRANTS]
    ]
    order = "mean rank score" if results.by_rank else "mean score"
    _say(console, f"Leaderboard, by {order} (IQM: interquartile mean)", "bold")
    headings = [
        "#",
        "Entrant",
        "Total reward",
        "Score",
        "95% interval",
        "IQM",
        "Final return",
        "CPU s",
    ]
    _print_table(console, headings, rows, names=2)
    _say_rest(console, len(results.agents) - MOST_ENTRANTS, "more entrant")
    for sentence in wording.verdict(results):
        _say(console, sentence)


def _print_sweeps(console: Console, results: ResultSet) -> None:
    sweeps = find_sweeps(results)
    is_one_agent = len({sweep.agent for sweep in sweeps}) == 1
    rows = [
        [
            "" if place else sweep.setting if is_one_agent else f"{sweep.agent}: {sweep.setting}",
            *row,
        ]
        for sweep in sweeps
        for place, row in enumerate(wording.sweep_rows(sweep))
    ]
    if len(sweeps) > 1 and len(rows) <= MOST_ENTRANTS:  # one setting's table is the leaderboard
        _say(console, "Score against each setting", "bold")
        _print_table(console, ["Setting", *wording.SWEEP_HEADINGS], rows, names=2)
        console.print()


def _headings(results: ResultSet) -> Row:
    return ["Total reward", *wording.headings(results.metric_names)]


def _row(results: ResultSet, record: Record | None, missing: int) -> Row:
    if not record:
        return [_reward(None, 0, missing)] + [NONE] * len(_headings(results)[1:])
    total = _reward(record.total, record.failed, missing)
    return [total, *wording.numbers(record, results.metric_names)]


def _mean(record: Record | None, missing: int) -> str:
    return _reward(record.mean, record.failed, missing) if record else _reward(None, 0, missing)


def _reward(total: float | None, failed: int, missing: int) -> str:
    """A total, with the cells that it lacks written beneath it."""
    lines = [number(total), *wording.gaps(failed, missing)]
    return "\n".join(line for line in lines if line != NONE) or NONE


def _seeds(results: ResultSet) -> str:
    seeds = results.seeds
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"mean of {counted(len(seeds), 'seed')}"


def _print_table(
    console: Console, headings: Row, rows: list[Row], names: int = 1, total: Row | None = None
) -> None:
    """The first `names` columns fold. Numbers never do: those that do not fit follow below."""
    body = [*rows, total] if total else rows

    def show(places: list[int]) -> None:
        table = Table(box=box.HORIZONTALS, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
        for heading in headings[:names]:
            table.add_column(heading, max_width=NAME_WIDTH, overflow="fold")
        for place in places:
            heading = textwrap.fill(_safe(console, headings[place]), HEADING_WIDTH)
            table.add_column(heading, justify="right", no_wrap=True)
        for count, row in enumerate(body, 1):
            cells = [*(_safe(console, name) for name in row[:names]), *(row[i] for i in places)]
            table.add_row(*cells, style="bold" * (row is total), end_section=count == len(rows))
        least = console.measure(table, options=console.options.update_width(sys.maxsize)).maximum
        if least <= console.width:
            for column in table.columns:
                column.max_width = None
        elif half := len(places) // 2:
            show(places[:-half])
            console.print()
            return show(places[-half:])
        else:
            table.width = least  # or Rich would squeeze the numbers
        console.print(table, crop=False)

    filled = [i for i in range(names + 1, len(headings)) if any(row[i].strip(NONE) for row in body)]
    show([names, *filled])


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(_safe(console, text), style))


def _say_rest(console: Console, count: int, noun: str) -> None:
    if count > 0:
        _say(console, f"The page has {counted(count, noun)}.", "dim")


def _safe(console: Console, text: str) -> str:
    encoding = console.encoding
    return wording.printable(text).encode(encoding, "backslashreplace").decode(encoding)
