"""Online neuro-evolution for the helicopter."""

from polyglue.agents.neuro.agent import Neuro, NeuroSettings

__all__ = ["Neuro", "NeuroSettings"]
