"""The numbers and sentences that the terminal and the page share."""

import math
from collections import defaultdict
from collections.abc import Sequence

from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.scores import yardstick
from polyglue.experiments.formatting import counted, seeds_text
from polyglue.experiments.statistics import Estimate

NONE = "-"
FEW_SEEDS = 5  # below this, percentile intervals are much too narrow


def printable(text: str) -> str:
    """Spell out control characters, which could move a cursor or reorder a line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def listed(names: Sequence[str], most: int = 4) -> str:
    """`a, b, c, d and 3 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def number(value: float | None, digits: int = 4) -> str:
    """To so many significant digits, but keeping every digit before the point."""
    if value is None or math.isnan(value):
        return NONE
    return f"{value:z,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:z.{digits}g}"


def score(value: float | None) -> str:
    """A score, to three decimals."""
    if value is None or math.isnan(value):
        return NONE
    return f"{value:z.3f}" if abs(value) < 1000 else number(value)


def point(estimate: Estimate | None) -> str:
    """An estimate's value."""
    return score(estimate.value if estimate else None)


def interval(estimate: Estimate | None, digits: int = 3) -> str:
    """An estimate's interval in brackets, if it has one."""
    if not (estimate and estimate.interval):
        return ""
    return "[{:z.{digits}f}, {:z.{digits}f}]".format(*estimate.interval, digits=digits)


def gaps(failed: int, missing: int) -> list[str]:
    """`2 failed` and `1 missing`, where there are any."""
    counts = {"failed": failed, "missing": missing}
    return [f"{count:,} {word}" for word, count in counts.items() if count]


def faults(results: ResultSet) -> list[tuple[str, ...]]:
    """(entrant, MDP, seeds, status, error) for each group of cells that failed alike."""
    seeds = defaultdict(list)
    for cell in results.failed:
        status = "no total" if cell.status == "ok" else cell.status
        seeds[cell.agent, cell.mdp, status, cell.error].append(cell.seed)
    return [(*key[:2], seeds_text(group), *key[2:]) for key, group in seeds.items()]


def favoured(results: ResultSet, first: str, second: str, chance: Estimate) -> str | None:
    """The entrant that a probability of improvement shows to be better, if it shows either."""
    runs = min(
        len(results.records[agent][mdp].cells)
        for agent in (first, second)
        for mdp in results.common_mdps
    )
    # A handful of runs can all fall one way by luck, and their interval is then a point.
    if not chance.interval or runs < FEW_SEEDS:
        return None
    low, high = (round(bound, 9) for bound in chance.interval)
    return first if low > 0.5 else second if high < 0.5 else None


def verdict(results: ResultSet) -> list[str]:
    """Whether the leader really is better than the runner-up."""
    leaders = [standing.agent for standing in results.leaderboard[:2] if standing.rank]
    if len(leaders) < 2:
        return []
    first, second = leaders
    chance = results.probability_of_improvement(first, second)
    endings = {
        first: "a clear lead",
        second: f"run for run, {second} is better",
        None: "more seeds are needed to tell them apart",
    }
    text = f"{chance.value:z.2f} {interval(chance, 2)}".strip()
    ending = endings[favoured(results, first, second, chance)]
    return [f"A run of {first} beats one of {second} with probability {text}: {ending}."]


def scale_notes(results: ResultSet) -> list[str]:
    """What a score means, for each kind of MDP that is here."""
    measured: list[str] = []
    relative: list[str] = []
    bare: list[str] = []
    for name, mdp in results.mdp_definitions.items():
        entrants = sum(name in by_mdp for by_mdp in results.records.values())
        if entrants:
            (measured if yardstick(mdp) else relative if entrants > 1 else bare).append(name)
    notes = []
    if measured:
        notes.append("Scores are normalised: 0 is the random policy, and 1 the best policy known.")
    if relative:
        notes.append(
            f"No yardstick for {listed(relative)}: a run's score there is the share of the other "
            "entrants' runs that it beats. That gives their order, not the size of the gaps."
        )
    if gym := [name for name, mdp in results.mdp_definitions.items() if mdp.is_judged_by_episode]:
        notes.append(
            f"On {listed(gym)}, runs are compared by mean return per episode, as is usual with "
            "Gymnasium, and not by total."
        )
    if bare:
        rest = " The overall score covers the other MDPs." if measured or relative else ""
        notes.append(f"No score for {listed(bare)}: no yardstick, and no rival entrant.{rest}")
    return notes


def cautions(results: ResultSet) -> list[str]:
    """Whatever a reader must know before comparing the numbers."""
    notes = results.relabelled[:5]
    if rest := len(results.relabelled[5:]):
        notes.append(f"Likewise for {counted(rest, 'more entrant')}.")
    if results.failed:
        ranking = ", and ranks below every entrant with a smaller share of failures"
        notes.append(
            f"{counted(len(results.failed), 'cell')} failed. A failed cell scores 0, or the lowest "
            "score on its MDP if that is less. Its entrant has no official total"
            f"{ranking if len(results.agents) > 1 else ''}."
        )
    if results.missing:
        planned = len(results.missing) + len(results.cells)
        notes.append(
            f"Missing: {len(results.missing):,} of {counted(planned, 'planned cell')}. "
            "Run the same command with the same --out to finish."
        )
    common = set(results.common_mdps)
    if results.cells and not common:
        notes.append("Nobody is ranked, since the entrants have no MDP in common.")
    elif common and (left_out := [mdp for mdp in results.mdps if mdp not in common]):
        notes.append(
            f"Overall results cover {len(common):,} of {len(results.mdps):,} MDPs. Left out, since "
            f"some entrant has no result there: {listed(left_out)}."
        )
    if any(len(set(seeds)) > 1 for seeds in _seeds_by_mdp(results)):
        notes.append("The entrants' seeds differ: each one's results are means over its own.")
    if len(results.versions) > 1:
        notes.append(f"These results come from polyglue versions {listed(results.versions)}.")
    return notes


def seed_notes(results: ResultSet) -> list[str]:
    """What too few seeds mean for the intervals."""
    fewest = min((len(seeds) for row in _seeds_by_mdp(results) for seeds in row), default=FEW_SEEDS)
    if fewest == 1:
        return ["One seed gives no interval, and a gap may be luck: add seeds with --seeds 0-9."]
    if fewest < FEW_SEEDS:
        return [f"With only {fewest} seeds, the intervals are narrower than they should be."]
    return []


def _seeds_by_mdp(results: ResultSet) -> list[list[tuple[int, ...]]]:
    begun = [by_mdp for by_mdp in results.records.values() if by_mdp]
    return [
        [tuple(cell.seed for cell in by_mdp[mdp].cells) for by_mdp in begun]
        for mdp in results.common_mdps
    ]
