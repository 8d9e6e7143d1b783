"""What the kernels of every family share: one State, and the names of its signals.

A signal is a random draw or a feature of the hidden state. A step fills in its draws first, and
is deterministic from there on.
"""

import numpy as np

from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel

INPUTS = ACTIONS = 6
MOUNTAIN_CAR, ACROBOT, GRID_WORLD, CAT_AND_MOUSE, BANDIT, CONTEXT_BANDIT = range(6)
ANY, STAY = -1, 4  # in an action table: a primitive drawn on each step, and no displacement

# Indices into `signals`. The draws are uniform on [0, 1) up to G, and standard normal from it on.
DRAWS = (
    *("k", "u0", "nx", "ny", "ue", "ud", "mx", "my", "w", "u1", "u2", "u3", "b"),
    *("g", "z", "z0", "z1", "z2", "z3", "z4", "z5"),
)
K, U0, NX, NY, UE, UD, MX, MY, W, U1, U2, U3, B, G, Z, Z0 = range(16)
FEATURES = len(DRAWS)  # the first of a family's features, of which it has up to INPUTS


class Recipe(State):
    """An observation as a sum of terms, each a weight times a product of factors."""

    inputs: Ints  # (terms,) the input to which each term adds
    weights: Floats  # (terms,)
    offsets: Ints  # (terms + 1,) where each term's factors begin
    signals: Ints  # (factors,)
    curves: Ints  # (factors,) the function that each factor applies to its signal


class PolyathlonState(State):
    rng: np.random.Generator
    family: int
    hidden: Floats  # the family's state variables
    signals: Floats
    draws: Ints  # the signals that this MDP draws afresh on each start and step
    recipe: Recipe
    primitives: Ints  # for actions 0 to 5, then for those below and those above
    primitive_count: int
    goal: Floats  # x, y, width, height
    barriers: Floats2  # rows of x, y, width, height, strength
    ghost: bool
    step_reward: float
    goal_reward: float
    caught_reward: float
    means: Floats
    deviations: Floats
    episodes: int = 0  # begun before this one's start
    steps: int = 0  # of this episode


@kernel
def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
