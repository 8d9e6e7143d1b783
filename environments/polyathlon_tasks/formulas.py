"""How a task disguises its state: each input is a polynomial in features and noise."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from polyglue.environments.polyathlon_tasks import codes

Factor = tuple[int, int]  # signal, curve
Term = tuple[float, tuple[Factor, ...]]

_CURVES = {
    codes.PLAIN: "{}",
    codes.ROOT: "sqrt({})",
    codes.WAVE: "wave({})",
    codes.COIN: "round({})",
    codes.BELL: "bell({})",
    codes.FOLD: "fold({})",
}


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

    def __rsub__(self, number: float) -> "Polynomial":
        return number * ONE + -1 * self

    def __pow__(self, power: int) -> "Polynomial":
        return self if power == 1 else self * self ** (power - 1)

    def text(self, features: Sequence[str]) -> str:
        """The formula as people write it, given the names of the family's features."""
        names = (*codes.DRAWS, *features)
        weights: dict[str, float] = defaultdict(float)
        for weight, factors in self.terms:
            powers = Counter(_CURVES[curve].format(names[index]) for index, curve in factors)
            product = " ".join(x if n == 1 else f"{x}^{n}" for x, n in powers.items())
            weights[product] += weight
        terms = (
            f"{'-' * (weight < 0)}{product}"
            if product and abs(weight) == 1
            else f"{weight:g} {product}"
            for product, weight in weights.items()
        )
        return " + ".join(term.strip() for term in terms).replace("+ -", "- ") or "0"


def signal(index: int, curve: int = codes.PLAIN) -> Polynomial:
    """A draw or a feature, passed through a curve."""
    return Polynomial(((1.0, ((index, curve),)),))


def feature(index: int, curve: int = codes.PLAIN) -> Polynomial:
    """One of the family's features, passed through a curve."""
    return signal(codes.FEATURES + index, curve)


ZERO, ONE = Polynomial(()), Polynomial(((1.0, ()),))
u1, u2, u3 = signal(codes.U1), signal(codes.U2), signal(codes.U3)
coin, bell = signal(codes.B, codes.COIN), signal(codes.G, codes.BELL)
