"""Smith's Q-learning on Kohonen maps. `learner` states the method."""

from polyglue.agents.som.variants import DoubleSom, NeighbourhoodSom, Som

__all__ = ["DoubleSom", "NeighbourhoodSom", "Som"]
