"""`ace`: a general online learner for discrete actions. `agent.py` gives the method."""

from polyglue.agents.ace.agent import Ace
from polyglue.agents.ace.settings import AceSettings

__all__ = ["Ace", "AceSettings"]
