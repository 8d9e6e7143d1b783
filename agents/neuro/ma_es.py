"""The matrix adaptation evolution strategy (MA-ES; Beyer and Sendhoff, 2017), one per channel.

It behaves like CMA-ES, but needs no matrix decomposition. With z_k standard normal, child k is
mean + σ M z_k. With u_k the weight of that child's rank, and z = Σ u_k z_k:

    mean ← mean + σ M z
    path ← (1 - c_s) path + sqrt(μ_eff c_s (2 - c_s)) z
    M    ← M (I + c_1/2 (path pathᵀ - I) + c_μ/2 (Σ u_k z_k z_kᵀ - I))
    σ    ← σ exp(c_s/2 (|path|² / n - 1))
"""

import math

import numpy as np

from polyglue.agents.neuro.disturbances import CHANNELS
from polyglue.agents.neuro.network import SPREAD, WEIGHTS
from rlglue_bridge.compiled import Floats, Floats2, Floats3, State, kernel

CHILDREN = 16

RANK_WEIGHTS = np.maximum(math.log((CHILDREN + 1) / 2) - np.log(np.arange(1, CHILDREN + 1)), 0)
RANK_WEIGHTS /= RANK_WEIGHTS.sum()
MU_EFF = float(1 / np.square(RANK_WEIGHTS).sum())
C_S = (MU_EFF + 2) / (MU_EFF + WEIGHTS + 5)
C_1 = 2 / ((WEIGHTS + 1.3) ** 2 + MU_EFF)
C_MU = 2 * (MU_EFF - 2 + 1 / MU_EFF) / ((WEIGHTS + 2) ** 2 + MU_EFF)


class Population(State):
    """The search distribution of each channel."""

    mean: Floats2  # (channels, weights)
    sigma: Floats  # (channels,)
    shape: Floats3  # (channels, weights, weights): M
    path: Floats2  # (channels, weights)
    # The offspring of the channel that was sampled last:
    draws: Floats2  # (children, weights): z
    steps: Floats2  # (children, weights): M z
    costs: Floats  # (children,), for the caller to fill in
    shares: Floats  # (children,): u


def new_population(parent: Floats2, sigma: float) -> Population:
    """A population around one network."""
    return Population(
        mean=parent.copy(),
        sigma=np.full(CHANNELS, sigma),
        shape=np.tile(np.diag(SPREAD), (CHANNELS, 1, 1)),
        path=np.zeros((CHANNELS, WEIGHTS)),
        draws=np.zeros((CHILDREN, WEIGHTS)),
        steps=np.zeros((CHILDREN, WEIGHTS)),
        costs=np.zeros(CHILDREN),
        shares=np.zeros(CHILDREN),
    )


@kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for index in range(WEIGHTS):
        total += a[index] * b[index]
    return total


@kernel
def sample(
    population: Population, channel: int, rng: np.random.Generator, offspring: Floats
) -> None:
    """Write weight i of child k to `offspring[i * CHILDREN + k]`."""
    mean, sigma = population.mean[channel], population.sigma[channel]
    for child in range(CHILDREN):
        draw = population.draws[child]
        for i in range(WEIGHTS):
            draw[i] = rng.standard_normal()
        for i in range(WEIGHTS):
            step = population.steps[child, i] = _dot(population.shape[channel, i], draw)
            offspring[i * CHILDREN + child] = mean[i] + sigma * step


@kernel
def select(population: Population, channel: int) -> None:
    """Move towards the children of least cost."""
    draws, steps, costs = population.draws, population.steps, population.costs
    shares, shape, path = population.shares, population.shape[channel], population.path[channel]
    for child in range(CHILDREN):
        rank = 0
        for other in range(CHILDREN):
            rank += costs[other] < costs[child] or (costs[other] == costs[child] and other < child)
        shares[child] = RANK_WEIGHTS[rank]

    for i in range(WEIGHTS):
        draw = step = 0.0
        for child in range(CHILDREN):
            draw += shares[child] * draws[child, i]
            step += shares[child] * steps[child, i]
        population.mean[channel, i] += population.sigma[channel] * step
        path[i] = (1 - C_S) * path[i] + math.sqrt(MU_EFF * C_S * (2 - C_S)) * draw

    for i in range(WEIGHTS):
        along_path = _dot(shape[i], path)
        for j in range(WEIGHTS):
            chosen = 0.0
            for child in range(CHILDREN):
                chosen += shares[child] * steps[child, i] * draws[child, j]
            kept = (1 - (C_1 + C_MU) / 2) * shape[i, j]
            shape[i, j] = kept + C_1 / 2 * along_path * path[j] + C_MU / 2 * chosen
    population.sigma[channel] *= math.exp(C_S / 2 * (_dot(path, path) / WEIGHTS - 1))
