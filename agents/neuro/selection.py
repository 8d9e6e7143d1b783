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
_RECORD_MEMORY = 10  # flights


class Contest(State):
    networks: Floats2  # (roles, channels * weights)
    spent: Floats  # (pages,): this flight's cost up to each page
    pace: Floats  # the same for the champion's last flight
    entrant: int = CHAMPION  # whose flight this is
    pilot: int = CHAMPION  # who has the controls
    withdrawn: bool = False  # whether the entrant lost them during this flight
    cost: float = 0.0  # of this flight so far
    champion_cost: float = 0.0  # per step, averaged over its recent flights
    champion_flights: int = 0
    flights: int = 0
    trials: int = 0
    rescues: int = 0


def new_contest(teacher: Floats2, pages: int) -> Contest:
    networks = np.tile(teacher.ravel(), (3, 1))
    return Contest(networks=networks, spent=np.zeros(pages), pace=np.zeros(pages))


@kernel
def charge(contest: Contest, reward: float, page: int) -> None:
    """Book a step's reward, and cut a poor trial short."""
    contest.cost -= reward
    contest.spent[page] = contest.cost
    if contest.pilot == CHALLENGER:
        if contest.cost > _PATIENCE * contest.pace[page] + _GRACE * contest.champion_cost:
            contest.pilot, contest.withdrawn = CHAMPION, True


@kernel
def judge(contest: Contest, steps: int) -> None:
    """Close a flight of `steps` steps. The next is the champion's, unless `enter` follows."""
    cost = contest.cost / steps
    if contest.entrant == CHALLENGER and not contest.withdrawn and cost < contest.champion_cost:
        _crown(contest, CHALLENGER)
    if contest.entrant == CHAMPION and contest.withdrawn:
        _crown(contest, TEACHER)
    if contest.entrant == CHAMPION or contest.champion_flights == 0:
        contest.champion_flights = min(contest.champion_flights + 1, _RECORD_MEMORY)
        contest.champion_cost += (cost - contest.champion_cost) / contest.champion_flights
        for page in range(len(contest.pace)):
            contest.pace[page] = contest.spent[page] if page < steps else cost * page
    contest.flights += 1
    contest.entrant, contest.withdrawn, contest.cost = CHAMPION, False, 0.0


@kernel
def enter(contest: Contest, network: Floats2) -> None:
    """Give the next flight to a challenger."""
    for channel in range(CHANNELS):
        for i in range(WEIGHTS):
            contest.networks[CHALLENGER, channel * WEIGHTS + i] = network[channel, i]
    contest.entrant = CHALLENGER
    contest.trials += 1


@kernel
def _crown(contest: Contest, role: int) -> None:
    for i in range(CHANNELS * WEIGHTS):
        contest.networks[CHAMPION, i] = contest.networks[role, i]
    contest.champion_cost, contest.champion_flights = 0.0, 0
