"""Generalized helicopter hovering, from the 2009 RL Competition."""

from polyglue.environments.helicopter.environment import Helicopter, HelicopterSettings

__all__ = ["Helicopter", "HelicopterSettings"]
