"""`neuro`: evolves neural controllers for the helicopter while it flies.

After Martín H. and de Lope, "Learning Autonomous Helicopter Flight with Evolutionary Reinforcement
Learning" (2009), from whom come the online evolution of a neural controller and a population seeded
from safe teachers. Their details are unpublished, and the rest is ours:

1. `disturbances` records the gusts of each flight, and forecasts the wind from earlier episodes.
2. `model_rollouts` and `ma_es` evolve the `network` of each control against those gusts.
3. `selection` gives the result a real flight, and keeps it only if it earns more than the champion.
4. `safety` bounds the attitude, and hands the controls to the teacher when danger nears.
"""

from dataclasses import dataclass

import numpy as np

from polyglue.agents.hover_baseline import check_helicopter_shape
from polyglue.agents.neuro.disturbances import (
    CHANNELS,
    DisturbanceLog,
    begin_episode,
    expect,
    new_log,
    observe,
    parts_of,
)
from polyglue.agents.neuro.model_rollouts import Rollouts, evolve, new_rollouts
from polyglue.agents.neuro.network import WEIGHTS, respond
from polyglue.agents.neuro.pretrained import Pretrained
from polyglue.agents.neuro.safety import Governor, danger_ahead, govern, new_governor
from polyglue.agents.neuro.selection import (
    CHAMPION,
    TEACHER,
    Selection,
    add_challenger,
    add_cost,
    end_flight,
    new_selection,
)
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

_SHORTEST_FLIGHT = 2000  # steps; fewer say too little about a network
_LONGEST_FLIGHT = 8192  # steps; any further ones are flown, but not learned from


@dataclass(frozen=True)
class NeuroSettings(Settings):
    """The settings of `neuro`."""

    evolve: bool = setting(True, "false leaves the pre-trained teacher to fly throughout")
    generations: int = setting(30, "bred before each trial flight", 1, 1000)
    trial_gap: float = setting(
        0.2, "flights between trials, as a share of the flights so far", 0, 100
    )


class NeuroState(AgentState):
    """Everything that `neuro` learns or remembers."""

    log: DisturbanceLog
    rollouts: Rollouts
    selection: Selection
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
    log, weights = state.log, state.selection.networks[state.selection.pilot]
    for channel in range(CHANNELS):
        record = log.records[channel, log.current]
        action[channel] = respond(weights, channel * WEIGHTS, 1, parts_of(log, channel), record)
    govern(state.governor, log, action)
    expect(log, action)


@kernel
def _step(state: NeuroState, reward: float, observation: Floats, action: Floats) -> None:
    log, selection, learning = state.log, state.selection, _learning(state)
    observe(log, observation, learning)
    if learning:
        if log.current < _LONGEST_FLIGHT:
            add_cost(selection, reward, log.current)
    elif selection.pilot != TEACHER:
        selection.pilot = CHAMPION
    _steer(state, action)
    if selection.pilot != TEACHER and danger_ahead(log):
        selection.pilot = TEACHER
        selection.withdrawn |= learning
        selection.rescues += 1
        _steer(state, action)


@kernel
def _start(state: NeuroState, observation: Floats, action: Floats) -> None:
    """Flights are closed here, because an episode that is cut off has no end."""
    log, selection = state.log, state.selection
    if _learning(state) and log.filled >= _SHORTEST_FLIGHT:
        end_flight(selection, log.filled)
        if selection.flights >= state.next_trial:
            evolve(state.rollouts, log, state.generations, state.rng)
            add_challenger(selection, state.rollouts.population.mean)
            state.next_trial = selection.flights * (1 + state.trial_gap)
        log.filled = 0
    selection.pilot = CHAMPION if selection.withdrawn else selection.candidate
    begin_episode(log)
    _step(state, 0.0, observation, action)


@kernel
def _end(state: NeuroState, reward: float) -> None:
    if _learning(state):
        state.selection.cost -= reward


class Neuro(CompiledAgent[NeuroSettings, NeuroState]):
    """Online neuro-evolution for the helicopter, after Martín H. and de Lope."""

    settings_type = NeuroSettings
    kernels = AgentKernels(_start, _step, _end)
    renamed_fields = (
        "rehearsal:rollouts stage:batch contest:selection entrant:candidate pace:champion_spent "
        "pages:records page:current steady:average climate:mean_gusts tick:step"
    )

    def __init__(
        self,
        settings: NeuroSettings | None = None,
        seed: int | None = None,
        pretrained: Pretrained | None = None,
    ) -> None:
        super().__init__(settings, seed)
        self.pretrained = pretrained or Pretrained.shipped()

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
        pretrained = self.pretrained
        return NeuroState(
            rng=rng,
            log=new_log(pretrained.motion, *spec.observations.bounds(), _LONGEST_FLIGHT),
            rollouts=new_rollouts(pretrained.teacher, pretrained.prices),
            selection=new_selection(pretrained.teacher, _LONGEST_FLIGHT),
            governor=new_governor(pretrained),
            evolves=self.settings.evolve,
            generations=self.settings.generations,
            trial_gap=self.settings.trial_gap,
        )
