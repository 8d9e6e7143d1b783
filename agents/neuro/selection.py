"""Selection in real flight: which network has the controls, and which one keeps them.

A flight is one whole episode, or several if they are cut short. The champion flies most of them.
A challenger gets one, and takes the title if it earns more per step than the champion has.
"""

import numpy as np

from polyglue.agents.neuro.disturbances import CHANNELS
from polyglue.agents.neuro.network import WEIGHTS
from rlglue_bridge.compiled import Floats, Floats2, State, kernel

TEACHER, CHAMPION, CHALLENGER = range(3)

# A trial ends once it has cost this many times what the champion's last flight had by then,
_PATIENCE = 1.5
_GRACE = 200  # plus what the champion spends in this many steps.
_COST_WINDOW = 10  # flights


class Selection(State):
    """The teacher, the champion and the challenger, and what their flights cost."""

    networks: Floats2  # (roles, channels * weights)
    spent: Floats  # (steps,): this flight's cost up to each step
    champion_spent: Floats  # the same for the champion's last flight
    candidate: int = CHAMPION  # whose flight this is
    pilot: int = CHAMPION  # who has the controls
    withdrawn: bool = False  # whether the candidate lost them during this flight
    cost: float = 0.0  # of this flight so far
    champion_cost: float = 0.0  # per step, averaged over its recent flights
    champion_flights: int = 0
    flights: int = 0
    trials: int = 0
    rescues: int = 0


def new_selection(teacher: Floats2, steps: int) -> Selection:
    """The teacher in every role."""
    networks = np.tile(teacher.ravel(), (3, 1))
    return Selection(networks=networks, spent=np.zeros(steps), champion_spent=np.zeros(steps))


@kernel
def add_cost(selection: Selection, reward: float, step: int) -> None:
    """Book a step's reward, and cut a poor trial short."""
    selection.cost -= reward
    selection.spent[step] = selection.cost
    limit = _PATIENCE * selection.champion_spent[step] + _GRACE * selection.champion_cost
    if selection.pilot == CHALLENGER and selection.cost > limit:
        selection.pilot, selection.withdrawn = CHAMPION, True


@kernel
def end_flight(selection: Selection, steps: int) -> None:
    """Close a flight of `steps` steps. The next is the champion's, unless it is challenged."""
    cost, withdrawn = selection.cost / steps, selection.withdrawn
    if selection.candidate == CHALLENGER and not withdrawn and cost < selection.champion_cost:
        _promote(selection, CHALLENGER)
    if selection.candidate == CHAMPION and withdrawn:
        _promote(selection, TEACHER)
    if selection.candidate == CHAMPION or selection.champion_flights == 0:
        selection.champion_flights = min(selection.champion_flights + 1, _COST_WINDOW)
        selection.champion_cost += (cost - selection.champion_cost) / selection.champion_flights
        for step in range(len(selection.champion_spent)):
            selection.champion_spent[step] = selection.spent[step] if step < steps else cost * step
    selection.flights += 1
    selection.candidate, selection.withdrawn, selection.cost = CHAMPION, False, 0.0


@kernel
def add_challenger(selection: Selection, network: Floats2) -> None:
    """Give the next flight to a challenger."""
    for channel in range(CHANNELS):
        for i in range(WEIGHTS):
            selection.networks[CHALLENGER, channel * WEIGHTS + i] = network[channel, i]
    selection.candidate = CHALLENGER
    selection.trials += 1


@kernel
def _promote(selection: Selection, role: int) -> None:
    for i in range(CHANNELS * WEIGHTS):
        selection.networks[CHAMPION, i] = selection.networks[role, i]
    selection.champion_cost, selection.champion_flights = 0.0, 0
