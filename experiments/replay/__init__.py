"""Animated pictures of an agent early and late in learning. The physics knows nothing of them."""

from polyglue.experiments.replay.filming import replay

__all__ = ["replay"]
