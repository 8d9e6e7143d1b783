"""How an MDP disguises its state: each input is a polynomial in features and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polyglue.environments.polyathlon.state import Recipe, clip
from rlglue_bridge.compiled import Floats, kernel

PLAIN, ROOT, WAVE, COIN, BELL = range(5)

Factor = tuple[int, int]  # signal, curve
Term = tuple[float, tuple[Factor, ...]]


@dataclass(frozen=True)
class Polynomial:
    """Collects the terms of an expression such as `1 - x**2`, so that a table can be read."""

    terms: tuple[Term, ...]

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial(self.terms + other.terms)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        return Polynomial(tuple((a * b, f + g) for a, f in self.terms for b, g in other.terms))

    def __rmul__(self, weight: float) -> "Polynomial":
        return Polynomial(tuple((weight * a, factors) for a, factors in self.terms))

    def __rsub__(self, constant: float) -> "Polynomial":
        return Polynomial(((constant, ()),)) + -1 * self

    def __pow__(self, power: int) -> "Polynomial":
        return self if power == 1 else self * self ** (power - 1)


ZERO = Polynomial(())


def signal(index: int, curve: int = PLAIN) -> Polynomial:
    return Polynomial(((1.0, ((index, curve),)),))


def flatten(inputs: Sequence[Polynomial]) -> Recipe:
    terms = [(place, *term) for place, formula in enumerate(inputs) for term in formula.terms]
    factors = [factor for _, _, product in terms for factor in product]
    return Recipe(
        inputs=np.array([place for place, _, _ in terms], dtype=np.int64),
        weights=np.array([weight for _, weight, _ in terms], dtype=np.float64),
        offsets=np.cumsum([0, *(len(product) for _, _, product in terms)], dtype=np.int64),
        signals=np.array([index for index, _ in factors], dtype=np.int64),
        curves=np.array([curve for _, curve in factors], dtype=np.int64),
    )


@kernel
def _bend(value: float, curve: int) -> float:
    if curve == PLAIN:
        return value
    if curve == ROOT:
        return math.sqrt(value)
    if curve == WAVE:
        return 0.5 + 0.5 * math.cos(math.pi * value)
    if curve == COIN:
        return 0.0 if value < 0.5 else 1.0
    return clip((value + 0.5) / 2, 0.0, 1.0)


@kernel
def observe(recipe: Recipe, signals: Floats, observation: Floats) -> None:
    for place in range(len(observation)):
        observation[place] = 0.0
    for term in range(len(recipe.weights)):
        product = recipe.weights[term]
        for factor in range(recipe.offsets[term], recipe.offsets[term + 1]):
            product *= _bend(signals[recipe.signals[factor]], recipe.curves[factor])
        observation[recipe.inputs[term]] += product
