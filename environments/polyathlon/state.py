"""The one State that the kernels of every family share."""

import numpy as np

from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel


class Recipe(State):
    """An observation as a sum of terms, each a weight times a product of factors."""

    inputs: Ints  # (terms,) the input to which each term adds
    weights: Floats  # (terms,)
    offsets: Ints  # (terms + 1,) where each term's factors begin
    signals: Ints  # (factors,)
    curves: Ints  # (factors,) the function that each factor applies to its signal
    clips: bool


class PolyathlonState(State):
    """A loaded task: its definition as numbers, and its hidden state."""

    rng: np.random.Generator
    family: int
    hidden: Floats  # the family's state variables
    signals: Floats  # the random draws, then the features
    draws: Ints  # the signals that this MDP draws afresh on each start and step
    recipe: Recipe
    primitives: Ints  # for actions 0 to 5, then for those below and those above
    primitive_count: int
    reward_scale: float
    reward_shift: float
    force: float  # this, gravity and the pole's length are multiples of 2009's
    gravity: float
    length: float
    origins: Floats  # where the agent's body starts, then the cat
    goal: Floats  # x, y, width, height
    barriers: Floats2  # rows of x, y, width, height, strength
    cat: int
    step_reward: float
    goal_reward: float
    caught_reward: float
    means: Floats
    deviations: Floats
    arms: int
    tents: Floats2  # rows of part, centre, peak, slope, noise
    context_matters: bool
    episodes: int = 0  # begun before this one's start
    steps: int = 0  # of this episode


@kernel
def clip(value: float, low: float, high: float) -> float:
    """The nearest number in [low, high]."""
    return low if value < low else high if value > high else value


@kernel
def wrap(angle: float) -> float:
    """An angle in [-pi, pi]. One turn is enough: a step moves a joint by 1.8 pi at most."""
    return angle - 2 * np.pi if angle > np.pi else angle + 2 * np.pi if angle < -np.pi else angle
