"""`ace`: a general online learner for discrete actions. `agents.ace.agent` gives the method."""

from agents.ace.agent import Ace
from agents.ace.settings import AceSettings

__all__ = ["Ace", "AceSettings"]
