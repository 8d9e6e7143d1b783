"""The Polyathlon of the 2009 RL Competition: six families of dynamics behind one interface."""

from polyglue.environments.polyathlon.environment import Polyathlon, PolyathlonSettings

__all__ = ["Polyathlon", "PolyathlonSettings"]
