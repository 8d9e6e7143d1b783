"""The numbers and sentences that the terminal and the page share."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from polyglue.experiments.analysis.curves import MOST_SMOOTHING, SMOOTHED_STEPS
from polyglue.experiments.analysis.ranking import Record
from polyglue.experiments.analysis.results import ResultSet
from polyglue.experiments.analysis.sweeps import Sweep
from polyglue.experiments.formatting import counted, seeds_text
from polyglue.experiments.statistics import Estimate
from polyglue.experiments.yardsticks import yardstick

NONE = "-"
SWEEP_HEADINGS = ("Value", "Best score", "95% interval", "Mean score", "Entrants")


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
    ending = endings[results.clear_leader(first, second)]
    return [f"A run of {first} beats one of {second} with probability {text}: {ending}."]


def scale_notes(results: ResultSet) -> list[str]:
    """What a score means here."""
    played = {cell.mdp for cell in results.cells}
    mdps = {name: mdp for name, mdp in results.mdp_definitions.items() if name in played}
    bare = [name for name, mdp in mdps.items() if not yardstick(mdp)]
    notes = []
    if results.by_rank and bare:
        notes.append(
            f"No yardstick for {listed(bare)}, so every MDP counts by rank: a run's score is the "
            "share of the other entrants' runs that it beats. That gives their order, not the size "
            "of the gaps."
        )
    if len(bare) < len(mdps):
        scores = "On a yardstick, " if results.by_rank else "Scores are normalised: "
        notes.append(f"{scores}0 is the random policy, and 1 the best policy known.")
    if by_episode := [name for name, mdp in mdps.items() if mdp.is_judged_by_episode]:
        notes.append(
            f"On {listed(by_episode)}, runs are compared by mean_return and not by total: the "
            "area under the learning curve of whole episodes' returns."
        )
    if bare and not results.by_rank:
        rest = " The overall score covers the other MDPs." if results.scored_mdps else ""
        notes.append(f"No score for {listed(bare)}: no yardstick, and no ranking of rivals.{rest}")
    return notes


def measure(results: ResultSet) -> str:
    """What `Record.mean` is here."""
    kinds = {mdp.is_judged_by_episode for mdp in results.mdp_definitions.values()}
    both = "Total reward (mean_return where that is compared)"
    return both if len(kinds) > 1 else "Mean return" if True in kinds else "Total reward"


def smoothing(smooth: float | None) -> str:
    """How the curves were smoothed."""
    if smooth is None:
        window = (
            f"{SMOOTHED_STEPS:,} steps or {MOST_SMOOTHING:.0%} of the budget, whichever is less"
        )
        return f"Curves are smoothed over {window}."
    return f"Curves are smoothed over {smooth:.0%} of the budget." if smooth else ""


def headings(metrics: Sequence[str]) -> list[str]:
    """Of the columns of `numbers`."""
    return ["Episodes", "Truncated", "Score", "On yardstick", "Final return", *metrics]


def numbers(record: Record, metrics: Sequence[str]) -> list[str]:
    """An entrant's line for one MDP, after its total."""
    return [
        number(record.episodes),
        number(record.truncated or None),
        score(record.score),
        NONE if record.scores is record.normalised else score(record.normalised.mean()),
        number(record.final_return),
        *(number(record.reported(name)) for name in metrics),
    ]


def sweep_rows(sweep: Sweep) -> list[list[str]]:
    """For each value: the value, the best score and its interval, the mean and the entrants."""
    return [
        [
            value,
            point(best.mean),
            interval(best.mean),
            score(fmean(sweep.scores(value))),
            f"{len(rest) + 1:,}",
        ]
        for value, (best, *rest) in sweep.by_value.items()
    ]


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
    if rough := sum(cell.is_approximate for cell in results.cells):
        notes.append(
            f"mean_return is an estimate in {counted(rough, 'cell')} from polyglue 0.1.0, whose "
            "single episodes were not kept. Run them into a new folder for the exact value."
        )
    if len(results.versions) > 1:
        notes.append(f"These results come from polyglue versions {listed(results.versions)}.")
    return notes


def seed_notes(results: ResultSet) -> list[str]:
    """Why there are no intervals, if there are none."""
    if any(len(seeds) == 1 for row in _seeds_by_mdp(results) for seeds in row):
        return ["One seed gives no interval, and a gap may be luck: add seeds with --seeds 0-9."]
    return []


def _seeds_by_mdp(results: ResultSet) -> list[list[tuple[int, ...]]]:
    begun = [by_mdp for by_mdp in results.records.values() if by_mdp]
    return [
        [tuple(cell.seed for cell in by_mdp[mdp].cells) for by_mdp in begun]
        for mdp in results.common_mdps
    ]
