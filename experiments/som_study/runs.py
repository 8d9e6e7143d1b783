"""The runs of the study, and what is kept of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyglue.agents.som.learner import SomState
from polyglue.environments.khepera import Khepera, KheperaSettings
from polyglue.environments.khepera.arena import ROBOT_RADIUS
from polyglue.experiments.config.loading import construct
from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import bundled_class
from polyglue.experiments.som_study import tracing
from polyglue.experiments.som_study.tracing import COLLISIONS, DISTANCE, HEADING, REWARD, X, Y
from rlglue_bridge.compiled import Floats, Floats2

HOME = "blocks"
ARENAS = (HOME, "rooms", "pillars")
BINS = 50  # of a learning curve
PATH_STEPS = 1000
STALL_STEPS = 50  # a robot has stalled if its centre keeps to a square of its own width this long


class Entrant(NamedTuple):
    """An agent with its settings, and the MDP that suits it."""

    agent: str
    mdp: str = "discrete"
    settings: tuple[tuple[str, object], ...] = ()

    @property
    def label(self) -> str:
        """Its name in tables and figures."""
        return " ".join([self.agent, *(f"{key}={value}" for key, value in self.settings)])

    def changed(self, **settings: object) -> "Entrant":
        """The same entrant with further settings."""
        return self._replace(settings=self.settings + tuple(settings.items()))


SOM, DOUBLE, RULE = Entrant("som"), Entrant("som-double", "continuous"), Entrant("khepera-rule")
NEIGHBOURHOOD = Entrant("som-neighbourhood")
LEARNERS = (SOM, NEIGHBOURHOOD, DOUBLE)
RULES = (RULE, RULE.changed(hold="false"))
RANDOM = {mdp: Entrant("random", mdp) for mdp in ("discrete", "continuous")}
PLAIN_SOM = SOM.changed(context_rate=0)
ABLATIONS = (
    PLAIN_SOM,
    NEIGHBOURHOOD.changed(context_rate=0),
    DOUBLE.changed(context_rate=0),
    DOUBLE.changed(revisit_cost=0),
    DOUBLE.changed(overshoot=0),
)
EXPLORATION_TIMES = (500, 6000, 12_000)
SPEEDS = {
    base: tuple(base.changed(exploration_time=time) for time in EXPLORATION_TIMES)
    for base in (SOM, PLAIN_SOM)
}


class Period(NamedTuple):
    """Each metric is per step, but `stalled` is a share of the time."""

    reward: float
    distance: float
    collisions: float
    stalled: float


@dataclass(frozen=True)
class Run:
    """What is kept of one run."""

    seed: int
    whole: Period
    first: Period  # tenth of the run
    last: Period
    curve: Floats  # mean reward in each bin
    paths: tuple[Floats2, Floats2]  # the first and the last poses
    state: SomState | None


Study = dict[tuple[str, Entrant], list[Run]]  # by arena and entrant, a run for each seed


def run_study(steps: int, seeds: Sequence[int], notify: Callable[[str], None]) -> Study:
    """Run every entrant in every arena, on each seed."""
    study = {}
    for arena in ARENAS:
        entrants = [*LEARNERS, *RULES, *RANDOM.values(), *ABLATIONS]
        if arena == HOME:
            entrants += [entrant for speeds in SPEEDS.values() for entrant in speeds]
        notify(f"{len(entrants) * len(seeds):,} runs in the {arena} arena")
        for entrant in entrants:
            study[arena, entrant] = [run_once(entrant, arena, steps, seed) for seed in seeds]
    return study


def run_once(entrant: Entrant, arena: str, steps: int, seed: int) -> Run:
    """One traced run."""
    agent = construct(bundled_class(entrant.agent), dict(entrant.settings))
    khepera = Khepera(KheperaSettings.parse({"mdp": entrant.mdp, "arena": arena}))
    traced = tracing.TracedKhepera(khepera, steps)
    prove(agent, traced, steps, seed, f"khepera/{entrant.mdp}")
    trace, tenth, state = traced.trace, steps // 10, getattr(agent, "state", None)
    poses = [X, Y, HEADING]
    return Run(
        seed=seed,
        whole=period(trace),
        first=period(trace[:tenth]),
        last=period(trace[-tenth:]),
        curve=np.array([part.mean() for part in np.array_split(trace[:, REWARD], BINS)]),
        paths=(trace[:PATH_STEPS, poses], trace[-PATH_STEPS:, poses]),
        state=state if isinstance(state, SomState) else None,
    )


def period(trace: Floats2) -> Period:
    """The metrics of a stretch of a trace."""
    totals = (trace[-1] - trace[0]) / (len(trace) - 1)
    whole_windows = len(trace) // STALL_STEPS * STALL_STEPS
    windows = np.stack([trace[:whole_windows, axis].reshape(-1, STALL_STEPS) for axis in (X, Y)])
    stalled = np.ptp(windows, axis=2).max(axis=0) < 2 * ROBOT_RADIUS
    metrics = (trace[:, REWARD].mean(), totals[DISTANCE], totals[COLLISIONS], stalled.mean())
    return Period(*map(float, metrics))
