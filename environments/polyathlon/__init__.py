"""The Polyathlon of the 2009 RL Competition: eight families of dynamics behind one interface."""

from polyglue.environments.polyathlon.environment import Polyathlon
from polyglue.environments.polyathlon_tasks.settings import PolyathlonSettings

__all__ = ["Polyathlon", "PolyathlonSettings"]
