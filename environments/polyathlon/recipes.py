"""Works out a task's six inputs from its signals."""

import math

import numpy as np

from polyglue.environments.polyathlon.state import Recipe, clip
from polyglue.environments.polyathlon_tasks.codes import COIN, FOLD, PLAIN, ROOT, WAVE
from polyglue.environments.polyathlon_tasks.task import Task
from rlglue_bridge.compiled import Floats, kernel


def flatten(task: Task) -> Recipe:
    """The formulas of a task's inputs, as arrays."""
    terms = [(place, *term) for place, formula in enumerate(task.inputs) for term in formula.terms]
    factors = [factor for _, _, product in terms for factor in product]
    return Recipe(
        inputs=np.array([place for place, _, _ in terms], dtype=np.int64),
        weights=np.array([weight for _, weight, _ in terms], dtype=np.float64),
        offsets=np.cumsum([0, *(len(product) for _, _, product in terms)], dtype=np.int64),
        signals=np.array([index for index, _ in factors], dtype=np.int64),
        curves=np.array([curve for _, curve in factors], dtype=np.int64),
        clips=task.clips_inputs,
    )


@kernel
def _bend(value: float, curve: int) -> float:
    if curve == PLAIN:
        return value
    if curve == ROOT:
        return math.sqrt(max(value, 0.0))
    if curve == WAVE:
        return 0.5 + 0.5 * math.cos(math.pi * value)
    if curve == COIN:
        return 0.0 if value < 0.5 else 1.0
    if curve == FOLD:
        return max(value, 1 - value)
    return clip((value + 0.5) / 2, 0.0, 1.0)


@kernel
def observe(recipe: Recipe, signals: Floats, observation: Floats) -> None:
    """Write the inputs into `observation`."""
    for place in range(len(observation)):
        observation[place] = 0.0
    for term in range(len(recipe.weights)):
        product = recipe.weights[term]
        for factor in range(recipe.offsets[term], recipe.offsets[term + 1]):
            product *= _bend(signals[recipe.signals[factor]], recipe.curves[factor])
        observation[recipe.inputs[term]] += product
    if recipe.clips:
        for place in range(len(observation)):
            observation[place] = clip(observation[place], 0.0, 1.0)
