"""Evolution between flights: each child flies the learned model through the logged gusts.

All the children of a generation meet the same gusts, so luck plays no part in their ranking.
"""

import numpy as np

from polyglue.agents.neuro.disturbances import (
    CHANNELS,
    CONTINUES,
    FEATURES,
    FIRST_FEATURE,
    PARTS,
    DisturbanceLog,
    predict,
)
from polyglue.agents.neuro.ma_es import CHILDREN, Population, new_population, sample, select
from polyglue.agents.neuro.network import SPREAD, WEIGHTS, respond
from rlglue_bridge.compiled import Floats, Floats2, State, kernel

# The batch has a row of CHILDREN numbers for each weight, for each part, and for the cost. It is
# one flat array so that the compiler can see that rows never overlap, and fly children in SIMD.
_PARTS_AT = WEIGHTS * CHILDREN
_COST_AT = _PARTS_AT + PARTS * CHILDREN
_BATCH_SIZE = _COST_AT + CHILDREN

_FIRST_SIGMA, _LEAST_SIGMA, _MOST_SIGMA = 0.1, 0.02, 1.0
_DRIFT_PENALTY = (
    1e-4  # the share added to a child's cost for each weight that is SPREAD from its anchor
)


class Rollouts(State):
    """The population, and the batch in which a generation is flown."""

    population: Population
    anchor: Floats2  # (channels, weights): the network that seeded the population
    prices: Floats2  # see Pretrained
    batch: Floats


def new_rollouts(seed_network: Floats2, prices: Floats2) -> Rollouts:
    """Rollouts whose population starts around `seed_network`."""
    return Rollouts(
        population=new_population(seed_network, _FIRST_SIGMA),
        anchor=seed_network.copy(),
        prices=prices.copy(),
        batch=np.zeros(_BATCH_SIZE),
    )


@kernel
def roll_out(rollouts: Rollouts, log: DisturbanceLog, channel: int) -> None:
    """Give each child in the batch its cost over the filled records."""
    batch, prices = rollouts.batch, rollouts.prices[channel]
    for index in range(_PARTS_AT, _BATCH_SIZE):
        batch[index] = 0.0
    for number in range(log.filled - 1):
        record, following = log.records[channel, number], log.records[channel, number + 1]
        for child in range(CHILDREN):
            at = _PARTS_AT + child
            parts = (
                batch[at] + record[0],
                batch[at + CHILDREN] + record[1],
                batch[at + 2 * CHILDREN] + record[2],
                batch[at + 3 * CHILDREN] + record[3],
            )
            action = respond(batch, child, CHILDREN, parts, record)
            cost = (prices[0] * parts[0] ** 2 + prices[1] * parts[1] ** 2) + (
                prices[2] * parts[2] ** 2 + prices[3] * parts[3] ** 2
            )
            batch[_COST_AT + child] += cost
            for part in range(PARTS):
                expected = predict(log.motion, channel, part, parts, action)
                batch[at + part * CHILDREN] = following[CONTINUES] * expected
    for child in range(CHILDREN):
        drift = 0.0
        for i in range(WEIGHTS):
            change = batch[i * CHILDREN + child] - rollouts.anchor[channel, i]
            drift += (change / SPREAD[i]) ** 2
        rollouts.population.costs[child] = batch[_COST_AT + child] * (1 + _DRIFT_PENALTY * drift)


@kernel
def evolve(
    rollouts: Rollouts, log: DisturbanceLog, generations: int, rng: np.random.Generator
) -> None:
    """Run so many generations for each channel, against the log's gusts."""
    population = rollouts.population
    for channel in range(CHANNELS):
        # New records move the optimum, so a search that had settled is opened up again.
        population.sigma[channel] = max(population.sigma[channel], _LEAST_SIGMA)
        for _ in range(generations):
            sample(population, channel, rng, rollouts.batch)
            roll_out(rollouts, log, channel)
            select(population, channel)
            population.sigma[channel] = min(population.sigma[channel], _MOST_SIGMA)
        for feature in range(FEATURES):
            if _is_zero(log, channel, FIRST_FEATURE + feature):  # so its weight has merely drifted
                population.mean[channel, PARTS + feature] = rollouts.anchor[
                    channel, PARTS + feature
                ]


@kernel
def _is_zero(log: DisturbanceLog, channel: int, column: int) -> bool:
    for number in range(log.filled):
        if log.records[channel, number, column]:
            return False
    return True
