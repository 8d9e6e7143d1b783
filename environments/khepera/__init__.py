"""A Khepera I robot that avoids obstacles in a flat arena."""

from polyglue.environments.khepera.environment import Khepera, KheperaSettings

__all__ = ["Khepera", "KheperaSettings"]
