"""Counts the crashes of `neuro` in unseen winds: `python -m benchmarks.helicopter_safety`.

It prints a Markdown table, and fails if anything crashed.
"""

import argparse
import itertools
import sys

import numpy as np

from polyglue.agents.neuro import Neuro, NeuroSettings
from polyglue.environments.helicopter import Helicopter, HelicopterSettings
from polyglue.environments.helicopter.dynamics import EPISODE_STEPS
from polyglue.environments.helicopter.wind import draw_wind, named_winds
from polyglue.experiments.protocol import prove

Wind = tuple[float, ...]

# (peak, centre). The last two swing between -5 and 5 m/s, and between 0 and 10.
_STRENGTHS = ((0.0, 0.0), (1.0, 1.0), (1.0, 0.0), (0.0, 1.0))
# From a wind that stands still for a whole episode, past the helicopter's own resonance, to those
# that a step of 0.1 s aliases.
_FREQUENCIES = (1e-6, 1e-4, 1e-3, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.5, 0.99)


def corner_winds() -> list[Wind]:
    """Each distinct wind whose numbers are all 0 or 1. Phases 0 and 1 are the same."""
    average = [(centre, 0.0, 0.0, centre) for centre in (0.0, 1.0)]
    fastest = [(peak, 1.0, 0.0, centre) for peak, centre in _STRENGTHS[2:]]
    still = [(peak, 0.0, 1.0, centre) for peak, centre in _STRENGTHS[2:]]
    return [north + east for north, east in itertools.product(average + fastest + still, repeat=2)]


def swinging_winds() -> list[Wind]:
    """The largest swings on both axes: together from the strongest wind, opposed, and circling."""
    phases = ((0.75, 0.75), (0.25, 0.75), (0.0, 0.25))
    return [
        (peak, frequency, north, centre, peak, frequency, east, centre)
        for (peak, centre), frequency, (north, east) in itertools.product(
            _STRENGTHS[2:], _FREQUENCIES, phases
        )
    ]


def wind_sets(seed: int) -> dict[str, list[Wind]]:
    rng = np.random.default_rng(seed)
    return {
        "spare": [named_winds()[f"proving{number}"] for number in range(15, 50)],
        "fresh": [draw_wind(rng) for _ in range(100)],
        "corners": corner_winds(),
        "swings": swinging_winds(),
    }


def main() -> None:
    names = list(wind_sets(0))
    parser = argparse.ArgumentParser(description="Count neuro's crashes over many winds.")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="sets of winds")
    parser.add_argument("--episodes", type=int, default=200, help="for each wind")
    parser.add_argument("--seed", type=int, default=0, help="of the flights and the fresh winds")
    parser.add_argument("--no-evolution", action="store_true", help="fly the teacher alone")
    options = parser.parse_args()
    if options.episodes < 1 or options.seed < 0:
        parser.error("--episodes must be at least 1, and --seed at least 0")
    agent = Neuro(NeuroSettings(evolve=not options.no_evolution))
    print("| Winds | Number | Crashes | Rescues | Mean return | On the hardest wind |")
    print("|---|--:|--:|--:|--:|--:|")
    crashed = False
    for name in options.only:
        returns, crashes, rescues = [], 0.0, 0
        for wind in wind_sets(options.seed)[name]:
            environment = Helicopter(HelicopterSettings.parse({"wind": wind}))
            steps = options.episodes * EPISODE_STEPS
            outcome = prove(agent, environment, steps, options.seed, str(wind))
            returns.append(outcome.episodes.total_reward / options.episodes)
            rescues += agent.state.selection.rescues
            crashes += outcome.report["crashes"]
            if outcome.report["crashes"]:
                crashed = True
                print(f"crashed in the wind {list(wind)}", file=sys.stderr)
        figures = (len(returns), crashes, rescues, np.mean(returns), min(returns))
        print(f"| {name} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |", flush=True)
    sys.exit(crashed)


if __name__ == "__main__":
    main()
