"""kNN-TD(λ), the PolyAgent, and the neighbour search and value table under them."""
