"""Evolution between flights: each child flies the learned model through the logbook's gusts.

All the children of a generation meet the same gusts, so luck plays no part in their ranking.
"""

import numpy as np

from polyglue.agents.neuro.disturbances import (
    CHANNELS,
    CONTINUES,
    FIRST_SENSE,
    PARTS,
    SENSES,
    Logbook,
    predict,
)
from polyglue.agents.neuro.ma_es import CHILDREN, Population, breed, new_population, select
from polyglue.agents.neuro.network import SPREAD, WEIGHTS, respond
from rlglue_bridge.compiled import Floats, Floats2, State, kernel

# The stage has a row of CHILDREN numbers for each weight, for each part, and for the cost. It is
# one flat array so that the compiler can see that rows never overlap, and fly children in SIMD.
_PARTS_AT = WEIGHTS * CHILDREN
_COST_AT = _PARTS_AT + PARTS * CHILDREN
_STAGE = _COST_AT + CHILDREN

_FIRST_SIGMA, _LEAST_SIGMA, _MOST_SIGMA = 0.1, 0.02, 1.0
_TETHER = 1e-4  # the share added to a child's cost for each weight that is SPREAD from its anchor


class Rehearsal(State):
    population: Population
    anchor: Floats2  # (channels, weights): the network that seeded the population
    prices: Floats2  # see Schooling
    stage: Floats


def new_rehearsal(seed_network: Floats2, prices: Floats2) -> Rehearsal:
    return Rehearsal(
        population=new_population(seed_network, _FIRST_SIGMA),
        anchor=seed_network.copy(),
        prices=prices.copy(),
        stage=np.zeros(_STAGE),
    )


@kernel
def rehearse(rehearsal: Rehearsal, log: Logbook, channel: int) -> None:
    """Give each child on the stage its cost over the filled pages."""
    stage, prices = rehearsal.stage, rehearsal.prices[channel]
    for index in range(_PARTS_AT, _STAGE):
        stage[index] = 0.0
    for number in range(log.filled - 1):
        page, following = log.pages[channel, number], log.pages[channel, number + 1]
        for child in range(CHILDREN):
            at = _PARTS_AT + child
            parts = (
                stage[at] + page[0],
                stage[at + CHILDREN] + page[1],
                stage[at + 2 * CHILDREN] + page[2],
                stage[at + 3 * CHILDREN] + page[3],
            )
            action = respond(stage, child, CHILDREN, parts, page)
            cost = (prices[0] * parts[0] ** 2 + prices[1] * parts[1] ** 2) + (
                prices[2] * parts[2] ** 2 + prices[3] * parts[3] ** 2
            )
            stage[_COST_AT + child] += cost
            for part in range(PARTS):
                expected = predict(log.motion, channel, part, parts, action)
                stage[at + part * CHILDREN] = following[CONTINUES] * expected
    for child in range(CHILDREN):
        strain = 0.0
        for i in range(WEIGHTS):
            change = stage[i * CHILDREN + child] - rehearsal.anchor[channel, i]
            strain += (change / SPREAD[i]) ** 2
        rehearsal.population.costs[child] = stage[_COST_AT + child] * (1 + _TETHER * strain)


@kernel
def evolve(rehearsal: Rehearsal, log: Logbook, generations: int, rng: np.random.Generator) -> None:
    population = rehearsal.population
    for channel in range(CHANNELS):
        # New pages move the optimum, so a search that had settled is opened up again.
        population.sigma[channel] = max(population.sigma[channel], _LEAST_SIGMA)
        for _ in range(generations):
            breed(population, channel, rng, rehearsal.stage)
            rehearse(rehearsal, log, channel)
            select(population, channel)
            population.sigma[channel] = min(population.sigma[channel], _MOST_SIGMA)
        for sense in range(SENSES):
            if _is_silent(log, channel, FIRST_SENSE + sense):  # so its weight has merely drifted
                population.mean[channel, PARTS + sense] = rehearsal.anchor[channel, PARTS + sense]


@kernel
def _is_silent(log: Logbook, channel: int, column: int) -> bool:
    for number in range(log.filled):
        if log.pages[channel, number, column]:
            return False
    return True
