"""The per-MDP table and the leaderboard, on standard output."""

from collections import Counter

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from polyglue.experiments.analysis.ranking import Record
from polyglue.experiments.analysis.results import Results
from polyglue.experiments.formatting import counted, shortened
from polyglue.experiments.report import wording
from polyglue.experiments.report.wording import NONE, number

MOST_ROWS = 70  # room for all the helicopter's MDPs, or five entrants on the Polyathlon
MOST_ENTRANTS = 20
MOST_COMPARED = 4  # entrants side by side, once a row for each would be too long
MOST_FAULTS = 5
NAME_WIDTH = 20  # names fold at this width before the numbers move to a further table
GAP = 2

Row = list[str]


def print_tables(results: Results) -> None:
    """Print a summary that stays short however many cells there are. The page has the rest."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not results.cells:
        _say(console, "No cell has finished.")
    elif len(results.agents) == 1:
        _print_entrant(console, results)
    else:
        _print_field(console, results)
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


def _print_entrant(console: Console, results: Results) -> None:
    [standing] = results.leaderboard
    records, missing = results.records[standing.agent], Counter(key[1] for key in results.missing)
    rows = [
        [mdp, *_figures(results, records.get(mdp), missing[mdp])]
        for mdp in results.mdps[:MOST_ROWS]
    ]
    episodes = None if standing.failed else sum(record.episodes for record in records.values())
    reward = _reward(standing.total_reward, standing.failed, len(results.missing))
    total = ["Total", reward, number(episodes), wording.point(standing.mean)]
    total += [""] * len(results.figure_names)
    _say(console, f"{standing.agent}, {_seeds(results)}", "bold")
    _print_table(console, ["MDP", *_headings(results)], rows, total=total)
    _say_rest(console, len(results.mdps) - MOST_ROWS, "more MDP")
    if bounds := wording.interval(standing.mean):
        _say(console, f"Mean score {wording.point(standing.mean)}, 95% interval {bounds}.")


def _print_field(console: Console, results: Results) -> None:
    agents = [standing.agent for standing in results.leaderboard]
    missing = Counter(key[:2] for key in results.missing)
    if len(agents) * len(results.mdps) <= MOST_ROWS:
        rows = [
            [
                "" if place else mdp,
                agent,
                *_figures(results, results.records[agent].get(mdp), missing[agent, mdp]),
            ]
            for mdp in results.mdps
            for place, agent in enumerate(agents)
        ]
        _say(console, f"Each MDP, {_seeds(results)}", "bold")
        _print_table(console, ["MDP", "Entrant", *_headings(results)], rows, names=2)
    else:
        leaders = agents[:MOST_COMPARED]
        rows = [
            [mdp, *(_total(results.records[a].get(mdp), missing[a, mdp]) for a in leaders)]
            for mdp in results.mdps[:MOST_ENTRANTS]
        ]
        whose = f" of the first {len(leaders)} entrants" if len(agents) > len(leaders) else ""
        _say(console, f"Total reward{whose}, {_seeds(results)}", "bold")
        share = (console.width - NAME_WIDTH) // len(leaders) - GAP
        _print_table(console, ["MDP", *leaders], rows, heading_width=share)
        _say_rest(console, len(results.mdps) - MOST_ENTRANTS, "more MDP")
    console.print()


def _print_leaderboard(console: Console, results: Results) -> None:
    missing = Counter(key[0] for key in results.missing)
    rows = [
        [
            str(standing.rank or NONE),
            standing.agent,
            _reward(standing.total_reward, standing.failed, missing[standing.agent]),
            wording.point(standing.mean),
            wording.interval(standing.mean),
            wording.point(standing.interquartile_mean),
        ]
        for standing in results.leaderboard[:MOST_ENTRANTS]
    ]
    _say(console, "Leaderboard, by mean score (IQM: interquartile mean)", "bold")
    headings = ["#", "Entrant", "Total reward", "Score", "95% interval", "IQM"]
    _print_table(console, headings, rows, names=2)
    _say_rest(console, len(results.agents) - MOST_ENTRANTS, "more entrant")
    for sentence in wording.verdict(results):
        _say(console, sentence)


def _headings(results: Results) -> Row:
    return ["Total reward", "Episodes", "Score", *results.figure_names]


def _figures(results: Results, record: Record | None, missing: int) -> Row:
    if not record:
        return [_total(record, missing)] + [NONE] * (2 + len(results.figure_names))
    own = (number(record.figure(name)) for name in results.figure_names)
    return [_total(record, missing), number(record.episodes), wording.score(record.score), *own]


def _total(record: Record | None, missing: int) -> str:
    return _reward(record.total, record.failed, missing) if record else _reward(None, 0, missing)


def _reward(total: float | None, failed: int, missing: int) -> str:
    """A total, with the cells that it lacks written beneath it."""
    lines = [number(total), *wording.gaps(failed, missing)]
    return "\n".join(line for line in lines if line != NONE) or NONE


def _seeds(results: Results) -> str:
    seeds = results.seeds
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"mean of {counted(len(seeds), 'seed')}"


def _print_table(
    console: Console,
    headings: Row,
    rows: list[Row],
    names: int = 1,
    total: Row | None = None,
    heading_width: int = NAME_WIDTH,
) -> None:
    """The first `names` columns fold. The others never do: any that do not fit follow below."""
    headings = [_safe(console, heading) for heading in headings]
    body = [
        [_safe(console, name) for name in row[:names]] + row[names:]
        for row in ([*rows, total] if total else rows)
    ]
    widths = {}
    for place, heading in enumerate(headings):
        width = max(cell_len(line) for row in body for line in row[place].split("\n"))
        if width or place < names:  # an empty column is left out
            widths[place] = max(width, min(cell_len(heading), max(heading_width, 8)))
    least = {place: min(widths[place], NAME_WIDTH) for place in range(names)}
    room = console.width - sum(least.values()) - GAP * (names - 1)
    parts: list[dict[int, int]] = [{}]
    for place in list(widths)[names:]:
        if parts[-1] and sum(parts[-1].values()) + widths[place] + GAP > room:
            parts.append({})
        parts[-1][place] = widths[place] + GAP
    for part in parts:
        if part is not parts[0]:
            console.print()
        spare = max(0, room - sum(part.values()))
        table = Table(box=box.HORIZONTALS, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
        for place, width in least.items():
            extra = min(spare, widths[place] - width)
            spare -= extra
            table.add_column(Text(headings[place]), width=width + extra, overflow="fold")
        for place in part:
            table.add_column(
                Text(headings[place]), width=widths[place], justify="right", overflow="fold"
            )
        for index, row in enumerate(body):
            table.add_row(
                *(Text(row[place]) for place in (*least, *part)),
                style="bold" if index == len(rows) else None,
                end_section=index == len(rows) - 1,
            )
        # Set, so that Rich does not squeeze the numbers in a narrow window.
        columns = [column.width or 0 for column in table.columns]
        table.width = sum(columns) + GAP * (len(columns) - 1)
        console.print(table, crop=False)


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(_safe(console, text), style))


def _say_rest(console: Console, count: int, noun: str) -> None:
    if count > 0:
        _say(console, f"The page has {counted(count, noun)}.", "dim")


def _safe(console: Console, text: str) -> str:
    encoding = console.encoding
    return wording.printable(text).encode(encoding, "backslashreplace").decode(encoding)
