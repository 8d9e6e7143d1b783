"""`neuro`: evolves neural controllers for the helicopter while it flies.

After Martín H. and de Lope, "Learning Autonomous Helicopter Flight with Evolutionary Reinforcement
Learning" (2009), from whom come the online evolution of a neural controller and a population seeded
from safe teachers. Their details are unpublished, and the rest is ours:

1. `logbook` records the gusts of each flight, and forecasts the wind from earlier episodes.
2. `rehearsal` and `strategy` evolve the `network` of each control against those gusts.
3. `contest` gives the result a real flight, and keeps it only if it earns more than the champion.
4. `guard` bounds the attitude, and hands the controls to the teacher when danger nears.
"""

from dataclasses import dataclass

import numpy as np

from polyglue.agents.hover_baseline import check_helicopter_shape
from polyglue.agents.neuro.disturbances import (
    CHANNELS,
    Logbook,
    begin_episode,
    expect,
    new_logbook,
    observe,
    parts_of,
)
from polyglue.agents.neuro.model_rollouts import Rehearsal, evolve, new_rehearsal
from polyglue.agents.neuro.network import WEIGHTS, respond
from polyglue.agents.neuro.pretrained import Schooling
from polyglue.agents.neuro.safety import Governor, danger_ahead, govern, new_governor
from polyglue.agents.neuro.selection import (
    CHAMPION,
    TEACHER,
    Contest,
    charge,
    enter,
    judge,
    new_contest,
)
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

_SHORTEST_FLIGHT = 2000  # steps; fewer say too little about a network
_LONGEST_FLIGHT = 8192  # steps; any further ones are flown, but not learned from


@dataclass(frozen=True)
class NeuroSettings(Settings):
    evolve: bool = setting(True, "false leaves the pre-trained teacher to fly throughout")
    generations: int = setting(30, "bred before each trial flight", 1, 1000)
    trial_gap: float = setting(
        0.2, "flights between trials, as a share of the flights so far", 0, 100
    )


class NeuroState(AgentState):
    log: Logbook
    rehearsal: Rehearsal
    contest: Contest
    governor: Governor
    evolves: bool
    generations: int
    trial_gap: float
    next_trial: float = 0.0  # in flights


@kernel(inline="always")
def _learning(state: NeuroState) -> bool:
    return state.evolves and not state.frozen


@kernel
def _steer(state: NeuroState, action: Floats) -> None:
    log, weights = state.log, state.contest.networks[state.contest.pilot]
    for channel in range(CHANNELS):
        page = log.pages[channel, log.page]
        action[channel] = respond(weights, channel * WEIGHTS, 1, parts_of(log, channel), page)
    govern(state.governor, log, action)
    expect(log, action)


@kernel
def _step(state: NeuroState, reward: float, observation: Floats, action: Floats) -> None:
    log, contest, learning = state.log, state.contest, _learning(state)
    observe(log, observation, learning)
    if learning:
        if log.page < _LONGEST_FLIGHT:
            charge(contest, reward, log.page)
    elif contest.pilot != TEACHER:
        contest.pilot = CHAMPION
    _steer(state, action)
    if contest.pilot != TEACHER and danger_ahead(log):
        contest.pilot = TEACHER
        contest.withdrawn |= learning
        contest.rescues += 1
        _steer(state, action)


@kernel
def _start(state: NeuroState, observation: Floats, action: Floats) -> None:
    """Flights are judged here, because an episode that is cut off has no end."""
    log, contest = state.log, state.contest
    if _learning(state) and log.filled >= _SHORTEST_FLIGHT:
        judge(contest, log.filled)
        if contest.flights >= state.next_trial:
            evolve(state.rehearsal, log, state.generations, state.rng)
            enter(contest, state.rehearsal.population.mean)
            state.next_trial = contest.flights * (1 + state.trial_gap)
        log.filled = 0
    contest.pilot = CHAMPION if contest.withdrawn else contest.entrant
    begin_episode(log)
    _step(state, 0.0, observation, action)


@kernel
def _end(state: NeuroState, reward: float) -> None:
    if _learning(state):
        state.contest.cost -= reward


class Neuro(CompiledAgent[NeuroSettings, NeuroState]):
    """Online neuro-evolution for the helicopter, after Martín H. and de Lope."""

    settings_type = NeuroSettings
    kernels = AgentKernels(_start, _step, _end)

    def __init__(
        self,
        settings: NeuroSettings | None = None,
        seed: int | None = None,
        schooling: Schooling | None = None,
    ) -> None:
        super().__init__(settings, seed)
        self.schooling = schooling or Schooling.shipped()

    def check(self, spec: TaskSpec) -> None:
        check_helicopter_shape(spec)
        low, high = spec.actions.bounds()
        if (low != -1).any() or (high != 1).any():
            raise UnsuitableTask("it needs a helicopter, whose controls range from -1 to 1")
        if not (np.abs(spec.observations.bounds()) <= 1e6).all():
            raise UnsuitableTask(
                "it needs a helicopter, whose observations have bounds within ±1e6"
            )

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> NeuroState:
        schooling = self.schooling
        return NeuroState(
            rng=rng,
            log=new_logbook(schooling.motion, *spec.observations.bounds(), _LONGEST_FLIGHT),
            rehearsal=new_rehearsal(schooling.teacher, schooling.prices),
            contest=new_contest(schooling.teacher, _LONGEST_FLIGHT),
            governor=new_governor(schooling),
            evolves=self.settings.evolve,
            generations=self.settings.generations,
            trial_gap=self.settings.trial_gap,
        )
